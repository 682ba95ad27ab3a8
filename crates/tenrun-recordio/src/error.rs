//! What can go wrong, and where.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use tenrun_tensor::{Classified, Reservation};

/// The result of reading or writing records.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A place in a record file. Parts that are not known are `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file's path, or the name given to a stream.
    pub file: Option<PathBuf>,
    /// The byte offset; in a compressed file, after decompression.
    pub offset: Option<u64>,
    /// The record's number in its file, from 0.
    pub record: Option<u64>,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.file.as_ref().map(|file| file.display().to_string()),
            self.record.map(|record| format!("record {record}")),
            self.offset.map(|offset| format!("byte {offset}")),
        ];
        formatter.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

/// A failure and its location.
#[derive(Debug)]
pub struct Error(Box<(ErrorKind, Location)>);

impl Error {
    pub(crate) fn new(kind: impl Into<ErrorKind>, location: Location) -> Self {
        Self(Box::new((kind.into(), location)))
    }

    pub(crate) fn in_file(kind: impl Into<ErrorKind>, file: &Path) -> Self {
        Self::new(kind, Location { file: Some(file.to_owned()), ..Location::default() })
    }

    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.0
    }

    /// Where it went wrong.
    pub fn location(&self) -> &Location {
        &self.0.1
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self::new(kind, Location::default())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self.location() != Location::default() {
            write!(formatter, "{}: ", self.location())?;
        }
        self.kind().fmt(formatter)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self.kind() {
            ErrorKind::Read(cause) | ErrorKind::Write(cause) => Some(cause),
            _ => None,
        }
    }
}

/// The kinds of [`Error`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it and its fields mean")]
pub enum ErrorKind {
    #[error("cannot read")]
    Read(#[source] io::Error),
    #[error("cannot write")]
    Write(#[source] io::Error),
    #[error(
        "neither RecordIO nor TFRecord: the first word is {first_word:#010x}, not the magic word \
         0xced7230a or a length with its CRC; if it is text, read it with `framing` lines"
    )]
    UnknownFraming { first_word: u32 },
    #[error("invalid magic word {found:#010x}; a RecordIO header starts with 0xced7230a")]
    BadMagic { found: u32 },
    #[error("invalid RecordIO part flag {flag}; only 0 to 3 exist")]
    BadFlag { flag: u32 },
    #[error("parts out of order: found {found} where {expected} belongs")]
    PartOutOfOrder { found: &'static str, expected: &'static str },
    #[error("the length's CRC is stored as {stored:#010x} but computes to {computed:#010x}")]
    BadLengthCrc { stored: u32, computed: u32 },
    #[error("the payload's CRC is stored as {stored:#010x} but computes to {computed:#010x}")]
    BadPayloadCrc { stored: u32, computed: u32 },
    #[error("the data is cut short: it ends inside this record, at least {missing} bytes early")]
    Truncated { missing: u64 },
    #[error("the compressed stream is cut short or damaged: {reason}")]
    BadCompression { reason: String },
    #[error(
        "a record of at least {size} bytes is over the limit of {limit}; if the file is sound, \
         raise the limit with `max_record_size`"
    )]
    TooLarge { size: u64, limit: usize },
    #[error("out of memory for a buffer of {size} bytes")]
    OutOfMemory { size: usize },
    /// The memory budget, the deadline or the cancel token in force ended the reading.
    #[error(transparent)]
    Stopped(#[from] tenrun_tensor::Error),
    #[error(
        "dmlc's writer cannot have cut this record, but the file was being read in its dialect; \
         read it from the start with `multipart` concat"
    )]
    NotDmlc,
    #[error("compressed data can only be streamed; decompress it to index or map it")]
    NeedsUncompressed,
    #[error("a stream has no size, so it cannot be sharded; save it to a file first")]
    NeedsSize,
    #[error("invalid shard {given:?}; write K/N with K from 0 to N-1, such as 0/4")]
    BadShard { given: String },
    #[error("line {line}: expected a key, a tab and a byte offset, but found {text:?}")]
    BadIndexLine { line: usize, text: String },
    #[error("{key:?} cannot be a key: it is empty, holds a tab or line break, or has outer spaces")]
    BadKey { key: String },
    #[error("the index puts key {key:?} past the end of the file; build the index again")]
    StaleIndex { key: String },
    #[error("cannot write this record: {reason}")]
    Unwritable { reason: &'static str },
    #[error("the pipe did not appear within {waited:?}")]
    PipeMissing { waited: Duration },
    #[error("the pipe's writer sent nothing for {waited:?}")]
    PipeStalled { waited: Duration },
    #[error("{reason}")]
    BadChannel { reason: String },
}

/// Recovers a kind that had to travel through `Read` inside an `io::Error`.
impl From<io::Error> for ErrorKind {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Read)
    }
}

/// Makes room for `additional` more bytes and counts it, without aborting when there is none.
pub(crate) fn reserve(
    bytes: &mut Vec<u8>,
    additional: usize,
    counted: &mut Reservation,
) -> Result<(), ErrorKind> {
    let size = bytes.len().saturating_add(additional);
    counted.grow(size.saturating_sub(bytes.capacity()))?;
    bytes.try_reserve_exact(additional).map_err(|_| ErrorKind::OutOfMemory { size })
}

impl Classified for Error {
    fn kind(&self) -> tenrun_tensor::ErrorKind {
        use tenrun_tensor::ErrorKind::{Invalid, Io, Limit};
        match self.kind() {
            ErrorKind::Stopped(cause) => cause.kind(),
            ErrorKind::TooLarge { .. } | ErrorKind::OutOfMemory { .. } => Limit,
            ErrorKind::PipeMissing { .. } | ErrorKind::PipeStalled { .. } => Io,
            _ if std::error::Error::source(self).is_some() => Io,
            _ => Invalid,
        }
    }
}
