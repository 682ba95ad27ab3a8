//! What can go wrong.

use std::fmt::Display;
use std::io;

use tenrun_tensor::{Classified, ErrorKind, printable};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error("cannot read {place}: {cause}")]
    Read {
        place: String,
        #[source]
        cause: io::Error,
    },
    #[error("cannot write {place}: {cause}")]
    Write {
        place: String,
        #[source]
        cause: io::Error,
    },
    #[error("there is no file {name:?} in {place}")]
    NotFound { name: String, place: String },
    #[error(
        "{name:?} is not a path inside the model's folder; move the file there and give its relative path"
    )]
    OutsideFolder { name: String },
    #[error(
        "{length} bytes at offset {offset} lie outside the {available} bytes of data; the file may be cut short"
    )]
    OutOfBounds { offset: usize, length: usize, available: usize },
    #[error("cannot load {name}: {reason}")]
    NotAModel { name: String, reason: String },
    #[error("{place} holds several models; name one as the entry: {}", printable(&.entries.join(", ")))]
    SeveralModels { place: String, entries: Vec<String> },
    #[error("{place} has no entry {entry:?}; its models are: {}", printable(&.entries.join(", ")))]
    NoSuchEntry { place: String, entry: String, entries: Vec<String> },
    #[error("{place}: {problem}")]
    Malformed { place: String, problem: String },
    #[error(
        "the model JSON must be a parsed object, not a string; pass it through serde_json::from_str first"
    )]
    UnparsedJson,
    #[error("the {handler} handler cannot {action}; use {instead}")]
    Unsupported { handler: &'static str, action: &'static str, instead: &'static str },
    #[error("no handler takes {location:?}; {advice}")]
    NoHandler { location: String, advice: &'static str },
    #[error("{count} routes take {location:?}; register only one")]
    SeveralHandlers { location: String, count: usize },
    #[error("{url} answered with HTTP status {status}")]
    HttpStatus { url: String, status: u16 },
    #[error("cannot get {name}: {problem}")]
    Unavailable { name: String, problem: String },
    #[error("{place} is over the limit of {maximum} {unit}")]
    TooLarge { place: String, maximum: usize, unit: &'static str },
    /// A limit, a deadline or a cancellation, or a tensor that could not be made.
    #[error(transparent)]
    Tensor(#[from] tenrun_tensor::Error),
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Tensor(error) => error.kind(),
            Self::TooLarge { .. } => ErrorKind::Limit,
            Self::Read { .. } | Self::Write { .. } => ErrorKind::Io,
            Self::NotFound { .. } | Self::HttpStatus { .. } | Self::Unavailable { .. } => {
                ErrorKind::Io
            }
            _ => ErrorKind::Invalid,
        }
    }
}

impl Error {
    /// Gives back our own error where it travelled through a reader.
    pub(crate) fn reading(place: impl Display, cause: io::Error) -> Self {
        cause
            .downcast()
            .unwrap_or_else(|cause| Self::Read { place: printable(&place.to_string()), cause })
    }

    pub(crate) fn writing(place: impl Display, cause: io::Error) -> Self {
        cause.downcast().unwrap_or_else(|cause| Self::Write { place: place.to_string(), cause })
    }

    pub(crate) fn not_found(name: &str, place: impl Display) -> Self {
        Self::NotFound { name: name.to_owned(), place: place.to_string() }
    }

    pub(crate) fn not_a_model(name: &str, reason: impl Display) -> Self {
        Self::NotAModel { name: printable(name), reason: printable(&reason.to_string()) }
    }

    pub(crate) fn malformed(place: impl Display, problem: impl Display) -> Self {
        let [place, problem] = [place.to_string(), problem.to_string()].map(|it| printable(&it));
        Self::Malformed { place, problem }
    }
}
