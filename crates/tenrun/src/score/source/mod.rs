//! Reads the records of a job's data, without decoding them.

mod arrays;
mod dialect;
#[cfg(unix)]
mod epoch;
mod feed;
mod images;
mod listing;
#[cfg(unix)]
pub mod pipe;
mod records;
mod tables;

use std::path::Path;
use std::str::FromStr;

pub use listing::{Data, Listing};
use tenrun_graph::{Error, Result, invalid};

use super::chunk::Chunk;

pub trait Source {
    /// Adds the next record, sound or not, unless the data has ended. An error ends the job.
    fn read_into(&mut self, chunk: &mut Chunk) -> Result<bool>;

    /// How much has been read, from 0 to 1, unless the data is a stream.
    fn fraction(&self) -> Option<f64>;
}

/// A kind of dataset. It parses from `records`, `jsonl`, `csv`, `npy` and `images`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputFormat {
    /// RecordIO or TFRecord files of recordio-protobuf, MXNet images or tf.Examples.
    Records,
    /// An object, or the only feature's value, on each line.
    JsonLines,
    /// Separated by commas, semicolons, tabs or bars.
    Csv,
    /// Arrays whose first axis runs over the rows.
    Npy,
    /// PNG, JPEG, WebP, BMP, TIFF and GIF files, and folders of them.
    Images,
}

impl InputFormat {
    fn of(path: &Path) -> Self {
        if path.is_dir() { Self::Images } else { Self::by_extension(path) }
    }

    fn by_extension(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        match name.trim_end_matches(".gz").rsplit_once('.').unwrap_or_default().1 {
            "jsonl" | "ndjson" | "json" => Self::JsonLines,
            "csv" | "tsv" => Self::Csv,
            "npy" => Self::Npy,
            other if tenrun_tensor::image::EXTENSIONS.contains(&other) => Self::Images,
            _ => Self::Records,
        }
    }
}

impl FromStr for InputFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "records" => Ok(Self::Records),
            "jsonl" => Ok(Self::JsonLines),
            "csv" => Ok(Self::Csv),
            "npy" => Ok(Self::Npy),
            "images" => Ok(Self::Images),
            _ => Err(invalid!("{name:?} is none of records, jsonl, csv, npy and images")),
        }
    }
}

fn cannot_read(path: &Path, cause: impl std::fmt::Display) -> Error {
    super::io_error(format_args!("cannot read {}", path.display()), cause)
}
