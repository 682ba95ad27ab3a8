//! Why a call failed. A panic becomes such a failure, so that none reaches the caller's language.

use std::ffi::CString;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use tenrun::ErrorKind;

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// An `OrtErrorCode`. Callers may make statuses with codes of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Code(pub i32);

impl Code {
    pub const FAIL: Self = Self(1);
    pub const INVALID_ARGUMENT: Self = Self(2);
    pub const NO_SUCH_FILE: Self = Self(3);
    pub const RUNTIME_EXCEPTION: Self = Self(6);
    pub const INVALID_PROTOBUF: Self = Self(7);
    pub const NOT_IMPLEMENTED: Self = Self(9);
    pub const INVALID_GRAPH: Self = Self(10);
    pub const PROVIDER_FAILED: Self = Self(11);
    pub const LOAD_CANCELLED: Self = Self(12);

    pub fn because(self, message: impl Display) -> Failure {
        Failure { code: self, message: c_string(&message.to_string()) }
    }

    pub fn of(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Invalid => Self::INVALID_ARGUMENT,
            ErrorKind::Unsupported => Self::NOT_IMPLEMENTED,
            ErrorKind::Io => Self::NO_SUCH_FILE,
            ErrorKind::Internal => Self::RUNTIME_EXCEPTION,
            ErrorKind::Device => Self::PROVIDER_FAILED,
            _ => Self::FAIL,
        }
    }
}

/// It is an `OrtStatus` too.
#[derive(Debug)]
pub struct Failure {
    pub code: Code,
    pub message: CString,
}

pub fn invalid(message: impl Display) -> Failure {
    Code::INVALID_ARGUMENT.because(message)
}

pub fn unsupported(what: impl Display) -> Failure {
    Code::NOT_IMPLEMENTED.because(format_args!("tenrun does not support {what}"))
}

/// Returns an invalid argument unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::failure::invalid(format_args!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// C would take a zero byte for the end, so each becomes U+FFFD.
pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

pub fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(payload.downcast_ref().copied()).unwrap_or_default();
        Err(Code::RUNTIME_EXCEPTION.because(format_args!("a bug in tenrun: {message}")))
    })
}

impl From<tenrun::Error> for Failure {
    fn from(error: tenrun::Error) -> Self {
        Code::of(error.kind()).because(error)
    }
}

impl From<tenrun::custom::Error> for Failure {
    fn from(error: tenrun::custom::Error) -> Self {
        tenrun::Error::from(error).into()
    }
}

impl From<tenrun::tensor::Error> for Failure {
    fn from(error: tenrun::tensor::Error) -> Self {
        tenrun::Error::from(error).into()
    }
}

impl From<tenrun::io::Error> for Failure {
    fn from(error: tenrun::io::Error) -> Self {
        tenrun::custom::Error::from(error).into()
    }
}
