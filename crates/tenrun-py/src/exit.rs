//! Keeps daemon threads out of Python code, NumPy's included, that this module calls at exit.
//!
//! Before 3.14, an exiting interpreter ends a thread that asks for the GIL by unwinding its stack.
//! Rust frames on that stack would then release objects without the GIL, and crash. So calls into
//! Python pass a gate, which the exit closes once those inside have left.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// An input's own conversion to an array may block for ever, which must not keep a program alive.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
static PASSES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// How many of the passes this thread holds.
    static OWN_PASSES: Cell<usize> = const { Cell::new(0) };
}

/// The right to call into Python. It stays on its thread.
pub struct Pass(PhantomData<*const ()>);

impl Pass {
    /// A thread that has a pass always gets another, so that it can finish.
    pub fn try_take() -> Option<Self> {
        PASSES.fetch_add(1, SeqCst);
        let had_one = OWN_PASSES.replace(OWN_PASSES.get() + 1) > 0;
        Some(Self(PhantomData)).filter(|_| had_one || !IS_CLOSED.load(SeqCst))
    }

    /// Never returns to a daemon thread once the program is ending, as Python 3.14 does not.
    pub fn take(py: Python<'_>) -> Self {
        loop {
            match Self::try_take() {
                Some(pass) => return pass,
                None => py.detach(thread::park),
            }
        }
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        OWN_PASSES.set(OWN_PASSES.get() - 1);
        PASSES.fetch_sub(1, SeqCst);
    }
}

/// An exit handler that closes the gate when it is released. That comes after all handlers have
/// run, some of which may be waiting for a daemon thread's results.
#[pyclass(module = "tenrun._native")]
struct Closer {
    is_exiting: bool,
}

#[pymethods]
impl Closer {
    fn __call__(&mut self) {
        self.is_exiting = true;
    }
}

impl Drop for Closer {
    fn drop(&mut self) {
        if !self.is_exiting {
            return;
        }
        // The exiting thread keeps a pass, for destructors that still run a model.
        std::mem::forget(Pass::try_take());
        IS_CLOSED.store(true, SeqCst);
        let (own, start) = (OWN_PASSES.get(), Instant::now());
        Python::try_attach(|py| {
            while PASSES.load(SeqCst) > own && start.elapsed() < LONGEST_WAIT {
                py.detach(|| thread::sleep(Duration::from_millis(1)));
            }
        });
    }
}

pub fn prepare(py: Python<'_>) -> PyResult<()> {
    py.import("atexit")?.call_method1("register", (Closer { is_exiting: false },)).map(drop)
}

/// A forked child has only the thread that forked.
#[cfg(unix)]
#[pyfunction]
pub fn forget_other_threads() {
    PASSES.store(OWN_PASSES.get(), SeqCst);
}
