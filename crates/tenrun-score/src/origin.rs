//! Where a record comes from, and how its bytes are to be read.

use std::fmt;

use tenrun_recordio::payload::PayloadKind;
use tenrun_tensor::{DType, Shape};

/// What the bytes of a file's records mean.
pub enum Encoding {
    /// `None` until a record of the file has been recognized.
    Payload(Option<PayloadKind>),
    JsonLine,
    TextLine,
    /// [`Cells`](crate::cell::Cells) under these names, or the columns of a block of Parquet or Arrow.
    Table {
        columns: Vec<String>,
        decimal_comma: bool,
    },
    /// The elements of a tensor, with strings as [`Cells`](crate::cell::Cells).
    Array {
        dtype: DType,
        shape: Shape,
    },
    /// An image file, with its name below the folder given.
    Image {
        name: String,
    },
}

/// What each line of a file is.
#[derive(Clone, Copy, PartialEq)]
pub enum LineKind {
    Json,
    Text,
}

impl LineKind {
    pub fn encoding(self) -> Encoding {
        if self == Self::Json { Encoding::JsonLine } else { Encoding::TextLine }
    }
}

/// A file, and what its records are.
pub struct Origin {
    pub name: String,
    pub encoding: Encoding,
}

impl Origin {
    pub fn layout(&self) -> u32 {
        let text = match &self.encoding {
            Encoding::Payload(_) | Encoding::JsonLine => String::new(),
            Encoding::TextLine => "text".into(),
            Encoding::Table { columns, .. } => columns.join("\0"),
            Encoding::Array { dtype, shape } => format!("{dtype}{shape}"),
            Encoding::Image { name } => name.clone(),
        };
        crc32c::crc32c(text.as_bytes())
    }
}

/// Where a record lies in its file.
#[derive(Clone, Copy)]
pub enum Position {
    /// From 0, as `tenrun records` counts.
    Record(u64),
    /// From 1, as editors count.
    Line(u64),
    /// For a shard that starts inside a text file, and so does not know its line numbers.
    Byte(u64),
    WholeFile,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Record(number) => write!(f, ", record {number}"),
            Self::Line(number) => write!(f, ", line {number}"),
            Self::Byte(offset) => write!(f, ", byte {offset}"),
            Self::WholeFile => Ok(()),
        }
    }
}
