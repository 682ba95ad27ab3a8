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

mod binding;
mod checkpoint;
mod chunk;
mod column;
mod encode;
mod job;
mod loading;
mod options;
mod output;
mod pipeline;
mod plan;
mod record;
mod reshape;
mod rows;
mod scorer;
mod sharing;
mod source;

pub use encode::OutputFormat;
pub use job::{Event, Job, Summary};
pub use options::Options;
pub use source::InputFormat;

/// An error of the system, with what was being done.
fn io_error(doing: impl std::fmt::Display, cause: impl std::fmt::Display) -> tenrun_graph::Error {
    tenrun_graph::Error::new(crate::ErrorKind::Io, format_args!("{doing}: {cause}"))
}
