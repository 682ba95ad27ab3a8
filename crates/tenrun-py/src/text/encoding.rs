use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use tenrun::Tensor;
use tenrun::text::{self, Text, TextModel};

use crate::bounds::Bounds;
use crate::calls::{OrRaise, detached, detached_until, invalid};
use crate::model::Loading;

#[pyclass(frozen, module = "tenrun")]
pub struct Embedder {
    pub inner: text::Embedder,
    bounds: Bounds,
}

#[pyclass(frozen, module = "tenrun")]
pub struct Classifier {
    pub inner: text::Classifier,
    bounds: Bounds,
}

#[pymethods]
impl Embedder {
    #[new]
    #[pyo3(signature = (source, *, prompt=None, prompt_name=None, max_length=None, device="cpu", precision="exact", cache=None, threads=None, memory_limit=None, timeout=None))]
    #[allow(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        py: Python<'_>,
        source: PathBuf,
        prompt: Option<String>,
        prompt_name: Option<&str>,
        max_length: Option<usize>,
        device: &str,
        precision: &str,
        cache: Option<PathBuf>,
        threads: Option<usize>,
        memory_limit: Option<usize>,
        timeout: Option<f64>,
    ) -> PyResult<Self> {
        let loading =
            Loading { device, precision, cache, threads, memory_limit, ..Loading::default() };
        let inner = detached(py, timeout, |abort| {
            let embedder = text::Embedder::open_with(source, &loading.loader(abort)?).or_raise()?;
            embedder.notices().iter().for_each(|notice| abort.warn(notice));
            max_length.into_iter().try_fold(embedder, text::Embedder::with_max_length).or_raise()
        })?;
        let bounds = Bounds { budget: inner.provenance().budget.clone(), timeout };
        Ok(Self { inner: prompted(inner, prompt, prompt_name)?, bounds })
    }

    #[getter]
    fn prompts(&self) -> BTreeMap<String, String> {
        self.inner.prompts().clone()
    }

    #[getter]
    fn max_length(&self) -> usize {
        self.inner.max_length()
    }

    #[pyo3(signature = (texts, *, prompt=None, prompt_name=None, timeout=None))]
    fn embed<'py>(
        &self,
        texts: &Bound<'py, PyAny>,
        prompt: Option<String>,
        prompt_name: Option<&str>,
        timeout: Option<f64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let embedder = prompted(self.inner.clone(), prompt, prompt_name)?;
        run(texts, &self.bounds, timeout, |texts| {
            let (mut outputs, cut) = embedder.run(texts)?;
            Ok((outputs.swap_remove(0), cut))
        })
    }
}

#[pymethods]
impl Classifier {
    #[new]
    #[pyo3(signature = (source, *, max_length=None, device="cpu", precision="exact", cache=None, threads=None, memory_limit=None, timeout=None))]
    #[allow(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        py: Python<'_>,
        source: PathBuf,
        max_length: Option<usize>,
        device: &str,
        precision: &str,
        cache: Option<PathBuf>,
        threads: Option<usize>,
        memory_limit: Option<usize>,
        timeout: Option<f64>,
    ) -> PyResult<Self> {
        let loading =
            Loading { device, precision, cache, threads, memory_limit, ..Loading::default() };
        let inner = detached(py, timeout, |abort| {
            let classifier =
                text::Classifier::open_with(source, &loading.loader(abort)?).or_raise()?;
            classifier.notices().iter().for_each(|notice| abort.warn(notice));
            max_length
                .into_iter()
                .try_fold(classifier, text::Classifier::with_max_length)
                .or_raise()
        })?;
        Ok(Self { bounds: Bounds { budget: inner.provenance().budget.clone(), timeout }, inner })
    }

    #[getter]
    fn labels(&self) -> Vec<String> {
        self.inner.labels().to_vec()
    }

    #[getter]
    fn max_length(&self) -> usize {
        self.inner.max_length()
    }

    #[pyo3(signature = (texts, *, timeout=None))]
    fn classify<'py>(
        &self,
        texts: &Bound<'py, PyAny>,
        timeout: Option<f64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        run(texts, &self.bounds, timeout, |texts| self.inner.scores(texts))
    }
}

fn prompted(
    embedder: text::Embedder,
    prompt: Option<String>,
    name: Option<&str>,
) -> PyResult<text::Embedder> {
    match (prompt, name) {
        (Some(_), Some(_)) => Err(invalid("give `prompt` or `prompt_name`, but not both")),
        (Some(prompt), None) => Ok(embedder.with_prompt(prompt)),
        (None, name) => {
            name.into_iter().try_fold(embedder, text::Embedder::with_prompt_named).or_raise()
        }
    }
}

/// An array with a row for each of an iterable's texts or pairs, or the one row of a string.
fn run<'py>(
    given: &Bound<'py, PyAny>,
    bounds: &Bounds,
    timeout: Option<f64>,
    compute: impl Fn(&[Text]) -> tenrun::Result<(Tensor, u64)> + Sync,
) -> PyResult<Bound<'py, PyAny>> {
    let mut call = bounds.begin_call(given.py(), timeout)?;
    let is_single = given.is_instance_of::<pyo3::types::PyString>();
    let texts = if is_single { vec![(given.extract()?, None)] } else { read_texts(given)? };
    let rows = detached_until(call.py, call.deadline, |abort| {
        let texts =
            Vec::from_iter(texts.iter().map(|(first, second)| Text(first, second.as_deref())));
        let (rows, cut) = compute(&texts).or_raise()?;
        if cut > 0 {
            abort.warn(&format!("cut {cut} of {} texts to the model's longest input", texts.len()));
        }
        if is_single { rows.reshape([rows.len()]).or_raise() } else { Ok(rows) }
    })?;
    call.value(rows)
}

fn read_texts(given: &Bound<'_, PyAny>) -> PyResult<Vec<(String, Option<String>)>> {
    let _pass = crate::exit::Pass::take(given.py());
    let read = |(at, item): (usize, PyResult<Bound<'_, PyAny>>)| {
        let item = item?;
        let pair = || item.extract::<[String; 2]>().map(|[first, second]| (first, Some(second)));
        let text = match item.is_instance_of::<pyo3::types::PyString>() {
            true => item.extract().map(|text| (text, None)),
            false => pair(),
        };
        text.map_err(|_| {
            invalid(format_args!("item {at} is neither a valid string nor a pair of them"))
        })
    };
    given.try_iter()?.enumerate().map(read).collect()
}
