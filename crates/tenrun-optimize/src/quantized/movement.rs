//! Moves levels rather than floats: `move(dequantize(x))` becomes `dequantize(move(x))`.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::{Folding, Rewriter, rewrite};
use tenrun_graph::{Graph, Result, Role, Value};
use tenrun_ops::*;

use super::levels::dequantized;

pub fn move_levels(graph: &mut Graph) -> Result<()> {
    // Folding more would turn quantized weights into floats.
    rewrite(graph, Folding::Small, &mut |graph, node| {
        let Some((dequantize, [levels, parameters @ ..])) = source(graph, node) else {
            return Ok(None);
        };
        let Some(operator) = node.operator() else { return Ok(None) };
        let moved =
            graph.apply_shared(operator.clone(), &[&[levels], &node.inputs[1..]].concat())?;
        if node.role() == Role::Measures {
            return Ok(Some(moved));
        }
        let restore = |levels| graph.apply(dequantize, &[levels, parameters[0], parameters[1]]);
        moved.into_iter().map(restore).collect::<Result<_>>().map(Some)
    })
}

/// How to dequantize the results of `node` if it is given levels, and from what.
fn source(graph: &Rewriter, node: &Node) -> Option<(Dequantize, [Value; 3])> {
    let x = *node.inputs.first()?;
    let keeps_levels = matches!(node.role(), Role::Measures | Role::Rearranges | Role::Selects);
    if let Some(inputs) = dequantized(graph, x).filter(|_| keeps_levels) {
        return Some((Dequantize::default(), inputs));
    }
    let (Transpose { permutation }, (dequantize, inputs)) =
        (node.downcast()?, graph.made_by::<Dequantize>(x)?);
    let Granularity { axis, block_size: 0 } = dequantize.granularity else { return None };
    let axis = resolve_axis(axis, permutation.len()).ok()?;
    let granularity = Granularity::along(permutation.iter().position(|&from| from == axis)? as i64);
    Some((Dequantize { granularity }, inputs.try_into().ok()?))
}
