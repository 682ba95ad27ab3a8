//! Which format the data has.

use std::path::Path;
use std::str::FromStr;

use tenrun_graph::{Error, Result, invalid};

/// A kind of dataset. It parses from `records`, `jsonl`, `text`, `csv`, `parquet`, `arrow`, `npy` and
/// `images`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputFormat {
    /// RecordIO or TFRecord files of recordio-protobuf, MXNet images or tf.Examples.
    Records,
    /// An object, or the only feature's value, on each line.
    JsonLines,
    /// The feature `text` on each line that is not empty.
    Text,
    /// Separated by commas, semicolons, tabs or bars.
    Csv,
    /// Needs the feature `parquet`.
    Parquet,
    /// Arrow's IPC files, also called Feather, and its streams. Needs the feature `parquet`.
    Arrow,
    /// Arrays whose first axis runs over the rows.
    Npy,
    /// PNG, JPEG, WebP, BMP, TIFF and GIF files, and folders of them.
    Images,
}

impl InputFormat {
    /// The format that a file's extension stands for, if it stands for any.
    pub(crate) fn named_by(path: &Path) -> Option<Self> {
        let is_records = matches!(&*extension(path), "rec" | "pbr" | "tfrecord" | "tfrecords");
        // In a folder, a `.txt` file is far more often a note than the data.
        let is_vague = |format| matches!(format, Self::Records | Self::Text);
        Some(Self::by_extension(path)).filter(|&format| !is_vague(format) || is_records)
    }

    pub(crate) fn by_extension(path: &Path) -> Self {
        match &*extension(path) {
            "jsonl" | "ndjson" | "json" => Self::JsonLines,
            "txt" => Self::Text,
            "csv" | "tsv" => Self::Csv,
            "parquet" | "parq" | "pq" => Self::Parquet,
            "arrow" | "arrows" | "feather" | "ipc" => Self::Arrow,
            "npy" => Self::Npy,
            other if tenrun_image::EXTENSIONS.contains(&other) => Self::Images,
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
            "text" | "txt" => Ok(Self::Text),
            "csv" | "tsv" => Ok(Self::Csv),
            "parquet" => Ok(Self::Parquet),
            "arrow" => Ok(Self::Arrow),
            "npy" => Ok(Self::Npy),
            "images" => Ok(Self::Images),
            _ => Err(invalid!(
                "{name:?} is none of records, jsonl, text, csv, parquet, arrow, npy and images"
            )),
        }
    }
}

/// In lower case, and before any `.gz`.
pub fn extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.trim_end_matches(".gz").rsplit_once('.').unwrap_or_default().1.into()
}
