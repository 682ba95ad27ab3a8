//! Forms layers with integer sums from `Dequantize` and a float operator. What matches no pattern
//! stays as it is, and runs in float.

mod layers;
mod levels;
mod movement;
mod narrow_weights;

pub use layers::{absorb, giving_bytes};
pub use levels::{bytes_behind, dequantized, dequantized_weights, encoding};
use tenrun_graph::{Graph, Result};
use tenrun_tensor::DType;

use crate::matching::replace_values;

/// Forms the layers whose type of input a back end `takes`, and tells whether the graph has any
/// levels. It needs the weights as they are stored, so it runs before those are folded.
pub fn form(graph: &mut Graph, takes: fn(DType) -> bool) -> Result<bool> {
    let mut is_quantized = false;
    for block in graph.blocks() {
        block.visit(&mut |node| is_quantized |= levels::reads_levels(node));
    }
    if is_quantized {
        movement::move_levels(graph)?;
        crate::fold_early(graph)?;
        replace_values(graph, |graph, node| layers::form(graph, node, takes))?;
        replace_values(graph, narrow_weights::keep)?;
    }
    Ok(is_quantized)
}
