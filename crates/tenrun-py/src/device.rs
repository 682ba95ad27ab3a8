//! The GPUs, and tensors that stay on one between calls.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tenrun::Tensor;

use crate::arrays::Object;
use crate::bounds::Bounds;
use crate::calls::{OrRaise, detached_until};

#[pyfunction]
pub fn devices(py: Python<'_>) -> Vec<(String, String)> {
    let adapters = py.detach(tenrun::adapters).into_iter().enumerate();
    let gpus = adapters.map(|(at, adapter)| (format!("gpu:{at}"), adapter.name));
    [("cpu".into(), "CPU".into())].into_iter().chain(gpus).collect()
}

#[pyclass(frozen, module = "tenrun")]
pub struct DeviceTensor {
    tensor: Tensor,
    bounds: Bounds,
}

impl DeviceTensor {
    pub fn new(tensor: Tensor, bounds: &Bounds) -> Self {
        Self { tensor, bounds: bounds.clone() }
    }

    /// The tensor, if `value` is one of these.
    pub fn within(value: &Object<'_>) -> Option<Tensor> {
        Some(value.cast::<Self>().ok()?.get().tensor.clone())
    }
}

#[pymethods]
impl DeviceTensor {
    #[getter]
    fn dtype(&self) -> String {
        self.tensor.dtype().to_string()
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.tensor.shape().iter())
    }

    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let mut call = self.bounds.begin_call(py, None)?;
        if self.tensor.is_on_device() {
            detached_until(py, call.deadline, |_| self.tensor.as_bytes().map(drop).or_raise())?;
        }
        call.value(self.tensor.clone())
    }
}
