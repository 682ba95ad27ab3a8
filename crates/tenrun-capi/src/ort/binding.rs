//! `OrtIoBinding`: inputs and outputs that last from run to run.

use std::sync::Mutex;

use super::calls::{New, Out};
use super::memory::{AllocatorHandle, MemoryInfo};
use super::run_options::RunOptions;
use super::running::deliver;
use super::session::Session;
use super::value::Value;
use crate::array::Text;
use crate::failure::Result;
use crate::loading::locked;

/// The header calls it constant in a run, which yet sets its outputs.
pub type Binding = Mutex<Bound>;

#[derive(Default)]
pub struct Bound {
    inputs: Vec<(String, Value)>,
    outputs: Vec<(String, Target)>,
}

enum Target {
    /// Each run writes into it.
    Given(Value),
    /// Each run makes a new one, of any shape.
    Made(Value),
}

/// A name that is bound again keeps its position.
fn bind<T>(entries: &mut Vec<(String, T)>, name: Text, value: T) -> Result {
    let name = name.str()?;
    match entries.iter_mut().find(|entry| entry.0 == name) {
        Some(entry) => entry.1 = value,
        None => entries.push((name.into(), value)),
    }
    Ok(())
}

pub fn CreateIoBinding(_: &Session, out: New<Binding>) -> Result {
    out.set(Box::default())
}

pub fn BindInput(binding: &Binding, name: Text, value: &Value) -> Result {
    bind(&mut locked(binding).inputs, name, value.clone())
}

pub fn BindOutput(binding: &Binding, name: Text, value: &Value) -> Result {
    bind(&mut locked(binding).outputs, name, Target::Given(value.clone()))
}

pub fn BindOutputToDevice(binding: &Binding, name: Text, info: &MemoryInfo) -> Result {
    info.ensure_host()?;
    bind(&mut locked(binding).outputs, name, Target::Made(Value::Absent))
}

pub fn ClearBoundInputs(binding: &Binding) {
    locked(binding).inputs.clear();
}

pub fn ClearBoundOutputs(binding: &Binding) {
    locked(binding).outputs.clear();
}

pub fn RunWithBinding(
    session: &Session,
    options: Option<&RunOptions>,
    binding: &Binding,
) -> Result {
    let Bound { inputs, outputs } = &mut *locked(binding);
    let names = Vec::from_iter(outputs.iter().map(|it| &it.0[..]));
    let inputs = inputs.iter().map(|(name, value)| Ok((&name[..], value)));
    let results = session.run(inputs, &names, options.map(|it| &it.cancel))?;
    let given =
        outputs.iter().map(|it| if let Target::Given(value) = &it.1 { Some(value) } else { None });
    for (made, (_, target)) in deliver(results, &names, given)?.into_iter().zip(outputs) {
        made.into_iter().for_each(|value| *target = Target::Made(value));
    }
    Ok(())
}

/// The names follow each other, with no zeros.
pub fn GetBoundOutputNames(
    binding: &Binding,
    allocator: AllocatorHandle,
    names: Out<*mut u8>,
    lens: Out<*mut usize>,
    count: Out<usize>,
) -> Result {
    let outputs = &locked(binding).outputs;
    names.set(allocator.give(outputs.iter().flat_map(|it| it.0.bytes()).collect())?)?;
    lens.set(allocator.give(outputs.iter().map(|it| it.0.len()).collect())?)?;
    count.set(outputs.len())
}

pub fn GetBoundOutputValues(
    binding: &Binding,
    allocator: AllocatorHandle,
    values: Out<*mut Box<Value>>,
    count: Out<usize>,
) -> Result {
    let outputs = &locked(binding).outputs;
    let handles = outputs
        .iter()
        .map(|(_, Target::Given(value) | Target::Made(value))| Box::new(value.clone()));
    values.set(allocator.give(handles.collect())?)?;
    count.set(outputs.len())
}
