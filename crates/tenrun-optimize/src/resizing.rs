//! Moves a transpose that is left after a resize to before it, where the image is smaller or the
//! transpose meets its inverse.

use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Graph, Result, Value};
use tenrun_ops::{Resize, Transpose, resolve_axis};

use crate::matching::replace_values;
use crate::transposes::{inverse, transpose};

pub fn transpose_first(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| match node.downcast() {
        Some(Transpose { permutation }) => hoisted(graph, node.inputs[0], permutation),
        None => Ok(None),
    })
}

fn hoisted(graph: &Rewriter, resized: Value, order: &[usize]) -> Result<Option<Value>> {
    let Some((resize, inputs)) = graph.solely_made_by::<Resize>(resized) else { return Ok(None) };
    let (places, rank) = (inverse(order), order.len());
    let cancels =
        graph.made_by::<Transpose>(inputs[0]).is_some_and(|(it, _)| it.permutation == places);
    let [before, after] = [inputs[0], resized].map(|it| graph.fact(it).element_count().known());
    let shrinks = before.zip(after).is_some_and(|(before, after)| after < before);
    if shrinks && !cancels || graph.fact(inputs[0]).rank() != Some(rank) {
        return Ok(None);
    }
    let axes = resize.axes.clone().unwrap_or_else(|| (0..rank as i64).collect());
    let moved = axes.into_iter().map(|axis| Ok(places[resolve_axis(axis, rank)?] as i64));
    let resize = Resize { axes: Some(moved.collect::<Result<_>>()?), ..resize.clone() };
    graph.apply(resize, &[&[transpose(graph, inputs[0], order)?], &inputs[1..]].concat()).map(Some)
}
