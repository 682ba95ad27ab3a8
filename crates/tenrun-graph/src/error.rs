use std::error::Error as StdError;
use std::fmt::{self, Display};
use std::sync::Arc;

use tenrun_tensor::{Classified, ErrorKind, printable};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a graph could not be built or run: a kind, and a message that leads from place to cause.
///
/// If it began as an error of a file or a tensor, [`source`](StdError::source) gives that. Errors are
/// equal if their kinds and messages are.
#[derive(Clone)]
pub struct Error(Box<Parts>);

#[derive(Clone)]
struct Parts {
    kind: ErrorKind,
    message: String,
    cause: Option<Arc<dyn StdError + Send + Sync>>,
}

impl Error {
    /// An error of `kind`. The macros [`invalid!`](crate::invalid) and
    /// [`unsupported!`](crate::unsupported) are shorter.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Parts { kind, message: printable(&message.to_string()), cause: None }))
    }

    /// Keeps `cause` for [`source`](StdError::source). The message should quote it already.
    #[cold]
    pub fn caused_by(mut self, cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        self.0.cause = Some(cause.into().into());
        self
    }

    /// The refusal of a model, which lists every operator that has no rule.
    pub fn unsupported_operators(operators: &[String]) -> Self {
        crate::unsupported!(
            "the model uses operators that tenrun does not have: {}; export it without them, or \
             add them as custom operators",
            operators.join(", ")
        )
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Says where the error happened.
    pub fn at(mut self, place: impl Display) -> Self {
        self.0.message = printable(&format!("{place}: {self}"));
        self
    }

    /// Says in which node the error happened.
    pub fn in_node(self, name: &str, operator: &str) -> Self {
        self.at(format_args!("node {name:?} ({})", operator.escape_debug()))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Parts { kind, message, .. } = &*self.0;
        f.debug_struct("Error").field("kind", kind).field("message", message).finish()
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind() && self.0.message == other.0.message
    }
}

impl Eq for Error {}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        // A cause that only wraps another would make a report say the same thing a third time.
        let cause = self.0.cause.as_deref()?;
        Some(cause.source().unwrap_or(cause))
    }
}

impl<E: Classified> From<E> for Error {
    #[cold]
    fn from(error: E) -> Self {
        Self::new(error.kind(), &error).caused_by(error)
    }
}

/// An [`Error`] for a wrong model or input, formatted like `format!`.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)*) => {
        $crate::Error::new($crate::ErrorKind::Invalid, format_args!($($message)*))
    };
}

/// An [`Error`] for something valid that is not implemented, formatted like `format!`.
#[macro_export]
macro_rules! unsupported {
    ($($message:tt)*) => {
        $crate::Error::new($crate::ErrorKind::Unsupported, format_args!($($message)*))
    };
}

/// Returns an [`invalid!`] error unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::invalid!($($message)*));
        }
    };
}
