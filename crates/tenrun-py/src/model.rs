use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyMapping};
use tenrun::io::OpenOptions;
use tenrun::{Limits, Loader};

use crate::arrays::to_dictionary;
use crate::calls::{OrRaise, detached};
use crate::ports::{Signature, read_inputs};
use crate::runner::Runner;

#[pyclass(frozen, module = "tenrun")]
pub struct Model(pub tenrun::Model);

#[derive(FromPyObject)]
enum Source {
    Bytes(PyBackedBytes),
    Path(PathBuf),
}

pub fn loader(
    memory_limit: Option<usize>,
    entry: Option<String>,
    fetch: Option<Vec<String>>,
) -> Loader {
    let (mut limits, mut opening) = (Limits::default(), OpenOptions::default());
    (limits.memory, opening.entry) = (memory_limit.unwrap_or(limits.memory), entry);
    let loader = Loader::new().limits(limits).open_options(opening);
    fetch.into_iter().fold(loader, Loader::fetch)
}

impl Model {
    fn chosen(&self, key: Option<&str>) -> PyResult<&tenrun::Signature> {
        key.map_or_else(|| self.0.default_signature(), |key| self.0.signature(key)).or_raise()
    }
}

#[pymethods]
impl Model {
    #[new]
    #[pyo3(signature = (source, *, threads=None, optimize=true, fetch=None, entry=None, memory_limit=None, timeout=None))]
    #[allow(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        py: Python<'_>,
        source: Source,
        threads: Option<usize>,
        optimize: bool,
        fetch: Option<Vec<String>>,
        entry: Option<String>,
        memory_limit: Option<usize>,
        timeout: Option<f64>,
    ) -> PyResult<Self> {
        let loader = loader(memory_limit, entry, fetch).optimize(optimize);
        let loader = threads.into_iter().fold(loader, Loader::threads);
        detached(py, timeout, |_| match source {
            Source::Path(path) => loader.open(path).map(Self).or_raise(),
            Source::Bytes(bytes) => loader.load_bytes(bytes.to_vec()).map(Self).or_raise(),
        })
    }

    #[getter]
    fn format(&self) -> String {
        self.0.format().to_string()
    }

    #[getter]
    fn metadata(&self) -> BTreeMap<String, String> {
        self.0.metadata().properties.clone()
    }

    #[getter]
    fn labels(&self) -> Vec<String> {
        self.0.metadata().labels.clone()
    }

    #[getter]
    fn signatures(&self) -> Vec<Signature> {
        self.0.signatures().cloned().map(Signature).collect()
    }

    #[pyo3(signature = (key=None))]
    fn signature(&self, key: Option<&str>) -> PyResult<Signature> {
        self.chosen(key).cloned().map(Signature)
    }

    #[pyo3(signature = (inputs, *, signature=None, timeout=None))]
    fn run<'py>(
        &self,
        inputs: &Bound<'py, PyMapping>,
        signature: Option<&str>,
        timeout: Option<f64>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, signature) = (inputs.py(), self.chosen(signature)?);
        let inputs = read_inputs(signature, inputs)?;
        let outputs =
            detached(py, timeout, |_| self.0.run_signature(&signature.key, inputs).or_raise())?;
        to_dictionary(py, signature.outputs.iter().map(|port| &*port.name).zip(outputs.into_vec()))
    }

    #[pyo3(signature = (shapes, *, signature=None))]
    fn why_rows_mix(
        &self,
        py: Python<'_>,
        shapes: BTreeMap<String, Vec<usize>>,
        signature: Option<&str>,
    ) -> PyResult<Option<String>> {
        let key = &self.chosen(signature)?.key;
        py.detach(|| self.0.why_rows_mix(key, shapes)).or_raise()
    }

    #[pyo3(signature = (signature=None))]
    fn runner(&self, signature: Option<&str>) -> PyResult<Runner> {
        Runner::new(Arc::new(Mutex::new(self.0.interpreter())), &self.chosen(signature)?.key)
    }
}
