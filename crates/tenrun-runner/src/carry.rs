//! Outputs that become the next call's inputs, and what those inputs start as.

use tenrun_graph::{Extent, Fact, Port, Signature, invalid};
use tenrun_tensor::{ErrorKind, Shape, Tensor};

use crate::{Error, Result};

#[derive(Clone)]
pub struct Carry {
    pub output: usize,
    pub input: usize,
    /// What the input starts as, and is again after a reset. `None` until the caller has given it.
    pub start: Option<Tensor>,
    /// The axis that starts empty, or else the one that a call has lengthened.
    pub axis: Option<usize>,
}

impl Carry {
    /// Where a start is unknown, a call is a trial of the input as it stands.
    pub fn is_on_trial(&self, is_unset: &[bool]) -> bool {
        self.start.is_none() && is_unset[self.input]
    }

    /// Notes which axis grows, if going from `now` to `next` shows it.
    pub fn watch(&mut self, now: &Tensor, next: &Tensor) {
        let grown =
            || now.shape().iter().zip(next.shape().iter()).position(|(now, next)| now < next);
        self.axis = self.axis.or_else(grown);
    }

    /// The first `length` positions of `value`, which this input has now.
    pub fn cut(&self, signature: &Signature, value: &Tensor, length: usize) -> Result<Tensor> {
        let port = &signature.inputs[self.input];
        let Some((axis, &held)) = self.axis.and_then(|it| Some((it, value.shape().get(it)?)))
        else {
            return Err(
                invalid!("the carried input {port} has not grown, so it cannot be cut").into()
            );
        };
        if length > held {
            return Err(
                invalid!("input {port} has {held} positions, so {length} cannot be kept").into()
            );
        }
        Ok(value.shortened(axis, length)?)
    }

    /// A start of size 1 along each free axis was right if a call gives that shape back, since the
    /// value then does not grow. A call on an empty input lengthens nothing, and so shows nothing.
    pub fn judge_trial(
        &self,
        signature: &Signature,
        inputs: &[Tensor],
        results: &[Tensor],
    ) -> Result<()> {
        let is_kept = results[self.output].shape() == inputs[self.input].shape();
        if is_kept && !inputs.iter().any(Tensor::is_empty) {
            Ok(())
        } else {
            Err(self.unknown(signature))
        }
    }

    /// Names this start as a likely cause of a trial's failure.
    pub fn suspect(&self, signature: &Signature, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Invalid => invalid!("{error}; {}", self.unknown(signature)).into(),
            _ => error,
        }
    }

    fn unknown(&self, signature: &Signature) -> Error {
        Error::UnknownStart { input: signature.inputs[self.input].to_string() }
    }
}

/// The shape that a carried `input` starts with if nobody sets it, where that can be known.
///
/// An axis that each call lengthens starts empty, as a decoder's cache does. Any other free axis,
/// such as a batch, starts at 1. `next` is the output for inputs whose free axes all have size 1.
pub fn starting_shape(input: &Port, output: &Port, next: Option<&Fact>) -> Option<Shape> {
    let Some(extents) = &input.shape else {
        return next?.shape().filter(|shape| *shape == input.initial_shape());
    };
    let size = |(axis, extent): (usize, &Extent)| {
        let grown = next.and_then(|next| next.dims()?.get(axis)?.known());
        let is_like_output = output.shape.as_ref().and_then(|it| it.get(axis)) == Some(extent);
        match (extent, grown) {
            (&Extent::Fixed(size), _) => Some(size),
            (_, Some(2..)) => Some(0),
            (Extent::Named(name), _) if name.to_lowercase().starts_with("past") => Some(0),
            (_, Some(1)) => Some(1),
            (Extent::Named(name), None) if is_like_output && is_batch(axis, name) => Some(1),
            _ => None,
        }
    };
    extents.iter().enumerate().map(size).collect()
}

/// Some exporters give a cache's length one name on both sides, so sharing it proves too little.
fn is_batch(axis: usize, name: &str) -> bool {
    axis == 0 || name.to_lowercase().contains("batch")
}
