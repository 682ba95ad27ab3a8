use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use tenrun::Tensor;
use tenrun::text::{self, Ending, GenerateOptions, Message, Prompt};

use crate::calls::{Abort, OrRaise, deadline_after, detached, detached_until, invalid};
use crate::model::Loading;
use crate::outputs::to_python;
use crate::score::Names;

/// The generator as the last reply left it. Each reply works on a fork, so threads can share it.
/// It is only locked under the GIL, so that `os.fork` never finds it locked.
#[derive(Clone)]
struct Latest(Arc<Mutex<text::Generator>>);

impl Latest {
    fn with<T>(&self, work: impl FnOnce(&mut text::Generator) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[pyclass(frozen, subclass, module = "tenrun._native")]
pub struct Generator {
    latest: Latest,
    timeout: Option<f64>,
}

#[derive(FromPyObject)]
enum GivenPrompt {
    Text(String),
    Chat(Vec<HashMap<String, String>>),
    Tokens(Vec<u32>),
}

impl GivenPrompt {
    fn into_prompt(self, is_raw: bool) -> PyResult<Prompt> {
        let message = |mut fields: HashMap<String, String>| match (
            fields.remove("role"),
            fields.remove("content"),
        ) {
            (Some(role), Some(content)) if fields.is_empty() => Ok(Message::new(role, content)),
            _ => Err(invalid(r#"a message has "role" and "content", and nothing else"#)),
        };
        Ok(match self {
            Self::Text(text) if is_raw => Prompt::Text(text),
            Self::Text(text) => text.into(),
            Self::Chat(_) if is_raw => return Err(invalid("`raw` takes a string, and no chat")),
            Self::Chat(messages) => {
                Prompt::Chat(messages.into_iter().map(message).collect::<PyResult<_>>()?)
            }
            Self::Tokens(tokens) => Prompt::Tokens(tokens),
        })
    }
}

#[pymethods]
impl Generator {
    #[new]
    #[pyo3(signature = (source, *, device="cpu", precision="exact", cache=None, threads=None, memory_limit=None, timeout=None))]
    #[allow(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        py: Python<'_>,
        source: PathBuf,
        device: &str,
        precision: &str,
        cache: Option<PathBuf>,
        threads: Option<usize>,
        memory_limit: Option<usize>,
        timeout: Option<f64>,
    ) -> PyResult<Self> {
        let loading =
            Loading { device, precision, cache, threads, memory_limit, ..Loading::default() };
        let generator = detached(py, timeout, |abort| {
            let generator =
                text::Generator::open_with(source, &loading.loader(abort)?).or_raise()?;
            generator.notices().iter().for_each(|notice| abort.warn(notice));
            Ok(generator)
        })?;
        Ok(Self { latest: Latest(Arc::new(generator.into())), timeout })
    }

    #[getter]
    fn has_chat_template(&self) -> bool {
        self.latest.with(|it| it.has_chat_template())
    }

    #[getter]
    fn context_length(&self) -> Option<usize> {
        self.latest.with(|it| it.context_length())
    }

    fn token(&self, token: &str) -> Option<u32> {
        self.latest.with(|it| it.token(token))
    }

    fn tokenize(&self, text: &str) -> PyResult<Vec<u32>> {
        self.latest.with(|it| it.tokenize(text)).or_raise()
    }

    #[pyo3(signature = (
        prompt, *, raw=false, features=None, max_tokens=None, temperature=None, top_k=None, top_p=None,
        repetition_penalty=None, seed=None, stop=None, filter=None, timeout=None,
    ))]
    #[allow(clippy::too_many_arguments, reason = "they are keywords")]
    fn stream(
        &self,
        py: Python<'_>,
        prompt: GivenPrompt,
        raw: bool,
        features: Option<Bound<'_, PyAny>>,
        max_tokens: Option<usize>,
        temperature: Option<f32>,
        top_k: Option<usize>,
        top_p: Option<f32>,
        repetition_penalty: Option<f32>,
        seed: Option<u64>,
        stop: Option<Names>,
        filter: Option<Py<PyAny>>,
        timeout: Option<f64>,
    ) -> PyResult<Reply> {
        let mut options = GenerateOptions::default();
        (options.max_tokens, options.temperature, options.seed) = (max_tokens, temperature, seed);
        (options.top_k, options.top_p, options.repetition_penalty) =
            (top_k, top_p, repetition_penalty);
        options.stop = stop.map(Names::into_vec).unwrap_or_default();
        let prompt = match (prompt.into_prompt(raw)?, features) {
            (prompt, None) => prompt,
            (Prompt::Tokens(tokens), Some(input)) => {
                Prompt::Features { input: to_floats(&input)?, tokens }
            }
            (Prompt::Chat(none), Some(input)) if none.is_empty() => {
                Prompt::Features { input: to_floats(&input)?, tokens: Vec::new() }
            }
            _ => {
                return Err(invalid(
                    "with `features`, the prompt is the list of tokens to start with",
                ));
            }
        };
        let (deadline, fork) =
            (deadline_after(timeout.or(self.timeout))?, self.latest.with(|it| it.fork()));
        let reply =
            detached_until(py, deadline, |_| text::Reply::new(fork, prompt, &options).or_raise())?;
        let failure = Abort::default();
        let reply = filter
            .into_iter()
            .fold(reply, |reply, it| reply.with_filter(Callback(it, failure.clone())));
        Ok(Reply { inner: reply.into(), latest: self.latest.clone(), deadline, failure })
    }
}

fn to_floats(value: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    let fact = tenrun::custom::Fact::ranked(tenrun::DType::F32, None);
    crate::arrays::to_input(value, &tenrun::Port::new("features", &fact))
}

/// A filter in Python, and where its exception goes.
struct Callback(Py<PyAny>, Abort);

impl text::Filter for Callback {
    fn apply(&mut self, prompt: &[u32], reply: &[u32], scores: &mut [f32]) {
        let given = Tensor::from(&*scores);
        // This ends the reply, unless the call succeeds.
        scores.fill(f32::NAN);
        self.1.on_error(|py| {
            let array = to_python(py, given)?;
            self.0.call1(py, (prompt, reply, &array))?;
            PyBuffer::get(&array)?.copy_to_slice(py, scores)
        });
    }
}

#[pyclass(frozen, module = "tenrun")]
pub struct Reply {
    inner: Mutex<text::Reply<text::Generator>>,
    latest: Latest,
    deadline: Option<Instant>,
    failure: Abort,
}

impl Reply {
    fn with<T>(&self, work: impl FnOnce(&mut text::Reply<text::Generator>) -> T) -> PyResult<T> {
        Ok(work(&mut *self.inner.try_lock().map_err(|_| invalid("the reply is being read"))?))
    }

    fn read<T: Send>(
        &self,
        py: Python<'_>,
        read: impl FnOnce(&mut text::Reply<text::Generator>) -> tenrun::Result<T> + Send,
    ) -> PyResult<T> {
        let outcome = detached_until(py, self.deadline, |_| self.with(read)?.or_raise());
        self.with(|reply| reply.ending().map(|_| self.keep_cache(reply)))?;
        self.failure.or(py, outcome)
    }

    fn keep_cache(&self, reply: &text::Reply<text::Generator>) {
        self.latest.with(|latest| *latest = reply.generator().fork());
    }
}

/// A reply that was not read to its end leaves its cache too.
impl Drop for Reply {
    fn drop(&mut self) {
        _ = self.with(|reply| reply.ending().is_none().then(|| self.keep_cache(reply)));
    }
}

#[pymethods]
impl Reply {
    fn __iter__(own: Bound<'_, Self>) -> Bound<'_, Self> {
        own
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.read(py, |reply| reply.next().transpose())
    }

    fn text(&self, py: Python<'_>) -> PyResult<String> {
        self.read(py, text::Reply::text)
    }

    #[getter]
    fn tokens(&self) -> PyResult<Vec<u32>> {
        self.with(|reply| reply.tokens().to_vec())
    }

    #[getter]
    fn prompt_tokens(&self) -> PyResult<Vec<u32>> {
        self.with(|reply| reply.prompt_tokens().to_vec())
    }

    #[getter]
    fn reused_tokens(&self) -> PyResult<usize> {
        self.with(|reply| reply.reused_tokens())
    }

    #[getter]
    fn model_seconds(&self) -> PyResult<f64> {
        self.with(|reply| reply.model_time().as_secs_f64())
    }

    #[getter]
    fn ending(&self) -> PyResult<Option<&'static str>> {
        Ok(self.with(|reply| reply.ending())?.map(|ending| match ending {
            Ending::StopToken => "stop_token",
            Ending::StopText => "stop_text",
            Ending::MaxTokens => "max_tokens",
            _ => "failed",
        }))
    }
}
