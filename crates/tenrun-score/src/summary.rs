//! What a job reports.

use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use tenrun_runner::Error;
use tenrun_tensor::printable;

/// What a job has done, earlier attempts included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The rows in the output.
    pub rows: u64,
    /// The bad records that were left out. A damaged stretch of a file counts as one.
    pub skipped: u64,
    /// How many of the rows came from earlier attempts.
    pub resumed: u64,
    /// The missing values that the model got as NaN, or as an empty string.
    pub missing: u64,
    /// The rows of separators alone that were left out. They are counted at the end.
    pub empty_rows: u64,
    /// The line of the first of those.
    pub first_empty_line: Option<u64>,
    /// The cells of CSV or TSV that got a leading `'`, so that a spreadsheet does not run them.
    pub escaped_cells: u64,
    /// The NaNs and infinities that were written as `null`, since JSON has no such numbers.
    pub not_finite: u64,
    /// The texts that were cut to the model's longest input.
    pub cut_texts: u64,
}

impl Summary {
    /// In words, each way in which the job read or wrote something other than it was given.
    pub fn remarks(&self) -> Vec<String> {
        let line = format!(", the first on line {}", self.first_empty_line.unwrap_or(0));
        let remarks = [
            (self.missing, "read", "missing value", ""),
            (self.empty_rows, "left out", "empty row", &line),
            (
                self.escaped_cells,
                "put ' before",
                "cell",
                " that a spreadsheet would run as a formula",
            ),
            (self.not_finite, "wrote", "NaN or infinite number", " as null"),
            (self.cut_texts, "cut", "text", " to the model's longest input"),
            (self.skipped, "skipped", "bad record", ""),
        ];
        let sentence = |(count, verb, noun, rest)| {
            format!("{verb} {count} {noun}{}{rest}", if count == 1 { "" } else { "s" })
        };
        remarks.into_iter().filter(|(count, ..)| *count > 0).map(sentence).collect()
    }
}

/// News from a running job, in the data's order and on the calling thread.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// More rows were written.
    Progress {
        /// The counts so far.
        summary: Summary,
        /// How much of the data is done, from 0 to 1, unless it is a stream.
        fraction: Option<f64>,
    },
    /// A bad record was left out. The error names its file and number.
    Skipped(Error),
    /// A choice that the job made and that the user should check, such as which columns an input
    /// takes by position. It may come ahead of the rows that it is about.
    Notice(String),
}

/// The notices that any of a job's threads has left for the caller. Clones share them.
#[derive(Clone, Default)]
pub struct Notices(Arc<Mutex<Vec<String>>>);

impl Notices {
    pub fn add(&self, notice: impl Display) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(printable(&notice.to_string()));
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[derive(Clone, Default)]
pub struct EmptyRows {
    pub count: u64,
    /// Its file and line.
    pub first: Option<(String, u64)>,
}

impl EmptyRows {
    pub fn add(&mut self, file: &str, line: u64) {
        self.count += 1;
        self.first.get_or_insert_with(|| (file.into(), line));
    }
}

/// The values that were read or written as something else. Checkpoints store it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub missing: u64,
    pub escaped_cells: u64,
    pub not_finite: u64,
    pub cut_texts: u64,
}

impl Counts {
    pub fn add(&mut self, more: Self) {
        self.missing = self.missing.saturating_add(more.missing);
        self.escaped_cells = self.escaped_cells.saturating_add(more.escaped_cells);
        self.not_finite = self.not_finite.saturating_add(more.not_finite);
        self.cut_texts = self.cut_texts.saturating_add(more.cut_texts);
    }
}
