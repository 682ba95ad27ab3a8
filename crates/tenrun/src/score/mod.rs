//! Scores a whole dataset: records in, a row of results for each out, in order and in flat memory.
//!
//! ```
//! use tenrun::score::Job;
//!
//! let mut job = Job::new("../../fixtures/digits/digits.onnx", ["../../fixtures/digits/seven.png"]);
//! job.keep("file");
//! let mut lines = Vec::new();
//! let summary = job.write(&mut lines, |_event| {})?; // or `save`, to a file
//! assert_eq!(summary.rows, 1);
//! assert!(lines.starts_with(br#"{"file":"seven.png","probabilities":["#));
//! # Ok::<(), tenrun::Error>(())
//! ```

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
pub use job::{Job, ModelSource};
pub use options::Options;
pub use source::InputFormat;
pub use summary::{Event, Summary};

/// An error of the system, with what was being done.
fn io_error(doing: impl std::fmt::Display, cause: impl std::fmt::Display) -> tenrun_graph::Error {
    tenrun_graph::Error::new(crate::ErrorKind::Io, format_args!("{doing}: {cause}"))
}

#[cfg(not(feature = "parquet"))]
fn no_parquet() -> tenrun_graph::Error {
    tenrun_graph::unsupported!("Parquet and Arrow need a build with the feature parquet")
}
