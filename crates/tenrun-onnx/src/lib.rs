#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod attribute;
mod file;
mod importer;
mod model;
mod node;
mod order;
mod rules;
mod scope;
#[cfg(test)]
mod tests;

#[doc(hidden)]
pub use file::types::{code_of, dtype_of};
pub use file::value::{decode_value, encode_value};
pub use importer::Importer;
