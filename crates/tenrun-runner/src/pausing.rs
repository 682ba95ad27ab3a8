//! Calls for a thread that may not block, such as a browser's.

use std::future::poll_fn;

use tenrun_tensor::{Interrupt, Tensor, TensorView};

use crate::entry::Entry;
use crate::machine::Machine;
use crate::model::Shared;
use crate::running::{for_the_caller, positions};
use crate::selection::Wanted;
use crate::{Model, Outputs, Result, RunOptions};

impl Model {
    /// [`run_with`](Self::run_with), but it pauses wherever that would wait for the device, and
    /// between steps when `wants_pause` says so. The [`Interrupt`] in force when it starts covers
    /// it to the end, in place of the options' timeout and token.
    #[doc(hidden)]
    pub async fn run_async(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, Tensor)>,
        options: &RunOptions,
        wants_pause: fn() -> bool,
    ) -> Result<Outputs> {
        let (program, entry) = (&self.0.program, self.entry(options.signature.as_deref())?);
        let inputs = entry.arrange(program, inputs)?;
        let all = || Ok((0..entry.signature.outputs.len()).collect());
        let chosen = options.outputs.as_ref().map_or_else(all, |it| positions(entry, it))?;
        let Wanted { is_needed, kept } = entry.routine.for_outputs(program, &chosen);
        let (mut machine, mut results) = (self.0.machine(), Vec::new());
        machine.kept = kept;
        machine.start(inputs.iter().map(TensorView::to_tensor));
        let outcome =
            self.0.finish(entry, &mut machine, &is_needed, wants_pause, &mut results).await;
        self.0.idle.put_back(machine);
        outcome.map_err(|error| entry.explain(error, inputs.iter().map(|view| &**view)))?;
        let tensors = Vec::from_iter(chosen.iter().map(|&at| for_the_caller(&results[at])));
        Ok(Outputs::new(entry.signature.clone(), chosen.into_iter(), tensors))
    }
}

impl Shared {
    /// [`Entry::call`] with pauses, on a machine that has been given its inputs.
    pub async fn finish(
        &self,
        entry: &Entry,
        machine: &mut Machine,
        is_needed: &[bool],
        wants_pause: fn() -> bool,
        outputs: &mut Vec<Tensor>,
    ) -> tenrun_graph::Result<()> {
        let interrupt = Interrupt::current().unwrap_or_default();
        poll_fn(|task| {
            machine.wants_pause = Some(wants_pause);
            let resume =
                || machine.resume(&self.program, &entry.routine, is_needed, task.waker(), outputs);
            let progress = self.budget.scope(|| interrupt.scope(resume));
            machine.wants_pause = None;
            progress
        })
        .await?;
        self.budget.scope(|| entry.finish(machine, outputs));
        Ok(())
    }
}
