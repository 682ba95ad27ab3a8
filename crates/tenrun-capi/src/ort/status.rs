//! `OrtStatus`. A null one means success.

use std::ffi::c_char;

use crate::array::Text;
use crate::failure::{Code, Failure};

pub fn CreateStatus(code: Code, message: Text) -> Box<Failure> {
    Box::new(Failure { code, message: message.c_str().unwrap_or_default().into() })
}

pub fn GetErrorCode(status: &Failure) -> Code {
    status.code
}

pub fn GetErrorMessage(status: Option<&Failure>) -> *const c_char {
    status.map_or(c"", |it| &it.message).as_ptr()
}
