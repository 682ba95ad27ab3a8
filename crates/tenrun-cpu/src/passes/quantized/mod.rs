//! Forms integer operators from `Dequantize`, a float operator and `Quantize`. What matches no
//! pattern stays as it is, and runs in float.

mod layers;
mod levels;
mod movement;
mod narrow_weights;
mod rounding;
mod table;

use tenrun_graph::{Graph, Result};

use tenrun_optimize::matching::replace_values;

/// Needs the weights as they are stored, so it runs before those are folded.
pub fn form(graph: &mut Graph) -> Result<()> {
    let mut is_quantized = false;
    for block in graph.blocks() {
        block.visit(&mut |node| is_quantized |= levels::reads_levels(node));
    }
    if !is_quantized {
        return Ok(());
    }
    movement::move_levels(graph)?;
    tenrun_optimize::fold_early(graph)?;
    replace_values(graph, layers::form)?;
    replace_values(graph, narrow_weights::keep)?;
    fuse(graph)
}

/// Moves what follows an integer layer into it, and each `Quantize` into what it rounds.
pub fn fuse(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| match rounding::fuse(graph, node)? {
        None => layers::absorb(graph, node),
        fused => Ok(fused),
    })
}
