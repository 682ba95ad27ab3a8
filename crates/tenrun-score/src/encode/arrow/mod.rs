//! Results as Arrow columns.

mod member;
mod table;

pub use table::{Draft, Table};
