use tenrun_tensor::{DType, ErrorKind, Shape};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be loaded or run. The model and its runners still work afterwards.
///
/// The message is complete. [`source`](std::error::Error::source) gives the cause as a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error("no signature named {key:?}; the model has {available:?}")]
    UnknownSignature { key: String, available: Vec<String> },
    #[error("the model has no default signature; choose one of {available:?}")]
    NoDefaultSignature { available: Vec<String> },
    #[error("no input named {name:?}; {expected}")]
    UnknownInput { name: String, expected: String },
    #[error("no output named {name:?}; {expected}")]
    UnknownOutput { name: String, expected: String },
    #[error("input {name:?} is missing; {expected}")]
    MissingInput { name: String, expected: String },
    #[error("input {name:?} takes {expected}, but was given {provided}; convert it first")]
    InputType { name: String, expected: DType, provided: DType },
    #[error("input {name:?} cannot have shape {provided}; the model takes {declared}")]
    InputShape { name: String, provided: Shape, declared: String },
    #[error("output {name:?} is {expected}, but its buffer holds {provided}")]
    OutputType { name: String, expected: DType, provided: DType },
    #[error("output {name:?} has shape {shape}, but its buffer holds {provided} elements")]
    OutputSize { name: String, shape: Shape, provided: usize },
    #[error("cannot resize input {name:?}: {cause}")]
    Resize {
        name: String,
        #[source]
        cause: Box<Error>,
    },
    #[error("input {name:?} holds {required} bytes, but {provided} were provided; resize it first")]
    ByteCount { name: String, provided: usize, required: usize },
    #[error(
        "the model does not show which axes of the carried input {input} start empty; set it first"
    )]
    UnknownStart { input: String },
    /// A fault in the file or in a node, a limit, a timeout or a cancellation.
    #[error(transparent)]
    Model(#[from] tenrun_graph::Error),
}

impl Error {
    /// The broad cause, which tells bad input from a limit, a timeout and a cancellation.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Model(error) => error.kind(),
            Self::Resize { cause, .. } => cause.kind(),
            _ => ErrorKind::Invalid,
        }
    }
}

impl From<tenrun_tensor::Error> for Error {
    fn from(error: tenrun_tensor::Error) -> Self {
        Self::Model(error.into())
    }
}
