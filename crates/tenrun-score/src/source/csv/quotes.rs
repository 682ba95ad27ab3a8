//! Tells a cell of several lines from rows that lie between two stray quotes.

use super::row::{Row, split_ignoring_quotes};
use crate::cell::{is_missing, is_number};

/// Two lines of prose often look like two rows, and ten hardly ever.
const LINES_WITH_NUMBERS: usize = 3;
const LINES_WITHOUT_NUMBERS: usize = 10;

#[derive(PartialEq)]
pub enum Lines {
    OneRow,
    /// Each could be a row, but so little speaks for it that the quotes are believed.
    Doubtful,
    SeparateRows,
}

/// `row` was split from the several lines of `text`, in a table of `width` columns.
pub fn judge(text: &[u8], row: &Row, separator: Option<u8>, width: usize) -> Lines {
    let has_number = Vec::from_iter(row.trimmed_cells().map(is_number));
    let (mut lines, mut as_wide, mut alike) = (0, 0, 0);
    for line in text.split(|byte| b"\r\n".contains(byte)).filter(|it| !it.trim_ascii().is_empty()) {
        let cells = || split_ignoring_quotes(line, separator);
        let fits = [width, row.len()].contains(&cells().count());
        lines += 1;
        as_wide += usize::from(fits);
        alike += usize::from(
            fits && cells()
                .zip(&has_number)
                .all(|(it, has)| !has || is_number(it) || is_missing(it)),
        );
    }
    let are_most = |count: usize| 10 * count >= 9 * lines;
    let has_rows = lines >= LINES_WITHOUT_NUMBERS && are_most(as_wide)
        || lines >= LINES_WITH_NUMBERS && are_most(alike) && has_number.contains(&true);
    match row.fits(width) {
        false if 2 * as_wide >= lines || row.len() < width => Lines::SeparateRows,
        true if has_rows && width > 1 => Lines::SeparateRows,
        true if are_most(as_wide) => Lines::Doubtful,
        _ => Lines::OneRow,
    }
}
