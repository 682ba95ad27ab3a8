//! Outputs that become the next call's inputs, and what those inputs start as.

use tenrun_graph::{Extent, Fact, Port};
use tenrun_tensor::{Shape, Tensor};

#[derive(Clone)]
pub struct Carry {
    pub output: usize,
    pub input: usize,
    /// What the input starts as, and is again after a reset. `None` until the caller has given it.
    pub start: Option<Tensor>,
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
