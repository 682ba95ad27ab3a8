//! Reads Parquet and Arrow files.

mod batches;
mod grouped;
mod guard;
mod ipc;
mod message;
mod pages;
mod parquet;
mod unpack;

pub use batches::Batches;
