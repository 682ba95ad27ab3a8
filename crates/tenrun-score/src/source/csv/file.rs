//! The rows of one CSV file, with their lines.

use std::io::ErrorKind;

use tenrun_graph::{Error, Result, invalid};
use tenrun_tensor::Interrupt;

use super::dialect::Dialect;
use super::quotes::{self, Lines};
use super::row::{Row, Split, Syntax, count_lines, line_size};
use super::totals;
use crate::error::cannot_read;
use crate::source::request::Request;
use crate::source::text::Text;
use crate::summary::{EmptyRows, Notices};

const SAMPLE_LINES: u64 = 200;
/// A quote that is never closed would otherwise take the rest of the file into memory.
const LONGEST_ROW: usize = 64 << 20;
const READ_SIZE: usize = 64 << 10;

pub struct CsvFile {
    pub text: Text,
    pub columns: Vec<String>,
    syntax: Syntax,
    buffer: Vec<u8>,
    /// Where the next row starts in `buffer`, and its line.
    start: usize,
    line: u64,
    has_ended: bool,
    /// A row that was read to see whether the one before it is the last.
    ahead: Option<(Row, Found)>,
    notices: Notices,
    has_doubted_quotes: bool,
}

/// A row's line, and what is wrong with it.
pub struct Found {
    pub line: u64,
    pub fault: Option<Error>,
}

impl CsvFile {
    pub fn open(text: Text, request: &Request) -> Result<Self> {
        let mut file = Self {
            text,
            columns: Vec::new(),
            syntax: Syntax { separator: None, most_cells: 0 },
            buffer: Vec::new(),
            start: 0,
            line: 1,
            has_ended: false,
            ahead: None,
            notices: request.notices.clone(),
            has_doubted_quotes: false,
        };
        let size = file.read_sample()?;
        let dialect = Dialect::recognize(&file.buffer[..size], request);
        let Dialect { separator, columns, title, size } =
            dialect.map_err(|error| error.at(&file.text.name))?;
        if let Some(title) = title {
            let name = &file.text.name;
            file.notices
                .add(format_args!("{name}: {title:?} is taken as a title, and not as data"));
        }
        (file.start, file.line) = (size, 1 + count_lines(&file.buffer[..size]));
        file.syntax = Syntax { separator, most_cells: 2 * columns.len() + 16 };
        file.columns = columns;
        Ok(file)
    }

    /// Reads the first lines that are not empty, and returns their size.
    fn read_sample(&mut self) -> Result<usize> {
        let (mut size, mut lines) = (0, 0);
        while lines < SAMPLE_LINES && size < LONGEST_ROW {
            let line = line_size(&self.buffer[size..]);
            let is_whole = size + line < self.buffer.len() || self.has_ended;
            if !is_whole && line <= LONGEST_ROW {
                self.read_more()?;
            } else if line == 0 {
                break;
            } else {
                lines += u64::from(!self.buffer[size..size + line].trim_ascii().is_empty());
                size += line;
            }
        }
        Ok(size)
    }

    fn read_more(&mut self) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        // A long row is searched from its start each time, so it must grow by a share of its size.
        let goal = self.buffer.len() + 1 + self.buffer.len() / READ_SIZE * (READ_SIZE / 2);
        while self.buffer.len() < goal && !self.has_ended {
            Interrupt::check()?;
            let size = self.buffer.len();
            self.buffer.resize(size + READ_SIZE, 0);
            let outcome = self.text.bytes.read(&mut self.buffer[size..]);
            self.buffer.truncate(size + outcome.as_ref().map_or(0, |&count| count));
            match outcome {
                Ok(count) => self.has_ended = count == 0,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(cannot_read(self.text.name.as_ref(), cause)),
            }
        }
        Ok(())
    }

    /// Reads the next row that is not empty into `row`.
    pub fn next(&mut self, row: &mut Row, empty: &mut EmptyRows) -> Result<Option<Found>> {
        let mut found = match self.ahead.take() {
            Some((ahead, found)) => {
                *row = ahead;
                found
            }
            None => match self.next_filled(row, empty)? {
                Some(found) => found,
                None => return Ok(None),
            },
        };
        if let Some(label) = found.fault.is_none().then(|| totals::label(row)).flatten() {
            let mut ahead = Row::default();
            self.ahead = self.next_filled(&mut ahead, empty)?.map(|found| (ahead, found));
            found.fault = self.ahead.is_none().then(|| {
                invalid!(
                    "the last row, {label:?}, looks like a total of the others; remove it, or \
                     leave it out with `skip_bad_records`"
                )
            });
        }
        Ok(Some(found))
    }

    fn next_filled(&mut self, row: &mut Row, empty: &mut EmptyRows) -> Result<Option<Found>> {
        loop {
            let (line, text) = (self.line, &self.buffer[self.start..]);
            if text.is_empty() && self.has_ended {
                return Ok(None);
            }
            let fault = match row.split(text, self.syntax, self.has_ended) {
                Split::Incomplete if text.len() <= LONGEST_ROW => {
                    self.read_more()?;
                    continue;
                }
                Split::Incomplete if line_size(text) == text.len() => {
                    let name = &self.text.name;
                    return Err(invalid!("{name}, line {line}: it has over {LONGEST_ROW} bytes"));
                }
                Split::Incomplete => {
                    invalid!("the row has over {LONGEST_ROW} bytes; is a quote left open?")
                }
                Split::Unclosed => invalid!("a quote opens a cell, and is never closed"),
                Split::TextAfterQuote => invalid!(
                    "a cell starts with a quote, but does not end at the next one; put the whole \
                     cell in quotes, and double each quote inside it"
                ),
                Split::Row(size) if row.breaks > 0 && self.takes_other_rows(row, size) => invalid!(
                    "a stray quote opens a cell that would take the rows up to line {}",
                    line + row.breaks
                ),
                Split::Row(size) => {
                    (self.start, self.line) = (self.start + size, line + 1 + row.breaks);
                    if !row.is_blank() {
                        return Ok(Some(Found { line, fault: self.check_width(row) }));
                    }
                    // In a single column, an empty line is how a spreadsheet saves an empty row.
                    if row.len() > 1 || self.columns.len() == 1 {
                        empty.add(&self.text.name, line);
                    }
                    continue;
                }
            };
            return self.pass_line().map(|()| Some(Found { line, fault: Some(fault) }));
        }
    }

    /// After a bad quote only its own line is given up, and the next ones are read as rows.
    fn pass_line(&mut self) -> Result<()> {
        loop {
            let text = &self.buffer[self.start..];
            let size = line_size(text);
            if size < text.len() || self.has_ended || size > LONGEST_ROW {
                (self.start, self.line) = (self.start + size, self.line + 1);
                return Ok(());
            }
            self.read_more()?;
        }
    }

    fn takes_other_rows(&mut self, row: &Row, size: usize) -> bool {
        let text = &self.buffer[self.start..][..size];
        let lines = quotes::judge(text, row, self.syntax.separator, self.columns.len());
        if lines == Lines::Doubtful && !std::mem::replace(&mut self.has_doubted_quotes, true) {
            let (name, first, last) = (&self.text.name, self.line, self.line + row.breaks);
            self.notices.add(format_args!(
                "{name}: quotes make one row of lines {first} to {last}; if these are separate \
                 rows, a quote is stray"
            ));
        }
        lines == Lines::SeparateRows
    }

    fn check_width(&self, row: &Row) -> Option<Error> {
        let (cells, width) = (row.len(), self.columns.len());
        (!row.fits(width)).then(|| {
            let error = invalid!("the row has {cells} cells, but the table has {width} columns");
            match row.breaks {
                0 => error,
                breaks => invalid!("{error}; quotes spread it over {} lines", breaks + 1),
            }
        })
    }
}
