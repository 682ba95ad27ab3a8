//! Splits text into the cells of one row.
//!
//! CSV libraries accept any quoting and do not say what they met, so they cannot tell `""` from an
//! empty line, or notice that a stray quote has taken the rows after it.

use memchr::{memchr, memchr2, memchr2_iter};

#[derive(Default)]
pub struct Row {
    bytes: Vec<u8>,
    /// Where each cell ends in `bytes`, and whether it was in quotes.
    cells: Vec<(usize, bool)>,
    /// The line breaks inside quotes.
    pub breaks: u64,
}

/// How a table's rows are split.
#[derive(Clone, Copy)]
pub struct Syntax {
    /// `None` for a single column, in which any character is text.
    pub separator: Option<u8>,
    /// A row of several lines with more cells than this is given up, which bounds the rereading.
    pub most_cells: usize,
}

pub enum Split {
    /// With its size, line break included.
    Row(usize),
    /// The text ends before it is clear where the row does.
    Incomplete,
    Unclosed,
    TextAfterQuote,
}

impl Row {
    /// Becomes the row that `text` starts with. `is_all` says that no more text follows.
    pub fn split(&mut self, text: &[u8], syntax: Syntax, is_all: bool) -> Split {
        self.bytes.clear();
        self.cells.clear();
        self.breaks = 0;
        let ends_cell = |byte: u8| matches!(byte, b'\n' | b'\r') || Some(byte) == syntax.separator;
        let after_spaces = |at: usize| {
            at + text[at..].iter().take_while(|&&byte| byte == b' ' && !ends_cell(byte)).count()
        };
        let mut at = 0;
        loop {
            let start = after_spaces(at);
            let is_quoted = text.get(start) == Some(&b'"');
            if is_quoted {
                match self.unquote(&text[start + 1..]) {
                    Some(size) => at = after_spaces(start + 1 + size),
                    None if is_all => return Split::Unclosed,
                    None => return Split::Incomplete,
                }
            } else {
                let size = text[at..].iter().take_while(|&&byte| !ends_cell(byte)).count();
                self.bytes.extend_from_slice(&text[at..at + size]);
                at += size;
            }
            self.cells.push((self.bytes.len(), is_quoted));
            match text[at..] {
                [] | [b'\r'] if !is_all => return Split::Incomplete,
                [] => return Split::Row(at),
                [b'\r', b'\n', ..] => return Split::Row(at + 2),
                [b'\r' | b'\n', ..] => return Split::Row(at + 1),
                [byte, ..] if !ends_cell(byte) => return Split::TextAfterQuote,
                _ if self.breaks > 0 && self.len() > syntax.most_cells => return Split::Unclosed,
                _ => at += 1,
            }
        }
    }

    /// Takes a cell's text, and returns its size with the closing quote, if there is one.
    fn unquote(&mut self, text: &[u8]) -> Option<usize> {
        let mut at = 0;
        loop {
            let mut piece = &text[at..at + memchr(b'"', &text[at..])?];
            at += piece.len() + 1;
            while let Some(end) = memchr2(b'\n', b'\r', piece) {
                let size = line_size(piece);
                self.bytes.extend_from_slice(&piece[..end]);
                // A Windows line break is read as one character.
                self.bytes.push(piece[size - 1]);
                (piece, self.breaks) = (&piece[size..], self.breaks + 1);
            }
            self.bytes.extend_from_slice(piece);
            if text.get(at) != Some(&b'"') {
                return Some(at);
            }
            self.bytes.push(b'"');
            at += 1;
        }
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// A cell with any spaces around it, and whether it was in quotes.
    pub fn cell(&self, index: usize) -> (&[u8], bool) {
        let start = index.checked_sub(1).map_or(0, |before| self.cells[before].0);
        let (end, is_quoted) = self.cells[index];
        (&self.bytes[start..end], is_quoted)
    }

    pub fn trimmed_cells(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.cell(index).0.trim_ascii())
    }

    /// The number of cells up to the last that is not empty.
    pub fn used_width(&self) -> usize {
        self.len() - self.trimmed_cells().rev().take_while(|cell| cell.is_empty()).count()
    }

    /// Whether it has nothing but separators and spaces. `""` is a value.
    pub fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty() && self.cells.iter().all(|&(_, is_quoted)| !is_quoted)
    }

    /// Whether it has `width` cells, apart from empty ones at its end.
    pub fn fits(&self, width: usize) -> bool {
        self.len() == width || (self.used_width()..self.len()).contains(&width)
    }
}

/// The size of the first line, with its break.
pub fn line_size(text: &[u8]) -> usize {
    match memchr2(b'\n', b'\r', text) {
        Some(end) if text[end..].starts_with(b"\r\n") => end + 2,
        Some(end) => end + 1,
        None => text.len(),
    }
}

pub fn count_lines(text: &[u8]) -> u64 {
    memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n")).count() as u64
}

/// The cells of a line if its quotes were ordinary text.
pub fn split_ignoring_quotes(line: &[u8], separator: Option<u8>) -> impl Iterator<Item = &[u8]> {
    line.split(move |&byte| Some(byte) == separator)
}
