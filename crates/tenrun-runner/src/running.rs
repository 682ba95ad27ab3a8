//! The ways to run a model once, from its initial state.

use tenrun_tensor::{Shape, Tensor, TensorView};

use crate::entry::{Entry, output_position};
use crate::selection::Wanted;
use crate::{Model, OutputBuffer, Outputs, Result, RunOptions};

impl Model {
    /// Runs the [default signature](Self::default_signature).
    pub fn run(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, Tensor)>,
    ) -> Result<Outputs> {
        self.run_with(inputs, &RunOptions::new())
    }

    /// Runs a signature, from the model's initial state. Many threads may do so at once.
    pub fn run_signature(
        &self,
        key: &str,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, Tensor)>,
    ) -> Result<Outputs> {
        let entry = self.entry(Some(key))?;
        self.run_for_all(entry, &mut entry.arrange(&self.0.program, inputs)?, Vec::new())
    }

    /// Runs as `options` say. An input is a [`Tensor`], a [`TensorView`] or a reference to either.
    ///
    /// A view is read where it lies, and never written. It is copied, once, only if the model keeps
    /// it or passes it on, so the outputs never borrow from it.
    pub fn run_with<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<TensorView<'a>>)>,
        options: &RunOptions,
    ) -> Result<Outputs> {
        let entry = self.entry(options.signature.as_deref())?;
        let inputs = &mut entry.arrange(&self.0.program, inputs)?;
        let kept = positions(entry, &options.kept)?;
        options.bound(|| match &options.outputs {
            Some(names) => self.run_for_some(entry, inputs, &positions(entry, names)?, kept),
            None => self.run_for_all(entry, inputs, kept),
        })
    }

    /// Like [`run_with`](Self::run_with), but copies outputs into `buffers`, and gives their shapes.
    ///
    /// The model keeps its own memory for the next call, so repeated calls allocate no outputs. Only
    /// the outputs that have a buffer are computed, whatever [`RunOptions::outputs`] says. A call that
    /// fails leaves the buffers as they were.
    pub fn run_into<'a, 'b>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<TensorView<'a>>)>,
        buffers: impl IntoIterator<Item = (impl AsRef<str>, impl Into<OutputBuffer<'b>>)>,
        options: &RunOptions,
    ) -> Result<Vec<Shape>> {
        let entry = self.entry(options.signature.as_deref())?;
        let inputs = &mut entry.arrange(&self.0.program, inputs)?;
        let (mut positions, mut targets) = (Vec::new(), Vec::new());
        for (name, buffer) in buffers {
            let (position, buffer): (_, OutputBuffer) =
                (output_position(&entry.signature, name.as_ref())?, buffer.into());
            buffer.check_type(name.as_ref(), entry.signature.outputs[position].dtype)?;
            positions.push(position);
            targets.push(buffer);
        }
        options.bound(|| self.run_for_buffers(entry, inputs, &positions, &mut targets))
    }

    pub(crate) fn entry(&self, key: Option<&str>) -> Result<&Entry> {
        let key = match key {
            Some(key) => key,
            None => &self.default_signature()?.key,
        };
        Ok(&self.0.entries[self.0.position(key)?])
    }

    fn run_for_all(
        &self,
        entry: &Entry,
        inputs: &mut [TensorView],
        kept: Vec<usize>,
    ) -> Result<Outputs> {
        self.0.run(entry, &Wanted { kept, ..Wanted::default() }, inputs, |mut results, _| {
            results.iter_mut().for_each(|result| *result = for_the_caller(result));
            Ok(Outputs::new(entry.signature.clone(), 0..results.len(), results))
        })
    }

    fn run_for_some(
        &self,
        entry: &Entry,
        inputs: &mut [TensorView],
        positions: &[usize],
        kept: Vec<usize>,
    ) -> Result<Outputs> {
        let mut wanted = entry.routine.for_outputs(&self.0.program, positions);
        wanted.kept.extend(kept);
        self.0.run(entry, &wanted, inputs, |results, _| {
            let chosen = positions.iter().map(|&at| for_the_caller(&results[at])).collect();
            Ok(Outputs::new(entry.signature.clone(), positions.iter().copied(), chosen))
        })
    }

    fn run_for_buffers(
        &self,
        entry: &Entry,
        inputs: &mut [TensorView],
        positions: &[usize],
        buffers: &mut [OutputBuffer],
    ) -> Result<Vec<Shape>> {
        let wanted = entry.routine.for_outputs(&self.0.program, positions);
        self.0.run(entry, &wanted, inputs, |mut results, machine| {
            for (buffer, &at) in buffers.iter().zip(positions) {
                buffer.check_len(&entry.signature.outputs[at].name, &results[at])?;
            }
            for (buffer, &at) in buffers.iter_mut().zip(positions) {
                buffer.fill(&results[at])?;
            }
            let shapes = positions.iter().map(|&at| results[at].shape().clone()).collect();
            for &at in positions {
                machine.context.recycle(std::mem::take(&mut results[at]));
            }
            Ok(shapes)
        })
    }
}

pub fn positions(entry: &Entry, names: &[String]) -> Result<Vec<usize>> {
    names.iter().map(|name| output_position(&entry.signature, name)).collect()
}

/// A result may be a borrowed input, but its clone never is.
pub fn for_the_caller(result: &Tensor) -> Tensor {
    let own = result.clone();
    own.hand_over();
    own
}
