//! Which format the output has, and whether it is compressed.

use std::io::Write;
use std::path::Path;
use std::str::FromStr;

use flate2::Compression;
use flate2::write::GzEncoder;
use tenrun_graph::{Error, Result, ensure, invalid};

use crate::error::io_error;
use crate::input_format::extension;

/// A format for results. It parses from `jsonl`, `csv`, `tsv`, `parquet`, `arrow`, `arrows`, `npy`
/// and `protobuf`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputFormat {
    /// An object on each line.
    JsonLines,
    /// A header, and a column for each element of a row.
    Csv,
    /// The same with tabs.
    Tsv,
    /// A column for each value. It needs the feature `parquet`, as the next two do.
    Parquet,
    /// Arrow's IPC file, also called Feather.
    Arrow,
    /// Arrow's IPC stream.
    ArrowStream,
    /// One array, which is structured if a row has several values.
    Npy,
    /// recordio-protobuf, with the outputs in each record's label map.
    Protobuf,
}

const NAMES: [(&str, OutputFormat); 8] = [
    ("jsonl", OutputFormat::JsonLines),
    ("csv", OutputFormat::Csv),
    ("tsv", OutputFormat::Tsv),
    ("parquet", OutputFormat::Parquet),
    ("arrow", OutputFormat::Arrow),
    ("arrows", OutputFormat::ArrowStream),
    ("npy", OutputFormat::Npy),
    ("protobuf", OutputFormat::Protobuf),
];

impl OutputFormat {
    /// The format that a file's extension names, before any `.gz`.
    pub fn of(path: &Path) -> Result<Self> {
        match &*extension(path) {
            "ndjson" => Ok(Self::JsonLines),
            "pbr" | "rec" => Ok(Self::Protobuf),
            "parq" | "pq" => Ok(Self::Parquet),
            "feather" | "ipc" => Ok(Self::Arrow),
            extension => extension.parse().map_err(|_| {
                invalid!(
                    "the format of {} is not clear; end it in .jsonl, .csv, .tsv, .parquet, \
                     .arrow, .npy or .pbr, or give `output_format`",
                    path.display()
                )
            }),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        NAMES.iter().find(|(_, format)| *format == self).map_or("", |(name, _)| name)
    }

    pub(crate) fn is_columnar(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow | Self::ArrowStream)
    }
}

impl FromStr for OutputFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = NAMES.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        let unknown = || invalid!("{name:?} is none of {}", NAMES.map(|(own, _)| own).join(", "));
        found.map(|&(_, format)| format).ok_or_else(unknown)
    }
}

#[derive(Clone, Copy)]
pub struct OutputEncoding {
    pub format: OutputFormat,
    pub is_gzipped: bool,
}

impl OutputEncoding {
    /// `path` is the output's, unless that is a stream.
    pub fn new(stated: Option<OutputFormat>, path: Option<&Path>) -> Result<Self> {
        let by_name = || path.map_or(Ok(OutputFormat::JsonLines), OutputFormat::of);
        let format = stated.map_or_else(by_name, Ok)?;
        let is_gzipped =
            path.and_then(Path::extension).is_some_and(|it| it.eq_ignore_ascii_case("gz"));
        let can_gzip = !format.is_columnar() && format != OutputFormat::Npy;
        ensure!(can_gzip || !is_gzipped, "{} is not written gzipped; drop the .gz", format.name());
        #[cfg(not(feature = "parquet"))]
        if format.is_columnar() {
            return Err(crate::error::no_parquet());
        }
        Ok(Self { format, is_gzipped })
    }

    /// Each piece is a gzip member of its own, so that the threads share the work and a job can go
    /// on after any piece.
    pub fn compress(self, piece: Vec<u8>) -> Result<Vec<u8>> {
        if !self.is_gzipped {
            return Ok(piece);
        }
        let mut member = GzEncoder::new(Vec::new(), Compression::default());
        let written = member.write_all(&piece).and_then(|()| member.finish());
        written.map_err(|cause| io_error("cannot compress the output", cause))
    }
}
