//! Arrow's columns in memory. Rows of Parquet and Arrow stay in them from the file to the model.

mod arrays;
mod block;
mod digest;
mod tensors;
mod texts;
mod value;

pub use arrays::{bytes_of, without_dictionary};
pub use block::Block;
use tenrun_graph::{Error, invalid};
pub use tensors::number_type;
pub use value::Value;

/// An error of the Parquet or Arrow libraries about what they were given to read.
pub fn damaged(cause: impl std::fmt::Display) -> Error {
    invalid!("the data is damaged or cut short ({cause})")
}

pub fn unwritable(cause: impl std::fmt::Display) -> Error {
    invalid!("cannot write the output: {cause}")
}
