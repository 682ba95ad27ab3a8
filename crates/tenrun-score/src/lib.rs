#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

#[cfg(feature = "parquet")]
mod arrow;
mod binding;
mod checkpoint;
mod chunk;
mod column;
mod encode;
mod job;
mod json_words;
mod loading;
mod options;
mod output;
mod pipeline;
mod plan;
mod record;
mod reshape;
mod rows;
mod run;
mod scorer;
mod sharing;
mod source;
mod summary;

pub use encode::OutputFormat;
pub use job::Job;
pub use options::Options;
pub use source::InputFormat;
pub use summary::{Event, Summary};
pub use tenrun_image as image;
pub use tenrun_loader::{Loader, Model, ModelSource};
pub use tenrun_recordio as records;
pub use tenrun_runner::Error;
pub use tenrun_tensor::{CancelToken, ErrorKind, Interrupt, Limits};

/// An error of the system, with what was being done.
fn io_error(doing: impl std::fmt::Display, cause: impl std::fmt::Display) -> tenrun_graph::Error {
    tenrun_graph::Error::new(crate::ErrorKind::Io, format_args!("{doing}: {cause}"))
}

#[cfg(not(feature = "parquet"))]
fn no_parquet() -> tenrun_graph::Error {
    tenrun_graph::unsupported!("Parquet and Arrow need a build with the feature parquet")
}
