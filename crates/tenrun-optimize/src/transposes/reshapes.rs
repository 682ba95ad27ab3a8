//! Pushes a transpose through a reshape that merges or splits only axes which are neighbours on both
//! sides of it. That is how pictures become tokens and back, and how channels are shuffled.

use std::ops::Range;

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Dim, Result, Value};
use tenrun_ops::{Build, Reshape, Transpose};

use super::transpose;

/// The three steps that stand for `reshape(transpose(source))`.
struct Steps {
    source: Value,
    /// Orders the axes that change among themselves.
    first: Vec<usize>,
    sizes: Vec<i64>,
    last: Vec<usize>,
}

pub fn push_through(graph: &Rewriter, node: &Node) -> Result<Option<Value>> {
    let Some(Steps { source, first, sizes, last }) = steps(graph, node) else { return Ok(None) };
    let reshaped = graph.reshape(transpose(graph, source, &first)?, &sizes)?;
    transpose(graph, reshaped, &last).map(Some)
}

/// The axes that a reshape changes, in its input and in its output.
fn changed_axes(before: &[Dim], after: &[Dim], asked: &[i64]) -> [Range<usize>; 2] {
    let is_same = |(old, new): (&Dim, &Dim)| old.known().is_some() && old == new;
    let most = before.len().min(after.len()).saturating_sub(1);
    let is_kept = |&axis: &usize| asked[axis] == 0 || is_same((&before[axis], &after[axis]));
    let leading = (0..most).take_while(is_kept).count();
    let pairs = before.iter().rev().zip(after.iter().rev()).take(most - leading);
    let trailing = pairs.take_while(|&pair| is_same(pair)).count();
    [leading..before.len() - trailing, leading..after.len() - trailing]
}

fn steps(graph: &Rewriter, node: &Node) -> Option<Steps> {
    let (Transpose { permutation: order }, inputs) = graph.made_by(node.inputs[0])?;
    let (before, after) = (graph.fact(node.inputs[0]).dims?, graph.fact(node.outputs[0]).dims?);
    let asked = graph.known_ints(node.inputs[1]).filter(|it| it.len() == after.len())?;
    let copies = node.downcast::<Reshape>()?.zero_copies || !asked.contains(&0);
    let [old, new] = changed_axes(&before, &after, &asked);
    let changed = order.get(old.clone()).filter(|_| copies && !new.is_empty())?;
    let block = *changed.iter().min()?..changed.iter().max()? + 1;
    if block.len() != old.len() || before.contains(&Dim::Known(0)) {
        return None;
    }

    // Axes before the block keep their places, so their sizes are copied. Those behind it move.
    let number = |dim: &Dim| dim.known().and_then(|size| i64::try_from(size).ok());
    let mut sizes = vec![0; block.start];
    for axis in new.clone() {
        sizes.push(number(&after[axis]).or((asked[axis] == -1).then_some(-1))?);
    }
    for dim in &graph.fact(inputs[0]).dims?[block.end..] {
        sizes.push(number(dim)?);
    }
    let moved =
        |&axis: &usize| if axis < block.start { axis } else { axis - old.len() + new.len() };
    let last = order[..old.start].iter().map(moved).chain(block.start..block.start + new.len());
    let last = Vec::from_iter(last.chain(order[old.end..].iter().map(moved)));
    let first = (0..block.start).chain(changed.iter().copied()).chain(block.end..order.len());

    // A second transpose is worth it only where a convolution is likely to undo the last.
    let is_channels_first = last == [0, 3, 1, 2];
    let pays = if changed.is_sorted() { !last.is_sorted() } else { is_channels_first };
    pays.then(|| Steps { source: inputs[0], first: first.collect(), sizes, last })
}
