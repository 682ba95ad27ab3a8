use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyMapping};
use tenrun::io::{MemorySource, ModelFile};
use tenrun::{DType, Limits, Loader, RunOptions};

use crate::arrays::to_input;
use crate::borrowing::Input;
use crate::bounds::Bounds;
use crate::calls::{Abort, OrRaise, detached, detached_until};
use crate::cancel::{CancelToken, unless_cancelled};
use crate::device::DeviceTensor;
use crate::downloads;
use crate::exit::Pass;
use crate::ports::{Signature, read_inputs};
use crate::runner::Runner;

#[pyclass(frozen, module = "tenrun")]
pub struct Model {
    pub model: tenrun::Model,
    bounds: Bounds,
}

#[derive(FromPyObject)]
pub enum Source {
    Bytes(PyBackedBytes),
    Path(PathBuf),
}

impl Source {
    pub fn open(&self, abort: &Abort) -> PyResult<ModelFile> {
        let file = match self {
            Self::Path(path) => ModelFile::open_with(path, &downloads::shown(abort)),
            Self::Bytes(bytes) => ModelFile::from_bytes(bytes.to_vec()),
        };
        file.map_err(tenrun::custom::Error::from).or_raise()
    }

    /// The model, with `files` in place of those beside it.
    fn open_with(
        &self,
        files: &BTreeMap<String, PyBackedBytes>,
        abort: &Abort,
    ) -> PyResult<ModelFile> {
        let add = |all: MemorySource, (name, bytes): (&String, &PyBackedBytes)| {
            all.with(name, bytes.to_vec())
        };
        let (file, beside) = (self.open(abort)?, files.iter().fold(MemorySource::new(), add));
        let file = ModelFile::new(file.name(), file.blob().clone(), beside, None);
        file.map_err(tenrun::custom::Error::from).or_raise()
    }
}

/// The keywords that say how any model is loaded.
#[derive(Default)]
pub struct Loading<'a> {
    pub device: &'a str,
    pub precision: &'a str,
    pub cache: Option<PathBuf>,
    pub threads: Option<usize>,
    pub memory_limit: Option<usize>,
    pub entry: Option<String>,
    pub fetch: Option<Vec<String>>,
}

impl Loading<'_> {
    pub fn loader(self, abort: &Abort) -> PyResult<Loader> {
        let (mut limits, mut opening) = (Limits::default(), downloads::shown(abort));
        (limits.memory, opening.entry) = (self.memory_limit.unwrap_or(limits.memory), self.entry);
        let loader = Loader::new()
            .limits(limits)
            .open_options(opening)
            .precision(self.precision.parse().or_raise()?)
            .device(self.device.parse().or_raise()?);
        let loader = self.cache.into_iter().fold(loader, Loader::cache);
        let loader = self.threads.into_iter().fold(loader, Loader::threads);
        Ok(self.fetch.into_iter().fold(loader, Loader::fetch))
    }
}

impl Model {
    fn chosen(&self, key: Option<&str>) -> PyResult<&tenrun::Signature> {
        key.map_or_else(|| self.model.default_signature(), |key| self.model.signature(key))
            .or_raise()
    }
}

#[pymethods]
impl Model {
    #[new]
    #[pyo3(signature = (source, *, device="cpu", precision="exact", cache=None, threads=None, optimize=true, fetch=None, entry=None, files=None, memory_limit=None, timeout=None, cancel=None))]
    #[allow(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        py: Python<'_>,
        source: Source,
        device: &str,
        precision: &str,
        cache: Option<PathBuf>,
        threads: Option<usize>,
        optimize: bool,
        fetch: Option<Vec<String>>,
        entry: Option<String>,
        files: Option<BTreeMap<String, PyBackedBytes>>,
        memory_limit: Option<usize>,
        timeout: Option<f64>,
        cancel: Option<&CancelToken>,
    ) -> PyResult<Self> {
        let loading = Loading { device, precision, cache, threads, memory_limit, entry, fetch };
        let model = detached(py, timeout, |abort| {
            let loader = loading.loader(abort)?.optimize(optimize);
            unless_cancelled(cancel, || match (&source, &files) {
                (_, Some(files)) => loader.load(&source.open_with(files, abort)?).or_raise(),
                (Source::Path(path), _) => loader.open(path).or_raise(),
                (Source::Bytes(bytes), _) => loader.load_bytes(bytes.to_vec()).or_raise(),
            })
        })?;
        Ok(Self { bounds: Bounds { budget: model.budget().clone(), timeout }, model })
    }

    #[getter]
    fn format(&self) -> String {
        self.model.format().to_string()
    }

    #[getter]
    fn adapter(&self) -> Option<&str> {
        self.model.adapter()
    }

    #[getter]
    fn metadata(&self) -> BTreeMap<String, String> {
        self.model.metadata().properties.clone()
    }

    #[getter]
    fn custom_metadata(&self) -> BTreeMap<String, String> {
        self.model.metadata().custom.clone()
    }

    #[getter]
    fn labels(&self) -> Vec<String> {
        self.model.metadata().labels.clone()
    }

    #[getter]
    fn signatures(&self) -> Vec<Signature> {
        self.model.signatures().cloned().map(Signature).collect()
    }

    #[pyo3(signature = (key=None))]
    fn signature(&self, key: Option<&str>) -> PyResult<Signature> {
        self.chosen(key).cloned().map(Signature)
    }

    #[pyo3(signature = (inputs, *, signature=None, outputs=None, keep_on_device=Vec::new(), timeout=None, cancel=None))]
    fn run<'py>(
        &self,
        inputs: &Bound<'py, PyMapping>,
        signature: Option<&str>,
        outputs: Option<Vec<String>>,
        keep_on_device: Vec<String>,
        timeout: Option<f64>,
        cancel: Option<&CancelToken>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, signature) = (inputs.py(), self.chosen(signature)?);
        let mut call = self.bounds.begin_call(py, timeout)?;
        let inputs = read_inputs(signature, inputs, Input::new)?;
        let views = inputs.iter().map(|(name, input)| Ok((name, input.view()?)));
        let views = views.collect::<PyResult<Vec<_>>>()?;
        let options = RunOptions::new().signature(&signature.key).keep_on_device(&keep_on_device);
        let options = outputs.iter().fold(options, |options, names| options.outputs(names));
        let run = || self.model.run_with(views, &options);
        let results =
            detached_until(py, call.deadline, |_| unless_cancelled(cancel, run).or_raise());
        // Releasing an array may run Python code.
        let pass = Pass::take(py);
        drop(inputs);
        drop(pass);
        let tensors = results?.into_vec();
        let spare = tensors.iter().find(|it| it.dtype() == DType::Variant).cloned();
        let names = match &outputs {
            Some(names) => Vec::from_iter(names),
            None => signature.outputs.iter().map(|port| &port.name).collect(),
        };
        let dictionary = call.dictionary_with(names, tensors, |name, tensor| {
            keep_on_device.contains(name).then(|| DeviceTensor::new(tensor.clone(), &self.bounds))
        });
        spare.into_iter().for_each(|maps| self.model.reuse_maps(maps));
        dictionary
    }

    #[pyo3(signature = (inputs, *, signature=None))]
    fn upload(
        &self,
        inputs: &Bound<'_, PyMapping>,
        signature: Option<&str>,
    ) -> PyResult<BTreeMap<String, DeviceTensor>> {
        let (py, tensors) = (inputs.py(), read_inputs(self.chosen(signature)?, inputs, to_input)?);
        let upload = |(name, tensor)| {
            Ok((name, DeviceTensor::new(self.model.upload(&tensor).or_raise()?, &self.bounds)))
        };
        detached(py, self.bounds.timeout, |_| tensors.into_iter().map(upload).collect())
    }

    #[pyo3(signature = (shapes, *, signature=None))]
    fn why_rows_mix(
        &self,
        py: Python<'_>,
        shapes: BTreeMap<String, Vec<usize>>,
        signature: Option<&str>,
    ) -> PyResult<Option<String>> {
        let key = &self.chosen(signature)?.key;
        py.detach(|| self.model.why_rows_mix(key, shapes)).or_raise()
    }

    #[pyo3(signature = (signature=None))]
    fn runner(&self, py: Python<'_>, signature: Option<&str>) -> PyResult<Runner> {
        let interpreter = Arc::new(Mutex::new(self.model.interpreter()));
        Runner::new(py, interpreter, &self.chosen(signature)?.key, self.bounds.clone())
    }
}
