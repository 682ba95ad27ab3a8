//! The errors that several parts of a job give.

use std::error::Error as StdError;
use std::fmt::Display;
use std::io;
use std::path::Path;

use tenrun_graph::{Error, invalid};
use tenrun_tensor::ErrorKind;

/// An error of the system, with what was being done.
pub fn io_error(doing: impl Display, cause: impl StdError + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::Io, format_args!("{doing}: {cause}")).caused_by(cause)
}

#[cfg(not(feature = "parquet"))]
pub fn no_parquet() -> Error {
    tenrun_graph::unsupported!("Parquet and Arrow need a build with the feature parquet")
}

pub fn cannot_read(path: &Path, cause: impl StdError + Send + Sync + 'static) -> Error {
    io_error(format_args!("cannot read {}", path.display()), cause)
}

pub fn cannot_write(path: &Path, cause: io::Error) -> Error {
    io_error(format_args!("cannot write {}", path.display()), cause)
}

/// The runner's error as the kind of error that can be given a place.
pub fn flatten(error: tenrun_runner::Error) -> Error {
    Error::new(error.kind(), &error).caused_by(error)
}

pub fn from_records(error: tenrun_recordio::Error) -> Error {
    match (error.kind(), error.source()) {
        (_, Some(cause)) => {
            Error::new(ErrorKind::Io, format_args!("{error}: {cause}")).caused_by(error)
        }
        (tenrun_recordio::ErrorKind::UnknownFraming { first_word }, _) => invalid!(
            "{}: neither RecordIO nor TFRecord (the first word is {first_word:#010x}); name any \
             other format with `input_format`: jsonl, text, csv, parquet, arrow or npy",
            error.location()
        ),
        _ => error.into(),
    }
}
