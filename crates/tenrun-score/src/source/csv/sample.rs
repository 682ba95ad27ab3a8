//! The first rows of a CSV file, as one separator would split them.

use super::row::{Row, Split, Syntax, line_size, split_ignoring_quotes};
use crate::cell::{is_missing, is_number};
use crate::source::request::Request;

const MOST_ROWS: usize = 50;
/// How far down a header is looked for.
const MOST_TITLES: usize = 20;

pub struct Sample {
    pub separator: Option<u8>,
    /// Those that are not empty.
    pub rows: Vec<SampleRow>,
    /// The commonest number of cells in the later rows, which no title is among.
    pub width: usize,
    /// The row that has the most of the names that the job looks for, and how many.
    pub named: Option<(usize, usize)>,
}

pub struct SampleRow {
    /// Trimmed, and up to the last that is not empty.
    pub cells: Vec<String>,
    /// With the empty cells at its end.
    pub width: usize,
    /// Whether a space follows each separator, as one follows a comma in a sentence.
    pub is_spaced: bool,
    /// Where it ends in the file.
    pub end: usize,
}

impl Sample {
    pub fn new(text: &[u8], separator: Option<u8>, request: &Request) -> Self {
        let (mut rows, mut row, mut end) = (Vec::new(), Row::default(), 0);
        let syntax = Syntax { separator, most_cells: usize::MAX };
        while end < text.len() && rows.len() < MOST_ROWS {
            let rest = &text[end..];
            if let Split::Row(size) = row.split(rest, syntax, true) {
                end += size;
                let cells = (0..row.len()).map(|index| row.cell(index).0);
                rows.extend((!row.is_blank()).then(|| SampleRow::new(cells, end)));
            } else {
                let line = &rest[..line_size(rest)];
                end += line.len();
                rows.push(SampleRow::new(split_ignoring_quotes(line, separator), end));
            }
        }
        let later = &rows[rows.len() / 2..];
        let count = |width| later.iter().filter(|row| row.width == width).count();
        let width = later.iter().map(|row| row.width).max_by_key(|&width| (count(width), width));
        let names = |row: &SampleRow| {
            row.cells.iter().filter(|it| request.wants(it) && !is_number(it.as_bytes())).count()
        };
        let named = rows.iter().take(MOST_TITLES).map(names).enumerate().rev();
        let named = named.filter(|&(_, count)| count > 0).max_by_key(|&(_, count)| count);
        Self { separator, rows, width: width.unwrap_or(0), named }
    }

    /// How many rows have the usual width.
    pub fn agreement(&self) -> usize {
        self.rows.iter().filter(|row| row.width == self.width).count()
    }

    /// The columns that have a value in some row of the usual width.
    pub fn used_width(&self) -> usize {
        let usual = self.rows.iter().filter(|row| row.width == self.width);
        usual.map(|row| row.cells.len().max(1)).max().unwrap_or(0)
    }
}

impl SampleRow {
    fn new<'a>(cells: impl Iterator<Item = &'a [u8]>, end: usize) -> Self {
        let mut cells = Vec::from_iter(cells.map(String::from_utf8_lossy));
        let width = cells.len();
        while cells.pop_if(|cell| cell.trim().is_empty()).is_some() {}
        let is_spaced = cells.len() > 1 && cells[1..].iter().all(|cell| cell.starts_with(' '));
        Self { cells: cells.iter().map(|it| it.trim().to_owned()).collect(), width, is_spaced, end }
    }

    /// The cells that are not empty, and for each whether it is a number or stands for one.
    pub fn numbers(&self) -> impl Iterator<Item = bool> {
        let filled = self.cells.iter().map(String::as_bytes).filter(|cell| !cell.is_empty());
        filled.map(|cell| is_number(cell) || is_missing(cell))
    }

    pub fn has_numbers(&self) -> bool {
        self.numbers().any(|is_number| is_number)
    }
}
