//! Runs work without the GIL, in a way that Ctrl-C can stop, and raises its errors.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tenrun::{CancelToken, ErrorKind, Interrupt, Setting};

use crate::exit::Pass;

/// Looking for a signal takes the GIL, which other threads may be slow to give up.
const SIGNAL_INTERVAL_MS: u64 = 100;

mod errors {
    pyo3::import_exception!(tenrun.errors, InvalidError);
    pyo3::import_exception!(tenrun.errors, UnsupportedError);
    pyo3::import_exception!(tenrun.errors, FileError);
    pyo3::import_exception!(tenrun.errors, LimitError);
    pyo3::import_exception!(tenrun.errors, DeadlineError);
    pyo3::import_exception!(tenrun.errors, InternalError);
    pyo3::import_exception!(tenrun.errors, CancelledError);
    pyo3::import_exception!(tenrun.errors, DeviceError);
}

pub fn raise(kind: ErrorKind, message: impl Display) -> PyErr {
    let raise = match kind {
        ErrorKind::Unsupported => errors::UnsupportedError::new_err,
        ErrorKind::Io => errors::FileError::new_err,
        ErrorKind::Limit => errors::LimitError::new_err,
        ErrorKind::Timeout => errors::DeadlineError::new_err,
        ErrorKind::Cancelled => errors::CancelledError::new_err,
        ErrorKind::Device => errors::DeviceError::new_err,
        ErrorKind::Internal => errors::InternalError::new_err,
        _ => errors::InvalidError::new_err,
    };
    let advice = match kind {
        ErrorKind::Unstated(Setting::PixelRange) => {
            r#"; give pixels="0..255", "0..1", "-1..1" or "imagenet""#
        }
        ErrorKind::Unstated(Setting::Fit) => "; give fit= or resize=",
        _ => "",
    };
    raise(format!("{message}{advice}"))
}

pub fn invalid(message: impl Display) -> PyErr {
    raise(ErrorKind::Invalid, message)
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Into<tenrun::Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(Into::into).map_err(|error| raise(error.kind(), error))
    }
}

/// Ends the work in progress with a Python exception.
#[derive(Clone, Default)]
pub struct Abort {
    token: CancelToken,
    cause: Arc<OnceLock<PyErr>>,
}

impl Abort {
    pub fn on_error(&self, call: impl FnOnce(Python<'_>) -> PyResult<()>) {
        // A daemon thread may outlive the interpreter.
        let Some(_pass) = Pass::try_take() else { return };
        Python::try_attach(|py| {
            if let Err(cause) = call(py) {
                _ = self.cause.set(cause);
                self.token.cancel();
            }
        });
    }

    /// The exception that ended the work, or else its `outcome`.
    pub fn or<T>(&self, py: Python<'_>, outcome: PyResult<T>) -> PyResult<T> {
        self.cause.get().map_or(outcome, |cause| Err(cause.clone_ref(py)))
    }

    /// Tells the user through the logger `tenrun`.
    pub fn warn(&self, message: &str) {
        self.on_error(|py| {
            let logger = py.import("logging")?.call_method1("getLogger", ("tenrun",))?;
            logger.call_method1("warning", ("%s", message)).map(drop)
        });
    }
}

/// When a timeout that starts now ends, if it ever does.
pub fn deadline_after(timeout: Option<f64>) -> PyResult<Option<Instant>> {
    if timeout.is_some_and(|seconds| seconds.is_nan() || seconds < 0.0) {
        return Err(PyValueError::new_err("a timeout is a number of seconds"));
    }
    Ok(timeout.and_then(|it| Instant::now().checked_add(Duration::try_from_secs_f64(it).ok()?)))
}

pub fn detached<T: Send>(
    py: Python<'_>,
    timeout: Option<f64>,
    work: impl FnOnce(&Abort) -> PyResult<T> + Send,
) -> PyResult<T> {
    detached_until(py, deadline_after(timeout)?, work)
}

/// `work` must borrow any Python object. Dropping one without the GIL takes a lock of PyO3's, which
/// a fork could catch held.
pub fn detached_until<T: Send>(
    py: Python<'_>,
    deadline: Option<Instant>,
    work: impl FnOnce(&Abort) -> PyResult<T> + Send,
) -> PyResult<T> {
    let (abort, start, looks) = (Abort::default(), Instant::now(), AtomicU64::new(0));
    let (watcher, caller) = (abort.clone(), thread::current().id());
    let mut interrupt = Interrupt::on(abort.token.clone()).polling(move || {
        let due = start.elapsed().as_millis() as u64 / SIGNAL_INTERVAL_MS;
        // The pool's threads poll too, but Python gives them no signals.
        if due > looks.load(Relaxed) && thread::current().id() == caller {
            looks.store(due, Relaxed);
            watcher.on_error(|py| py.check_signals());
        }
    });
    interrupt.deadline = deadline;
    let outcome = py.detach(|| interrupt.scope(|| work(&abort)));
    abort.or(py, outcome)
}
