//! Keeps a fork from catching another thread while it fills one of the process's lazy values, for
//! which the child would then wait for ever. The pool and a model's own lock see to themselves.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyMapping, PySequence};
use tenrun::custom::Context;
use tenrun::{ErrorKind, Format, Limits, Tensor};

use crate::calls::raise;
use crate::exit::forget_other_threads;
use crate::outputs::to_python;

/// Fills the values that stand for Python objects. That gives up the GIL, so it is done on import,
/// when no other thread can be in a call.
pub fn prepare(py: Python<'_>) -> PyResult<()> {
    use ErrorKind::{Cancelled, Internal, Invalid, Io, Limit, Timeout, Unsupported};
    for kind in [Invalid, Unsupported, Io, Limit, Timeout, Cancelled, Internal] {
        raise(kind, "").add_note(py, "")?;
    }
    to_python(py, Tensor::scalar(0f32))?;
    _ = (py.get_type::<PyMapping>(), py.get_type::<PySequence>());

    let hooks = [
        ("before", wrap_pyfunction!(fill_lazy_values, py)?),
        ("after_in_child", wrap_pyfunction!(forget_other_threads, py)?),
    ];
    py.import("os")?.call_method("register_at_fork", (), Some(&hooks.into_py_dict(py)?)).map(drop)
}

/// Each of these waits for any thread that has begun it: the machine's memory, the CPU's
/// instruction sets, and ONNX's table of operators.
#[pyfunction]
fn fill_lazy_values() {
    _ = (Limits::default(), Context::serial(), tenrun::supported_operators(Format::Onnx));
}
