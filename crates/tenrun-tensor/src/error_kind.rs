use crate::{Error, LimitExceeded};

/// The broad cause of an error, in any layer of tenrun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, an input or a call is wrong.
    Invalid,
    /// The caller must give a setting that cannot be found out, and would be wrong to guess.
    Unstated(Setting),
    /// A valid model uses something that tenrun does not implement.
    Unsupported,
    /// Reading or writing failed.
    Io,
    /// One of the [`Limits`](crate::Limits) was reached, or memory ran out.
    Limit,
    /// The deadline passed.
    Timeout,
    /// The call was cancelled.
    Cancelled,
    /// An operator panicked. That is a bug in it, and says nothing against the input.
    Internal,
    /// The GPU that was asked for is missing, has been lost, or has failed.
    Device,
}

/// What an [`ErrorKind::Unstated`] error asks for, so that a program can name its own option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// The numbers that a model wants for its pixels: `Preprocessing::pixels`.
    PixelRange,
    /// How a picture gets the input's size: `Preprocessing::fit`.
    Fit,
}

/// An error that knows its [`ErrorKind`], so that higher layers can pass it on with `?`.
pub trait Classified: std::error::Error + Send + Sync + 'static {
    /// The broad cause.
    fn kind(&self) -> ErrorKind;
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Limit(_) | Self::OutOfMemory(_) | Self::ShapeTooLarge(_) => ErrorKind::Limit,
            Self::Unstated { setting, .. } => ErrorKind::Unstated(*setting),
            Self::Device(_) => ErrorKind::Device,
            Self::Timeout => ErrorKind::Timeout,
            Self::Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Invalid,
        }
    }
}

impl Classified for LimitExceeded {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Limit
    }
}
