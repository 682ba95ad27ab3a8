#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod buffer;
mod dataset;
mod decompress;
mod error;
mod format;
mod index;
mod options;
mod parser;
#[cfg(any(feature = "example", feature = "protobuf", feature = "image"))]
pub mod payload;
#[cfg(all(unix, feature = "pipe"))]
mod pipe;
mod reader;
mod shard;
mod slice_reader;
mod writer;

pub use dataset::{Dataset, Input};
pub use decompress::decompress_text;
pub use error::{Error, ErrorKind, Location, Result};
pub use format::{Compression, Framing, Multipart};
pub use index::{Index, IndexedReader};
pub use options::ReadOptions;
pub use parser::Skipped;
#[cfg(all(unix, feature = "pipe"))]
pub use pipe::{Fifo, PipeChannel, Receipt};
pub use reader::Reader;
pub use shard::Shard;
pub use slice_reader::SliceReader;
pub use writer::Writer;
