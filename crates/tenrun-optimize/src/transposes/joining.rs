//! Joins two transposes that have a reshape between them, if that only merges axes.

use std::ops::Range;

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Dim, Graph, Result, Value};
use tenrun_ops::{Build, Reshape, Transpose};

use super::transpose;
use crate::matching::replace_values;

pub fn join(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| match steps(graph, node) {
        Some((x, order, sizes)) => graph.reshape(transpose(graph, x, &order)?, &sizes).map(Some),
        None => Ok(None),
    })
}

/// The result of the first transpose, the order that its axes end up in, and the last one's sizes.
fn steps(graph: &Rewriter, node: &Node) -> Option<(Value, Vec<usize>, Vec<i64>)> {
    let Transpose { permutation } = node.downcast()?;
    let first = graph.solely_made_by::<Reshape>(node.inputs[0])?.1[0];
    graph.solely_made_by::<Transpose>(first)?;
    let merged = graph.fact(node.inputs[0]).dims.filter(|it| it.len() == permutation.len())?;
    let groups = merged_axes(&graph.fact(first).dims?, &merged)?;
    let order = permutation.iter().flat_map(|&axis| groups[axis].clone());
    let size = |&axis: &usize| match merged[axis] {
        Dim::Known(size) => i64::try_from(size).ok().filter(|&size| size > 0),
        _ => Some(-1),
    };
    Some((first, order.collect(), permutation.iter().map(size).collect::<Option<_>>()?))
}

/// The axes `before` that each axis `after` consists of. Only the first may be unknown.
fn merged_axes(before: &[Dim], after: &[Dim]) -> Option<Vec<Range<usize>>> {
    let (mut groups, mut end) = (Vec::new(), before.len());
    for dim in after.get(1..)?.iter().rev() {
        let (wanted, mut size, mut start) = (dim.known().filter(|&it| it > 0)?, 1_usize, end);
        while size != wanted {
            start = start.checked_sub(1)?;
            size = size.checked_mul(before[start].known()?)?;
        }
        groups.push(start..end);
        end = start;
    }
    groups.push(0..end);
    groups.reverse();
    Some(groups)
}
