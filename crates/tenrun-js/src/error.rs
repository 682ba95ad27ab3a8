//! Errors as JavaScript gets them: a pair of a kind and a message.

use js_sys::Array;
use tenrun::ErrorKind;
use wasm_bindgen::prelude::*;

pub type Result<T> = std::result::Result<T, Error>;

pub struct Error(tenrun::Error);

impl<Cause: Into<tenrun::Error>> From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self(cause.into())
    }
}

impl From<Error> for JsValue {
    fn from(Error(error): Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Invalid => "invalid",
            ErrorKind::Unstated(_) => "unstated",
            ErrorKind::Unsupported => "unsupported",
            ErrorKind::Io => "io",
            ErrorKind::Limit => "limit",
            ErrorKind::Timeout => "timeout",
            ErrorKind::Cancelled => "cancelled",
            ErrorKind::Device => "device",
            _ => "internal",
        };
        Array::of2(&kind.into(), &error.to_string().into()).into()
    }
}

/// WebAssembly cannot unwind, so a panic leaves by an exception, and the instance is given up.
pub fn throw_panics() {
    std::panic::set_hook(Box::new(|panic| wasm_bindgen::throw_str(&panic.to_string())));
}
