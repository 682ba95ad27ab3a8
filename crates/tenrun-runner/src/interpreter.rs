use std::fmt;
use std::panic::{self, AssertUnwindSafe};

use tenrun_graph::Fact;
use tenrun_tensor::{Tensor, TensorView};

use crate::carry::Carry;
use crate::machine::Machine;
use crate::{Model, Result, SignatureRunner};

/// A model with variables and buffers of its own, which all its signatures share.
///
/// Make one for each thread; the weights are not copied.
pub struct Interpreter {
    pub(crate) model: Model,
    pub(crate) machine: Machine,
    /// One for each signature.
    pub(crate) calls: Vec<Call>,
}

/// The tensors of one signature, which last from one runner to the next.
#[derive(Clone, Default)]
pub(crate) struct Call {
    pub is_open: bool,
    pub inputs: Vec<Tensor>,
    /// For each input, whether it is still the zeros that stand in for a value.
    pub is_unset: Vec<bool>,
    pub outputs: Vec<Tensor>,
    /// For each output, whether nothing else held its memory when the call ended.
    pub is_alone: Vec<bool>,
    /// What is known of the outputs for the first inputs. Empty if the model does not take those.
    pub first_outputs: Vec<Fact>,
    /// Where a run puts its results, so that a failed one leaves `outputs` as they were.
    pub results: Vec<Tensor>,
    pub carries: Vec<Carry>,
    /// The outputs that stay on a device: those that are carried, and those that the caller keeps there.
    pub kept: Vec<usize>,
}

impl Call {
    pub fn input_to_set(&mut self, position: usize) -> &mut Tensor {
        self.is_unset[position] = false;
        &mut self.inputs[position]
    }
}

impl Interpreter {
    pub(crate) fn new(model: Model) -> Self {
        let (machine, calls) = (model.0.machine(), vec![Call::default(); model.0.entries.len()]);
        Self { model, machine, calls }
    }

    /// An interpreter with the same variables and inputs, which goes its own way from here.
    #[must_use]
    pub fn fork(&self) -> Self {
        let mut machine = self.model.0.machine();
        *machine.context.all_state() = self.machine.context.copy_of_state();
        Self { model: self.model.clone(), machine, calls: self.calls.clone() }
    }

    /// The keys of the model's signatures.
    pub fn signature_keys(&self) -> Vec<&str> {
        self.model.signatures().map(|signature| signature.key.as_str()).collect()
    }

    /// A runner for the signature named `key`.
    pub fn signature_runner(&mut self, key: &str) -> Result<SignatureRunner<&mut Self>> {
        SignatureRunner::new(self, key)
    }

    /// Runs a signature on the caller's memory, with this interpreter's variables, and lets `read`
    /// see the outputs. For tenrun's C interface, whose tensors must never move.
    #[doc(hidden)]
    pub fn call<'a, R>(
        &mut self,
        key: &str,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, TensorView<'a>)>,
        read: impl FnOnce(&[Tensor]) -> R,
    ) -> Result<R> {
        let (model, machine) = (&*self.model.0, &mut self.machine);
        let entry = &model.entries[model.position(key)?];
        let inputs = &mut entry.arrange(&model.program, inputs)?;
        let call = |inputs: &mut dyn Iterator<Item = Tensor>| {
            let mut results = Vec::new();
            let run = || entry.call(&model.program, machine, &[], inputs, &mut results);
            // The machine outlives the loan, so not even a panic may leave an input in it.
            panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|payload| {
                machine.abandon();
                panic::resume_unwind(payload)
            })?;
            let answer = read(&results);
            results.into_iter().for_each(|result| machine.context.recycle(result));
            Ok(answer)
        };
        let outcome = model.budget.scope(|| TensorView::lend(inputs, call));
        outcome.map_err(|error| entry.explain(error, inputs.iter().map(|view| &**view)))
    }

    /// Puts variables, recurrent state and carried inputs back as they were at the start.
    pub fn reset(&mut self) {
        self.machine.context.all_state().clone_from(&self.model.0.initial_state);
        for Call { inputs, carries, .. } in &mut self.calls {
            for carry in carries {
                carry.start.iter().for_each(|start| inputs[carry.input] = start.clone());
            }
        }
    }

    /// Frees the buffers that are kept for the next call.
    pub fn release_buffers(&mut self) {
        self.machine.context.release_buffers();
    }
}

impl fmt::Debug for Interpreter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interpreter").field("model", &self.model).finish_non_exhaustive()
    }
}
