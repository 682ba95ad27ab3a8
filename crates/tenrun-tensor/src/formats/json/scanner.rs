//! JSON's tokens. serde_json reads the strings only, because it refuses Python's `NaN`.

use std::borrow::Cow;

use crate::{Error, Result};

/// A value that is neither an array nor an object.
pub(super) enum Leaf {
    Null,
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
        Ok(Self::of_text(text))
    }

    pub fn of_text(text: &'a str) -> Self {
        let whole = text.trim_start_matches('\u{feff}');
        Self { whole, rest: whole }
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

    pub fn require(&mut self, symbol: char) -> Result<()> {
        if self.accept(symbol) { Ok(()) } else { Err(self.expected(&format!("'{symbol}'"))) }
    }

    pub fn accept_null(&mut self) -> bool {
        self.sees('n') && self.rest.strip_prefix("null").map(|rest| self.rest = rest).is_some()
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

    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        // Most strings have no escapes, and need no copy.
        if self.sees('"')
            && let Some(len) =
                self.rest[1..].bytes().position(|it| matches!(it, b'"' | b'\\' | ..b' '))
            && let (text, rest) = self.rest[1..].split_at(len)
            && let Some(rest) = rest.strip_prefix('"')
        {
            self.rest = rest;
            return Ok(text.into());
        }
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter();
        let Some(Ok(text)) = strings.next() else {
            return Err(self.expected("a valid string in double quotes"));
        };
        self.rest = &self.rest[strings.byte_offset()..];
        Ok(Cow::Owned(text))
    }

    /// The text of the next value in an array or object. Only its quotes and brackets are checked.
    pub fn unparsed(&mut self) -> Result<&'a str> {
        let (mut depth, mut in_string, mut is_escaped) = (0usize, false, false);
        let end = self.rest.bytes().position(|byte| {
            match byte {
                _ if is_escaped => is_escaped = false,
                b'"' => in_string = !in_string,
                _ if in_string => is_escaped = byte == b'\\',
                b',' | b']' | b'}' if depth == 0 => return true,
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            false
        });
        let (value, rest) = self.rest.split_at(end.unwrap_or(0));
        let value = value.trim_ascii();
        if value.is_empty() {
            return Err(self.expected("a whole value"));
        }
        self.rest = rest;
        Ok(value)
    }

    pub fn leaf(&mut self) -> Result<Leaf> {
        if self.sees('"') {
            return self.string().map(|text| Leaf::Text(text.into()));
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
