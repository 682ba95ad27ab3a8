//! A status only says that a call failed. Why goes to a reporter, or to standard error.

use std::ffi::c_char;
use std::io::Write;
use std::ptr;

use crate::failure::{Failure, Result, c_string, catching_panics};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Status {
    Ok = 0,
    Error = 1,
    /// The delegate does not suit the runtime, and the interpreter is as it was.
    ApplicationError = 3,
    Cancelled = 8,
}

/// Takes the caller's data, and a format with its `va_list`, as `vprintf` does.
pub type Callback = unsafe extern "C" fn(*mut (), *const c_char, *mut [usize; 4]);

#[derive(Clone, Copy)]
pub struct Reporter {
    pub callback: Option<Callback>,
    pub user_data: *mut (),
}

impl Default for Reporter {
    fn default() -> Self {
        Self { callback: None, user_data: ptr::null_mut() }
    }
}

impl Reporter {
    pub fn attempt<T>(self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        catching_panics(work).map_err(|failure| self.report(&failure)).ok()
    }

    pub fn status(self, work: impl FnOnce() -> Result) -> Status {
        self.attempt(work).map_or(Status::Error, |()| Status::Ok)
    }

    fn report(self, failure: &Failure) {
        let message = failure.message.to_string_lossy();
        let Some(callback) = self.callback else {
            _ = writeln!(std::io::stderr(), "ERROR: {message}");
            return;
        };
        // Rust cannot make a `va_list`, so the message is the format, and asks for no argument.
        let (format, mut arguments) = (c_string(&message.replace('%', "%%")), [0; 4]);
        // SAFETY: every platform passes a `va_list` as one pointer, and at most copies 32 bytes from there.
        unsafe { callback(self.user_data, format.as_ptr(), &mut arguments) };
    }
}
