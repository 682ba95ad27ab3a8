#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

#[cfg(feature = "parquet")]
mod arrow;
mod binding;
mod cell;
mod checkpoint;
mod chunk;
mod encode;
mod engine;
mod error;
mod input_format;
mod job;
mod loading;
mod names;
mod options;
mod origin;
mod output;
mod output_format;
mod pipeline;
mod plan;
mod record;
mod reshape;
mod rows;
mod run;
mod scorer;
mod setup;
mod sharing;
mod source;
mod summary;

pub use input_format::InputFormat;
pub use job::Job;
pub use options::Options;
pub use output_format::OutputFormat;
pub use summary::{Event, Summary};
pub use tenrun_image as image;
pub use tenrun_loader::{Loader, Model, ModelSource};
pub use tenrun_recordio as records;
pub use tenrun_runner::Error;
pub use tenrun_tensor::{CancelToken, ErrorKind, Interrupt, Limits};
