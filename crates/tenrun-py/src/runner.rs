use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping};
use tenrun::{Interpreter, SignatureRunner};

use crate::arrays::to_input;
use crate::bounds::Bounds;
use crate::calls::{OrRaise, detached_until, invalid};
use crate::ports::{Signature, input, read_inputs};

#[pyclass(frozen, module = "tenrun")]
pub struct Runner {
    interpreter: Arc<Mutex<Interpreter>>,
    signature: tenrun::Signature,
    bounds: Bounds,
}

fn busy<Cause>(_: Cause) -> PyErr {
    invalid("the runner is in use; give each thread its own, or share the Model")
}

fn with_runner<T>(
    interpreter: &Mutex<Interpreter>,
    key: &str,
    work: impl FnOnce(&mut SignatureRunner<&mut Interpreter>) -> tenrun::Result<T>,
) -> PyResult<T> {
    let mut interpreter = interpreter.try_lock().map_err(busy)?;
    interpreter.signature_runner(key).and_then(|mut runner| work(&mut runner)).or_raise()
}

impl Runner {
    pub fn new(
        py: Python<'_>,
        interpreter: Arc<Mutex<Interpreter>>,
        key: &str,
        bounds: Bounds,
    ) -> PyResult<Self> {
        let open = |_: &_| with_runner(&interpreter, key, |it| Ok(it.signature().clone()));
        let signature = detached_until(py, bounds.begin_call(py, None)?.deadline, open)?;
        Ok(Self { interpreter, signature, bounds })
    }

    fn with<T>(
        &self,
        work: impl FnOnce(&mut SignatureRunner<&mut Interpreter>) -> tenrun::Result<T>,
    ) -> PyResult<T> {
        with_runner(&self.interpreter, &self.signature.key, work)
    }
}

#[pymethods]
impl Runner {
    #[getter]
    fn signature(&self) -> Signature {
        Signature(self.signature.clone())
    }

    fn sibling(&self, py: Python<'_>, signature: &str) -> PyResult<Self> {
        Self::new(py, self.interpreter.clone(), signature, self.bounds.clone())
    }

    fn set_input(&self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let tensor = to_input(value, input(&self.signature, name)?)?;
        self.with(|runner| runner.set_input(name, tensor))
    }

    fn resize_input(&self, name: &str, shape: Vec<usize>) -> PyResult<()> {
        self.with(|runner| runner.resize_input(name, &shape[..]))
    }

    fn allocate_tensors(&self, py: Python<'_>) -> PyResult<()> {
        let deadline = self.bounds.begin_call(py, None)?.deadline;
        detached_until(py, deadline, |_| self.with(|runner| runner.allocate_tensors()))
    }

    fn carry(&self, output: &str, input: &str) -> PyResult<()> {
        self.with(|runner| runner.carry(output, input))
    }

    fn cut(&self, length: usize) -> PyResult<()> {
        self.with(|runner| runner.cut(length))
    }

    fn fork(&self) -> PyResult<Self> {
        let interpreter = self.interpreter.try_lock().map_err(busy)?.fork();
        let (signature, bounds) = (self.signature.clone(), self.bounds.clone());
        Ok(Self { interpreter: Arc::new(Mutex::new(interpreter)), signature, bounds })
    }

    fn reset(&self) -> PyResult<()> {
        self.with(|runner| {
            runner.reset();
            Ok(())
        })
    }

    #[pyo3(signature = (*, timeout=None))]
    fn invoke(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<()> {
        let deadline = self.bounds.begin_call(py, timeout)?.deadline;
        detached_until(py, deadline, |_| self.with(|runner| runner.invoke()))
    }

    fn input<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        let tensor = self.with(|runner| Ok(runner.input(name)?.tensor.clone()))?;
        self.bounds.begin_call(py, None)?.value(tensor)
    }

    fn output<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        let tensor = self.with(|runner| Ok(runner.output(name)?.tensor.clone()))?;
        self.bounds.begin_call(py, None)?.value(tensor)
    }

    #[pyo3(signature = (inputs, *, timeout=None))]
    fn run<'py>(
        &self,
        inputs: &Bound<'py, PyMapping>,
        timeout: Option<f64>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let mut call = self.bounds.begin_call(inputs.py(), timeout)?;
        // A runner keeps its inputs for later calls, so it needs copies of its own.
        let inputs = read_inputs(&self.signature, inputs, to_input)?;
        let outputs = detached_until(call.py, call.deadline, |_| {
            self.with(|runner| {
                inputs
                    .into_iter()
                    .try_for_each(|(name, tensor)| runner.set_input(&name, tensor))?;
                runner.invoke()?;
                Ok(Vec::from_iter(runner.outputs().map(|output| output.tensor.clone())))
            })
        })?;
        call.dictionary(self.signature.outputs.iter().map(|port| &port.name), outputs)
    }
}
