//! A call for a thread that may not block, such as a browser's.

use std::future::poll_fn;

use tenrun_tensor::{Interrupt, Tensor, TensorView};

use crate::{Model, Outputs, Result};

impl Model {
    /// [`run_signature`](Self::run_signature), but it pauses wherever that would wait for the
    /// device. The [`Interrupt`] in force when it starts covers it to the end.
    #[doc(hidden)]
    pub async fn run_async(
        &self,
        key: &str,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, Tensor)>,
    ) -> Result<Outputs> {
        let (program, entry) = (&self.0.program, &self.0.entries[self.0.position(key)?]);
        let (inputs, budget) = (entry.arrange(program, inputs)?, &self.0.budget);
        let interrupt = Interrupt::current().unwrap_or_default();
        let (mut machine, mut tensors) = (self.0.machine(), Vec::new());
        machine.start(inputs.iter().map(TensorView::to_tensor));
        let outcome = poll_fn(|task| {
            let resume =
                || machine.resume(program, &entry.routine, &[], task.waker(), &mut tensors);
            budget.scope(|| interrupt.scope(resume))
        })
        .await;
        budget.scope(|| entry.finish(&mut machine, &mut tensors));
        self.0.idle.put_back(machine);
        outcome.map_err(|error| entry.explain(error, inputs.iter().map(|view| &**view)))?;
        tensors.iter().for_each(Tensor::hand_over);
        Ok(Outputs::new(entry.signature.clone(), 0..tensors.len(), tensors))
    }
}
