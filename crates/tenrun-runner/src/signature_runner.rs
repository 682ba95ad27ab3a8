use std::borrow::BorrowMut;

use tenrun_graph::backend::Traffic;
use tenrun_graph::{Fact, Port, Signature};
use tenrun_tensor::{Element, Shape, Tensor, Variant};

use crate::carry::{Carry, starting_shape};
use crate::entry::{Entry, output_position};
use crate::interpreter::Call;
use crate::machine::Machine;
use crate::model::Shared;
use crate::prediction::predict;
use crate::{Error, Interpreter, NamedTensor, Result, StepProfile};

/// A [`SignatureRunner`] that owns its interpreter, and so is `Send + 'static`.
pub type Runner = SignatureRunner<Interpreter>;

/// Calls one signature of an [`Interpreter`], which it borrows or owns.
///
/// Inputs start as their defaults, or as zeros of the declared shape, and last until replaced.
#[derive(Debug)]
pub struct SignatureRunner<I> {
    interpreter: I,
    position: usize,
}

/// The parts of an interpreter that one signature needs.
struct Parts<'a> {
    model: &'a Shared,
    entry: &'a Entry,
    call: &'a mut Call,
    machine: &'a mut Machine,
}

impl<I: BorrowMut<Interpreter>> SignatureRunner<I> {
    pub(crate) fn new(interpreter: I, key: &str) -> Result<Self> {
        let position = interpreter.borrow().model.0.position(key)?;
        let mut runner = Self { interpreter, position };
        runner.parts().open()?;
        Ok(runner)
    }

    /// The signature's key, inputs and outputs.
    pub fn signature(&self) -> &Signature {
        &self.view().0.signature
    }

    /// The names of the inputs.
    pub fn input_names(&self) -> Vec<&str> {
        self.signature().inputs.iter().map(|port| port.name.as_str()).collect()
    }

    /// The names of the outputs.
    pub fn output_names(&self) -> Vec<&str> {
        self.signature().outputs.iter().map(|port| port.name.as_str()).collect()
    }

    /// An input as it is now.
    pub fn input(&self, name: &str) -> Result<NamedTensor<'_>> {
        let (entry, call) = self.view();
        let position = entry.input_position(name)?;
        Ok(NamedTensor { port: &entry.signature.inputs[position], tensor: &call.inputs[position] })
    }

    /// An output of the last call. Before the first, it is zeros of the type and shape to expect.
    pub fn output(&self, name: &str) -> Result<NamedTensor<'_>> {
        let (Entry { signature, .. }, call) = self.view();
        let position = output_position(signature, name)?;
        Ok(NamedTensor { port: &signature.outputs[position], tensor: &call.outputs[position] })
    }

    /// All outputs, in the signature's order.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = NamedTensor<'_>> {
        let (entry, call) = self.view();
        let pairs = entry.signature.outputs.iter().zip(&call.outputs);
        pairs.map(|(port, tensor)| NamedTensor { port, tensor })
    }

    /// Replaces an input, without a copy. It takes the tensor's shape.
    pub fn set_input(&mut self, name: &str, tensor: Tensor) -> Result<()> {
        let mut parts = self.parts();
        parts.set_input(parts.entry.input_position(name)?, tensor)
    }

    /// An input's elements, for writing in place.
    pub fn input_mut<T: Element>(&mut self, name: &str) -> Result<&mut [T]> {
        let Parts { entry, call, .. } = self.parts();
        let input = call.input_to_set(entry.input_position(name)?);
        if input.dtype() != T::DTYPE {
            let (name, expected) = (name.into(), input.dtype());
            return Err(Error::InputType { name, expected, provided: T::DTYPE });
        }
        Ok(input.as_mut_slice()?)
    }

    /// Gives an input another shape, filled with zeros. The same shape changes nothing.
    pub fn resize_input(&mut self, name: &str, shape: impl Into<Shape>) -> Result<()> {
        let outcome = self.parts().resize_input(name, shape.into());
        outcome.map_err(|cause| Error::Resize { name: name.into(), cause: Box::new(cause) })
    }

    /// Checks the inputs' shapes against the whole model, and gives the outputs theirs.
    ///
    /// [`invoke`](Self::invoke) does not need it. A size that depends on the inputs' elements
    /// stays as declared until then.
    pub fn allocate_tensors(&mut self) -> Result<()> {
        self.parts().allocate_outputs().map(drop)
    }

    /// Copies little-endian bytes into an input, which must hold exactly as many.
    pub fn copy_to_input(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let Parts { entry, call, .. } = self.parts();
        let input = call.input_to_set(entry.input_position(name)?);
        let (provided, required) = (bytes.len(), input.as_bytes()?.len());
        if provided != required {
            return Err(Error::ByteCount { name: name.into(), provided, required });
        }
        Ok(input.write_bytes(|target| target.copy_from_slice(bytes))?)
    }

    /// Runs the signature on the current inputs.
    pub fn invoke(&mut self) -> Result<()> {
        self.parts().invoke()
    }

    /// [`invoke`](Self::invoke) with the pauses of `Model::run_async`. It must be polled to its end.
    #[doc(hidden)]
    pub async fn invoke_async(&mut self, wants_pause: fn() -> bool) -> Result<()> {
        let mut parts = self.parts();
        let trial = parts.begin();
        let Parts { model, entry, call, machine } = &mut parts;
        machine.start(call.inputs.iter().cloned());
        let outcome = model.finish(entry, machine, &[], wants_pause, &mut call.results).await;
        parts.conclude(trial, outcome)
    }

    /// [Copies](Self::copy_to_input) bytes into some inputs, and runs.
    pub fn invoke_with<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Result<()> {
        inputs.into_iter().try_for_each(|(name, bytes)| self.copy_to_input(name, bytes))?;
        self.invoke()
    }

    /// Makes `output` of each call the next call's `input`, without a copy.
    ///
    /// A decoder's carried cache grows in place, as long as nobody reads its elements.
    ///
    /// An input that was set starts as it is now. Any other starts as zeros, and is empty along the
    /// axis that each call lengthens. If the graph does not show which axis grows, a first call
    /// that changes the shape fails, and the input must be set. [`reset`](Self::reset) goes back to
    /// the start.
    pub fn carry(&mut self, output: &str, input: &str) -> Result<()> {
        let mut parts = self.parts();
        let Parts { entry, call, .. } = &parts;
        let (from, to) = (output_position(&entry.signature, output)?, entry.input_position(input)?);
        let (expected, provided) = (call.inputs[to].dtype(), entry.signature.outputs[from].dtype);
        if expected != provided {
            return Err(Error::InputType { name: input.into(), expected, provided });
        }
        parts.carry(from, to)
    }

    /// Keeps the first `length` positions of each carried input, along the axis that calls lengthen.
    ///
    /// A decoder then goes on as if it had read only so many tokens. It fails, and changes nothing,
    /// if a carried input is shorter or does not grow, as a recurrent state does not.
    pub fn cut(&mut self, length: usize) -> Result<()> {
        let Parts { model, entry, call: Call { inputs, carries, .. }, .. } = self.parts();
        let cut = |carry: &Carry| carry.cut(&entry.signature, &inputs[carry.input], length);
        let shorter = model.budget.scope(|| carries.iter().map(cut).collect::<Result<Vec<_>>>())?;
        carries.iter().zip(shorter).for_each(|(carry, value)| inputs[carry.input] = value);
        Ok(())
    }

    /// A runner with the same inputs and state, which goes its own way from here.
    ///
    /// Nothing is copied until one of the two changes it.
    pub fn fork(&self) -> Runner {
        SignatureRunner { interpreter: self.interpreter.borrow().fork(), position: self.position }
    }

    /// Leaves an output on the GPU after each call, as a carried one is. Reading it copies it to the host.
    pub fn keep_on_device(&mut self, output: &str) -> Result<()> {
        let mut parts = self.parts();
        parts.keep(output_position(&parts.entry.signature, output)?);
        Ok(())
    }

    /// What `work` asks of the GPU. It is all zeros if the model has none.
    pub fn traffic(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Traffic> {
        let take = |runner: &mut Self| {
            let session = runner.parts().machine.context.session.as_mut();
            session.map(|session| std::mem::take(session.traffic())).unwrap_or_default()
        };
        take(self);
        work(self).map(|()| take(self))
    }

    /// [`Interpreter::reset`].
    pub fn reset(&mut self) {
        self.interpreter.borrow_mut().reset();
    }

    /// [`Interpreter::release_buffers`].
    pub fn release_buffers(&mut self) {
        self.interpreter.borrow_mut().release_buffers();
    }

    /// Times each step of the calls that `work` makes.
    pub fn profile(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Vec<StepProfile>> {
        self.parts().machine.profiler = Some(Default::default());
        let outcome = work(self);
        let profiler = self.parts().machine.profiler.take();
        outcome.map(|()| profiler.unwrap_or_default().finish())
    }

    fn view(&self) -> (&Entry, &Call) {
        let Interpreter { model, calls, .. } = self.interpreter.borrow();
        (&model.0.entries[self.position], &calls[self.position])
    }

    fn parts(&mut self) -> Parts<'_> {
        let Interpreter { model, machine, calls } = self.interpreter.borrow_mut();
        let (entry, call) = (&model.0.entries[self.position], &mut calls[self.position]);
        Parts { model: &model.0, entry, call, machine }
    }
}

/// A call in which the start of some carried input is unknown.
struct Trial {
    /// The first such carry.
    first: usize,
    /// What to go back to if the call shows that the start was wrong.
    state: Vec<Variant>,
}

impl Parts<'_> {
    fn open(&mut self) -> Result<()> {
        if self.call.is_open {
            return Ok(());
        }
        let Signature { inputs, outputs, .. } = &*self.entry.signature;
        let initial = |(port, default): (&Port, &Option<Tensor>)| {
            default.clone().map_or_else(|| self.zeros(port, port.initial_shape()), Ok)
        };
        self.call.inputs =
            inputs.iter().zip(&self.entry.defaults).map(initial).collect::<Result<_>>()?;
        self.call.is_unset = self.entry.defaults.iter().map(Option::is_none).collect();
        match self.allocate_outputs() {
            Ok(facts) => self.call.first_outputs = facts,
            // The model need not accept a size of 1 for its free axes.
            Err(_) => {
                let declared = outputs.iter().map(|port| self.zeros(port, port.initial_shape()));
                self.call.outputs = declared.collect::<Result<_>>()?;
            }
        }
        self.call.is_open = true;
        Ok(())
    }

    fn zeros(&self, port: &Port, shape: Shape) -> Result<Tensor> {
        let mut tensor = self.model.budget.scope(|| Tensor::zeros(port.dtype, shape))?;
        tensor.set_quantization(port.quantization.clone());
        Ok(tensor)
    }

    fn set_input(&mut self, position: usize, tensor: Tensor) -> Result<()> {
        let mut tensor = self.entry.as_scalar(position, &tensor).unwrap_or(tensor);
        self.entry.check_input(&self.model.program, position, &tensor)?;
        tensor.set_quantization(self.entry.signature.inputs[position].quantization.clone());
        *self.call.input_to_set(position) = tensor;
        Ok(())
    }

    fn resize_input(&mut self, name: &str, shape: Shape) -> Result<()> {
        let position = self.entry.input_position(name)?;
        if *self.call.inputs[position].shape() != shape {
            self.entry.check_shape(&self.model.program, position, &shape)?;
            self.call.inputs[position] =
                self.zeros(&self.entry.signature.inputs[position], shape)?;
        }
        self.call.is_unset[position] = false;
        Ok(())
    }

    fn carry(&mut self, output: usize, input: usize) -> Result<()> {
        let Signature { inputs, outputs, .. } = &*self.entry.signature;
        let next = self.call.first_outputs.get(output);
        if self.call.is_unset[input]
            && let Some(shape) = starting_shape(&inputs[input], &outputs[output], next)
        {
            *self.call.input_to_set(input) = self.zeros(&inputs[input], shape)?;
        }
        let start = (!self.call.is_unset[input]).then(|| self.call.inputs[input].clone());
        let axis = start.as_ref().and_then(|it| it.shape().iter().position(|&size| size == 0));
        self.call.carries.retain(|carry| carry.input != input);
        self.call.carries.push(Carry { output, input, start, axis });
        self.keep(output);
        Ok(())
    }

    fn keep(&mut self, output: usize) {
        if !self.call.kept.contains(&output) {
            self.call.kept.push(output);
        }
    }

    fn allocate_outputs(&mut self) -> Result<Vec<Fact>> {
        let (Self { model, entry, .. }, inputs) = (&*self, &self.call.inputs);
        let facts = model.budget.scope(|| predict(&model.program, &entry.routine, inputs));
        let facts = facts.map_err(|error| entry.explain(error, inputs))?;
        let ports = entry.signature.outputs.iter().zip(&facts);
        let outputs = ports.map(|(port, fact)| self.zeros(port, expected_shape(port, fact)));
        self.call.outputs = outputs.collect::<Result<_>>()?;
        Ok(facts)
    }

    fn invoke(&mut self) -> Result<()> {
        let trial = self.begin();
        let Self { model, entry, call: Call { inputs, results, .. }, machine } = self;
        let call = || entry.call(&model.program, machine, &[], inputs.iter().cloned(), results);
        let outcome = model.budget.scope(call);
        self.conclude(trial, outcome)
    }

    #[inline]
    fn begin(&mut self) -> Option<Trial> {
        let Self { call: Call { is_unset, results, carries, kept, .. }, machine, .. } = self;
        results.clear();
        machine.context.is_carrying = !carries.is_empty();
        if machine.context.session.is_some() {
            machine.kept.clone_from(kept);
        }
        let first = carries.iter().position(|carry| carry.is_on_trial(is_unset));
        first.map(|first| Trial { first, state: machine.context.all_state().clone() })
    }

    /// Moves the results to the outputs, and to the inputs that they are carried to.
    #[inline]
    fn conclude(&mut self, trial: Option<Trial>, outcome: tenrun_graph::Result<()>) -> Result<()> {
        let Self { model, entry, call, machine } = self;
        let Call { inputs, is_unset, outputs, is_alone, results, carries, .. } = call;
        let mut outcome = outcome.map_err(|error| entry.explain(error, &*inputs));
        if let Some(Trial { first, state }) = trial {
            let judge = |carry: &Carry| carry.judge_trial(&entry.signature, inputs, results);
            outcome = match outcome {
                Ok(()) => carries.iter().filter(|it| it.is_on_trial(is_unset)).try_for_each(judge),
                Err(error) => Err(carries[first].suspect(&entry.signature, error)),
            };
            if outcome.is_err() {
                *machine.context.all_state() = state;
            }
        }
        outcome?;
        for carry in carries.iter_mut().filter(|carry| carry.start.is_none()) {
            carry.start = Some(inputs[carry.input].clone());
        }
        for carry in carries.iter() {
            entry.check_input(&model.program, carry.input, &results[carry.output])?;
        }
        // The caller may have kept clones of the last outputs. Those are no longer the model's to
        // count, unless its state may hold them too.
        let is_stateless = machine.context.all_state().is_empty();
        for (position, previous) in outputs.iter().enumerate() {
            let is_free = is_stateless || is_alone.get(position) == Some(&true);
            if is_free
                && !is_sole_holder(previous)
                && carries.iter().all(|it| it.output != position)
            {
                previous.hand_over();
            }
        }
        is_alone.clear();
        is_alone.extend(results.iter().map(is_sole_holder));
        for carry in carries.iter_mut() {
            let next = results[carry.output].clone();
            carry.watch(&inputs[carry.input], &next);
            machine.context.recycle(std::mem::replace(&mut inputs[carry.input], next));
        }
        std::mem::swap(outputs, results);
        results.drain(..).for_each(|previous| machine.context.recycle(previous));
        Ok(())
    }
}

/// Strings and variants may share their parts, even if nothing shares the tensor.
fn is_sole_holder(tensor: &Tensor) -> bool {
    tensor.dtype().size().is_some() && tensor.is_writable_in_place()
}

/// The predicted shape, with the declaration filling its gaps.
fn expected_shape(port: &Port, fact: &Fact) -> Shape {
    let declared = port.initial_shape();
    let Some(dims) = fact.dims() else { return declared };
    let size = |axis: usize| dims[axis].known().or(declared.get(axis).copied()).unwrap_or(1);
    (0..dims.len()).map(size).collect()
}
