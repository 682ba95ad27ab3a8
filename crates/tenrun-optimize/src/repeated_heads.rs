//! The ways in which exports copy each head of keys or values for the heads that share it.

use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Graph, Result, Value};
use tenrun_ops::{Build, Expand, Gather, RepeatedShape, Reshape, ShapeOf, Unsqueeze};

use crate::matching::replace_values;

/// Measures the copies without making them, so that attention is their only reader.
pub fn measure(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| {
        let Some(&measure @ ShapeOf { start, end }) = node.downcast() else { return Ok(None) };
        let copies =
            expanded(graph, node.inputs[0]).filter(|_| graph.rank(node.inputs[0]) == Ok(4));
        let Some((reshape, inputs)) = copies else { return Ok(None) };
        let all = graph.apply(RepeatedShape(reshape), &inputs)?;
        if measure == ShapeOf::ALL { Ok(all) } else { graph.slice(all, 0, start, end) }.map(Some)
    })
}

/// PyTorch's way, whose shapes only a run can check: the heads, and the two shapes that they take.
pub fn expanded(graph: &Rewriter, value: Value) -> Option<(Reshape, [Value; 3])> {
    let (&reshape, &[copies, last]) = graph.made_by::<Reshape>(value)? else { return None };
    let (Expand, &[unsqueezed, expanded]) = graph.solely_made_by(copies)? else { return None };
    let (Unsqueeze, &[heads, axes]) = graph.made_by(unsqueezed)? else { return None };
    let fits = graph.fact(heads).rank()? == 4 && matches!(graph.known_ints(axes)?[..], [2 | -3]);
    fits.then_some((reshape, [heads, expanded, last]))
}

/// The heads, and how often constant indices pick each.
pub fn gathered(graph: &Rewriter, value: Value) -> Option<(Value, usize)> {
    let (Gather { axis: 1, batch_axes: 0 }, &[heads, indices]) = graph.made_by(value)? else {
        return None;
    };
    let [_, count, _, _] = graph.fact(heads).dims()?.try_into().ok()?;
    let (count, indices) = (count.known()?, graph.known_ints(indices)?);
    let group = indices.len().checked_div(count).filter(|&group| group > 0)?;
    let repeats = indices.into_iter().eq((0..count * group).map(|head| (head / group) as i64));
    repeats.then_some((heads, group))
}
