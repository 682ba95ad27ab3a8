//! Parquet and Arrow. Their rows stay in columns from the file to the model, and back.

mod batches;
mod block;
mod container;
mod digest;
mod guard;
mod ipc;
mod member;
mod message;
mod pages;
mod parquet;
mod table;
mod tensors;
mod texts;
mod unpack;
mod value;

pub use batches::Batches;
pub use block::Block;
pub use container::Container;
pub use table::{Draft, Table};
use tenrun_graph::{Error, invalid};
pub use value::Value;

/// An error of the Parquet or Arrow libraries about what they were given to read.
fn damaged(cause: impl std::fmt::Display) -> Error {
    invalid!("the data is damaged or cut short ({cause})")
}

fn unwritable(cause: impl std::fmt::Display) -> Error {
    invalid!("cannot write the output: {cause}")
}
