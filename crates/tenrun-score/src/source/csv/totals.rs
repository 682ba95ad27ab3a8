//! The row of sums that a spreadsheet has below its data.

use super::row::Row;
use crate::cell::{is_missing, is_number};

const LABELS: [&str; 24] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sub-total",
    "overall total",
    "sum",
    "sums",
    "summe",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "total général",
    "total general",
    "somme",
    "totale",
    "totaal",
    "suma",
    "summa",
    "итого",
    "всего",
    "合计",
    "合計",
    "总计",
];
const LONGEST_LABEL: usize = 32;

/// The label of a row that has only a word for a total, such as `Total 2026:`, and numbers.
pub fn label(row: &Row) -> Option<&str> {
    let mut words = row.trimmed_cells().filter(|cell| !cell.is_empty());
    let first = words.next().filter(|it| row.len() > 1 && it.len() <= LONGEST_LABEL)?;
    // Most rows are ruled out here, before any allocation.
    if !matches!(first[0].to_ascii_lowercase(), b't' | b'g' | b's' | b'o' | 0x80..) {
        return None;
    }
    let label = str::from_utf8(first).ok()?;
    let is_total =
        LABELS.contains(&label.to_lowercase().trim_end_matches(|it: char| !it.is_alphabetic()));
    (is_total && words.all(|cell| is_number(cell) || is_missing(cell))).then_some(label)
}
