use std::io;

use crate::{DType, LimitExceeded, Setting, Shape, printable};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a tensor could not be made, read or converted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error("expected {expected} elements, but the tensor holds {actual}")]
    TypeMismatch { expected: DType, actual: DType },
    #[error("expected a variant that holds a {expected}, but found {}", printable(.actual))]
    VariantMismatch { expected: &'static str, actual: String },
    #[error("shape {shape} does not hold {provided} elements")]
    ElementCount { shape: Shape, provided: usize },
    #[error("{provided} bytes were provided, but {required} are required")]
    ByteCount { provided: usize, required: usize },
    #[error("{0} elements have no plain byte form")]
    NoByteForm(DType),
    #[error("{}", printable(.0))]
    Device(String),
    #[error("cannot cast {from} to {to}")]
    Cast { from: DType, to: DType },
    #[error("element {index} is {}, which {to} cannot hold", printable(.value))]
    Lossy { index: usize, value: String, to: DType },
    #[error("shape {0} has too many elements")]
    ShapeTooLarge(Shape),
    #[error("{}", printable(.0))]
    Malformed(String),
    #[error("{}", printable(.0))]
    Unsupported(String),
    #[error("{}", printable(.reason))]
    Unstated { setting: Setting, reason: String },
    #[error("{}", printable(.message))]
    Io { kind: io::ErrorKind, message: String },
    #[error(transparent)]
    Limit(#[from] LimitExceeded),
    #[error("the system refused {0} bytes of memory")]
    OutOfMemory(usize),
    #[error("the deadline passed")]
    Timeout,
    #[error("the call was cancelled")]
    Cancelled,
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io { kind: error.kind(), message: error.to_string() }
    }
}

#[cfg(any(feature = "json", feature = "npy", feature = "safetensors"))]
impl Error {
    /// Says which entry of a file is at fault. Limits and interrupts keep their own variants.
    pub(crate) fn in_entry(self, name: &str) -> Self {
        match self {
            Self::Limit(_) | Self::OutOfMemory(_) | Self::Timeout | Self::Cancelled => self,
            Self::Io { .. } => self,
            Self::Unsupported(reason) => Self::Unsupported(format!("entry {name:?}: {reason}")),
            other => Self::Malformed(format!("entry {name:?}: {other}")),
        }
    }
}

impl Error {
    /// Out of line, so that the accessors that may need it stay small.
    #[cold]
    pub(crate) fn no_byte_form(dtype: DType) -> Self {
        Self::NoByteForm(dtype)
    }
}
