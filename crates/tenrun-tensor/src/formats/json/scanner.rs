//! JSON's tokens. serde_json reads the strings only, because it refuses Python's `NaN`.

use crate::{Error, Result};

/// A value that is neither an array nor an object.
pub(super) enum Leaf {
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
}

#[derive(Clone)]
pub(super) struct Scanner<'a> {
    whole: &'a str,
    rest: &'a str,
}

impl<'a> Scanner<'a> {
    pub fn new(file: &'a [u8]) -> Result<Self> {
        let text = std::str::from_utf8(file)
            .map_err(|error| Error::Malformed(format!("JSON must be saved as UTF-8: {error}")))?;
        let whole = text.trim_start_matches('\u{feff}');
        Ok(Self { whole, rest: whole })
    }

    /// Whether `symbol` comes next, after any white space.
    pub fn sees(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.starts_with(symbol)
    }

    /// Moves past `symbol`, if it comes next.
    pub fn accept(&mut self, symbol: char) -> bool {
        let seen = self.sees(symbol);
        self.rest = self.rest.strip_prefix(symbol).unwrap_or(self.rest);
        seen
    }

    /// Calls `item` for each comma-separated item up to `close`, and counts them.
    pub fn items(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<usize> {
        let mut count = 0;
        while !self.accept(close) {
            if count > 0 && !self.accept(',') {
                return Err(self.expected(&format!("',' or '{close}'")));
            }
            item(self)?;
            count += 1;
        }
        Ok(count)
    }

    pub fn string(&mut self) -> Result<String> {
        self.rest = self.rest.trim_ascii_start();
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter();
        let Some(Ok(text)) = strings.next() else {
            return Err(self.expected("a valid string in double quotes"));
        };
        self.rest = &self.rest[strings.byte_offset()..];
        Ok(text)
    }

    pub fn leaf(&mut self) -> Result<Leaf> {
        if self.sees('"') {
            return self.string().map(Leaf::Text);
        }
        let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let (word, rest) = self.rest.split_at(self.rest.bytes().take_while(in_word).count());
        let leaf = match (word.parse(), word.parse(), word.parse::<f64>()) {
            (Ok(flag), _, _) => Leaf::Bool(flag),
            (_, Ok(integer), _) => Leaf::Integer(integer),
            (_, _, Ok(float)) if float.is_finite() || !word.ends_with(char::is_numeric) => {
                Leaf::Float(float)
            }
            (_, _, Ok(_)) => return Err(self.expected("a number that float64 can hold")),
            _ => return Err(self.expected("a number, a string, true, false or '['")),
        };
        self.rest = rest;
        Ok(leaf)
    }

    pub fn finish(mut self) -> Result<()> {
        self.rest = self.rest.trim_ascii_start();
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected("the end of the text")) }
    }

    pub fn expected(&self, what: &str) -> Error {
        match self.rest.lines().next() {
            Some(line) => self.error(&format!("expected {what}, but found `{line:.16}`")),
            None => self.error(&format!("expected {what}, but the text ends")),
        }
    }

    pub fn error(&self, reason: &str) -> Error {
        let before = &self.whole[..self.whole.len() - self.rest.len()];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        Error::Malformed(format!("JSON line {line}, column {column}: {reason}"))
    }
}
