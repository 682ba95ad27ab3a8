//! `Run`, at once or in the background. Any number of threads may run one session.

use std::thread;
use std::time::Instant;

use smallvec::SmallVec;
use tenrun::tensor::{Optional, TensorList, TensorMap};
use tenrun::{CancelToken, Content, Interrupt, Tensor, TensorView};

use super::run_options::RunOptions;
use super::session::{Loaded, Session};
use super::value::Value;
use crate::array::{Array, Room, Text};
use crate::failure::{Code, Failure, Result, catching_panics, ensure, invalid};

type Few<T> = SmallVec<[T; 4]>;
type Values<'a> = Array<Option<&'a Value>>;
/// The caller's place for an output. It may hold a value already, for the run to write into.
type Place = Option<Box<Value>>;
type Callback = unsafe extern "C" fn(*mut (), *mut Place, usize, Option<Box<Failure>>);

impl Loaded {
    pub fn run<'a>(
        &'a self,
        inputs: impl Iterator<Item = Result<(&'a str, &'a Value)>>,
        outputs: &[&str],
        cancel: Option<&CancelToken>,
    ) -> Result<Vec<Tensor>> {
        ensure!(!outputs.is_empty(), "no output was asked for");
        let start = self.profile.as_ref().map(|profile| (profile, Instant::now()));
        let mut views = Few::from_iter(
            self.defaults.iter().map(|(name, it)| (&name[..], TensorView::from(it))),
        );
        for input in inputs {
            let (name, value) = input?;
            views.push((name, self.input(name, value)?));
        }
        let is_whole = outputs.iter().eq(self.signature.outputs.iter().map(|it| &it.name));
        let partial = (!is_whole).then(|| self.whole_run.clone().outputs(outputs.iter().copied()));
        let run = || self.model.run_with(views, partial.as_ref().unwrap_or(&self.whole_run));
        let results = match cancel {
            Some(token) => {
                Interrupt::on(token.clone()).scope(|| Ok(Interrupt::check()?).and_then(|()| run()))
            }
            None => run(),
        };
        start.into_iter().for_each(|(profile, start)| profile.add("model_run", start));
        Ok(results?.into_vec())
    }

    fn input<'a>(&self, name: &str, value: &'a Value) -> Result<TensorView<'a>> {
        let view = value.view()?;
        for (_, axis, size) in self.fixed_sizes.iter().filter(|it| it.0 == name) {
            let fits = view.shape().get(*axis).is_none_or(|&it| it as i64 == *size);
            ensure!(
                fits,
                "input {name:?} has shape {}, but axis {axis} was fixed at {size}",
                view.shape()
            );
        }
        let Some(port) = self.signature.input(name) else { return Ok(view) };
        let content = port.content.as_deref();
        ensure!(
            holds(&view, content),
            "input {name:?} is not of the kind that the model takes, {port}"
        );
        Ok(match (content, value) {
            (Some(Content::Optional(_)), Value::Tensor(_) | Value::Container(_)) => {
                Tensor::from_variant(Optional::some(view.to_tensor())).into()
            }
            _ => view,
        })
    }
}

/// The model itself checks tensors, but not what a container holds.
fn holds(value: &Tensor, content: Option<&Content>) -> bool {
    match content {
        Some(Content::List(element)) => {
            value.as_variant().is_ok_and(|it: &TensorList| it.element_dtype == element.dtype)
        }
        Some(Content::Map { key, value: values }) => value
            .as_variant()
            .is_ok_and(|it: &TensorMap| (it.keys.dtype(), it.values.dtype()) == (*key, *values)),
        Some(Content::Optional(inner)) => {
            value.as_variant::<Optional>().is_ok()
                || value.dtype() == inner.dtype && holds(value, inner.content.as_deref())
        }
        _ => true,
    }
}

/// Fills the values that are there, and makes the others. It changes none unless all of them fit.
pub fn deliver<'a>(
    results: Vec<Tensor>,
    names: &[&str],
    given: impl Iterator<Item = Option<&'a Value>> + Clone,
) -> Result<Few<Option<Value>>> {
    for ((result, name), value) in results.iter().zip(names).zip(given.clone()) {
        if let Some(Value::Tensor(tensor)) = value {
            let at_output = |it: Failure| {
                it.code.because(format_args!("output {name:?}: {}", it.message.to_string_lossy()))
            };
            tensor.ensure_fits(result).map_err(at_output)?;
        }
    }
    let deliver = |(result, value): (_, Option<&Value>)| match value {
        Some(Value::Tensor(tensor)) => tensor.write(&result).map(|()| None),
        _ => Value::of(result).map(Some),
    };
    results.into_iter().zip(given).map(deliver).collect()
}

fn run_into<'a>(
    session: &'a Loaded,
    cancel: Option<&CancelToken>,
    inputs: impl Iterator<Item = Result<(&'a str, &'a Value)>>,
    names: &[&str],
    places: &mut [Place],
) -> Result {
    let results = session.run(inputs, names, cancel)?;
    let made = deliver(results, names, places.iter().map(Option::as_deref))?;
    for (place, value) in places.iter_mut().zip(made) {
        match (place, value) {
            (Some(given), Some(value)) => **given = value,
            (place, Some(value)) => *place = Some(value.into()),
            (_, None) => {}
        }
    }
    Ok(())
}

fn named<'a>(
    names: &'a [Text],
    values: &'a [Option<&Value>],
) -> impl Iterator<Item = Result<(&'a str, &'a Value)>> {
    names.iter().zip(values).map(|(name, value)| {
        let name = name.str()?;
        Ok((name, value.ok_or_else(|| invalid(format_args!("input {name:?} is null")))?))
    })
}

#[expect(clippy::too_many_arguments, reason = "the header has them")]
pub fn Run(
    session: &Session,
    options: Option<&RunOptions>,
    input_names: Array<Text>,
    inputs: Values,
    input_count: usize,
    output_names: Array<Text>,
    output_count: usize,
    outputs: Room<Place>,
) -> Result {
    // SAFETY: the header has these many of each, and has each output be null or a value.
    let (inputs, names, places) = unsafe {
        let inputs = named(input_names.with_len(input_count)?, inputs.with_len(input_count)?);
        (inputs, output_names.with_len(output_count)?, outputs.written(output_count)?)
    };
    let names = names.iter().map(Text::str).collect::<Result<Few<_>>>()?;
    run_into(session, options.map(|it| &it.cancel), inputs, &names, places)
}

/// What a run in the background gives to its callback.
struct Reply {
    callback: Callback,
    user_data: *mut (),
    places: &'static mut [Place],
}

// SAFETY: the header says that the callback comes on another thread.
unsafe impl Send for Reply {}

impl Reply {
    fn send(self, outcome: Result) {
        let count = if outcome.is_ok() { self.places.len() } else { 0 };
        // SAFETY: these are the arguments that the header gives it. The status becomes the caller's.
        unsafe {
            (self.callback)(
                self.user_data,
                self.places.as_mut_ptr(),
                count,
                outcome.err().map(Box::new),
            )
        };
    }
}

#[expect(clippy::too_many_arguments, reason = "the header has them")]
pub fn RunAsync(
    session: &Session,
    options: Option<&RunOptions>,
    input_names: Array<Text>,
    inputs: Values,
    input_count: usize,
    output_names: Array<Text>,
    output_count: usize,
    outputs: Room<Place>,
    callback: Option<Callback>,
    user_data: *mut (),
) -> Result {
    // SAFETY: the header has these many of each, and has the caller keep the outputs until the callback.
    let (inputs, names, places) = unsafe {
        let inputs = named(input_names.with_len(input_count)?, inputs.with_len(input_count)?);
        (inputs, output_names.with_len(output_count)?, outputs.written(output_count)?)
    };
    let inputs = inputs
        .map(|it| it.map(|(name, value)| (name.to_owned(), value.clone())))
        .collect::<Result<Vec<_>>>()?;
    let names =
        names.iter().map(|name| name.str().map(String::from)).collect::<Result<Vec<_>>>()?;
    let reply = Reply {
        callback: callback.ok_or_else(|| invalid("the callback is null"))?,
        user_data,
        places,
    };
    let (session, cancel) = (session.clone(), options.map(|it| it.cancel.clone()));
    let work = move || {
        let reply = reply;
        let (given, names) = (
            inputs.iter().map(|(name, value)| Ok((&name[..], value))),
            Few::from_iter(names.iter().map(|it| &it[..])),
        );
        let outcome =
            catching_panics(|| run_into(&session, cancel.as_ref(), given, &names, reply.places));
        // The caller may free their memory as soon as it hears.
        drop((session, inputs));
        reply.send(outcome);
    };
    let started = thread::Builder::new().name("tenrun-async".into()).spawn(work);
    started
        .map(drop)
        .map_err(|cause| Code::FAIL.because(format_args!("cannot start a thread: {cause}")))
}
