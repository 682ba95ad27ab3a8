//! How features are named and found.

use std::fmt;

/// The name of a record's data where the format gives none.
pub const VALUES: &str = "values";

/// The way to one feature in every record.
#[derive(Clone, PartialEq, Eq)]
pub struct Key {
    pub name: String,
    pub column: Option<usize>,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.column.is_some() { "column" } else { "feature" };
        write!(f, "{kind} {:?}", shorten(&self.name))
    }
}

/// The same for names that differ only in case, or in spaces and hyphens for underscores.
pub fn plain_name(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-', '\u{a0}'], "_")
}

/// Whether it is what pandas calls its index in CSV or in Parquet.
pub fn is_index_column(name: &str) -> bool {
    name.is_empty() || name.starts_with("__index_level_") || name == "__null_dask_index__"
}

/// As much of the data's text as a message should quote.
pub fn shorten(text: &str) -> String {
    format!("{text:.40}")
}
