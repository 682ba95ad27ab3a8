//! Drops nodes that do nothing, and puts the rest in the one form that later passes look for.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Dim, Graph, Result, Role, Value};
use tenrun_ops::{Binary, Build, Cast, Reshape, Transpose, Unary};
use tenrun_tensor::DType;

use crate::matching::{Matching, as_binary, replace_values};
use crate::narrow_form;

pub fn simplify(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| {
        if let Some(&Cast(dtype)) = node.downcast() {
            return Ok(Some(node.inputs[0]).filter(|&x| graph.dtype(x) == dtype));
        }
        if node.role() == Role::Selects {
            return from_narrow_table(graph, node);
        }
        if node.is::<Reshape>() {
            return Ok(before_reshapes(graph, node));
        }
        if let Some(Transpose { permutation }) = node.downcast() {
            let sizes = as_reshape(graph, node.inputs[0], permutation);
            return sizes
                .map(|sizes| graph.reshape_to(node.inputs[0], graph.ints(&sizes)))
                .transpose();
        }
        match node.downcast() {
            Some(Unary::Identity) => Ok(Some(node.inputs[0])),
            Some(&Unary::Clamp { min, max }) => clamp(graph, node.inputs[0], min, max).map(Some),
            _ => binary(graph, node),
        }
    })
}

/// Picks from a table of 16-bit floats, and widens only what was picked.
fn from_narrow_table(graph: &Rewriter, node: &Node) -> Result<Option<Value>> {
    let table = graph.constant_of(node.inputs[0]).as_ref().and_then(narrow_form);
    let (Some(table), Some(operator)) = (table, node.operator()) else { return Ok(None) };
    let inputs = [&[graph.constant(table)], &node.inputs[1..]].concat();
    graph.cast(graph.apply_shared(operator.clone(), &inputs)?[0], DType::F32).map(Some)
}

/// Skips a reshape that changes nothing, or that the next one undoes.
fn before_reshapes(graph: &Rewriter, node: &Node) -> Option<Value> {
    let (x, dims) = (node.inputs[0], graph.fact(node.outputs[0]).dims?);
    // One size follows from the others, unless the run asks for it, and may ask wrongly.
    let is_fixed = match dims.iter().filter(|dim| dim.known().is_none()).count() {
        0 => true,
        1 => graph.known_ints(node.inputs[1]).is_some() && !dims.contains(&Dim::Known(0)),
        _ => false,
    };
    let source = graph.made_by::<Reshape>(x).map_or(x, |(_, inputs)| inputs[0]);
    [source, x].into_iter().find(|&value| is_fixed && graph.fact(value).dims() == Some(&dims))
}

/// The result's sizes, if a transpose moves only axes of size 1.
fn as_reshape(graph: &Rewriter, x: Value, permutation: &[usize]) -> Option<Vec<i64>> {
    let dims = graph.fact(x).dims?;
    let keeps_order = permutation.iter().filter(|&&axis| dims[axis] != Dim::Known(1)).is_sorted();
    let size = |&axis: &usize| dims[axis].known().map_or(-1, |size| size as i64);
    let sizes = Vec::from_iter(permutation.iter().map(size));
    (keeps_order && sizes.iter().filter(|&&size| size < 1).count() <= 1).then_some(sizes)
}

fn binary(graph: &Rewriter, node: &Node) -> Result<Option<Value>> {
    let Some((function, [left, right])) = as_binary(node) else { return Ok(None) };
    // The executor overwrites the left operand, which it cannot do to a constant.
    let commutes = matches!(function, Binary::Add | Binary::Mul | Binary::Min | Binary::Max);
    let swap = commutes && graph.constant_of(left).is_some();
    let (x, other) = if swap { (right, left) } else { (left, right) };
    let (number, is_f32) = (graph.scalar_beside(other, x), graph.dtype(x) == DType::F32);
    let bound = number.filter(|number| is_f32 && !number.is_nan()).map(|number| number as f32);
    Ok(Some(match (function, number, bound) {
        (Binary::Mul | Binary::Div | Binary::Pow, Some(1.0), _) if !graph.dtype(x).is_complex() => {
            x
        }
        (Binary::Pow, Some(2.0), _) => graph.unary(Unary::Square, x)?,
        (Binary::Pow, Some(3.0), _) if is_f32 => graph.mul(graph.unary(Unary::Square, x)?, x)?,
        (Binary::Mul, ..) if x == other && is_f32 => graph.unary(Unary::Square, x)?,
        (Binary::Max, _, Some(min)) => clamp(graph, x, min, f32::INFINITY)?,
        (Binary::Min, _, Some(max)) => clamp(graph, x, f32::NEG_INFINITY, max)?,
        _ if swap => graph.binary(function, x, other)?,
        _ => return Ok(None),
    }))
}

/// Clamps `x`, or what `x` is a clamp of.
fn clamp(graph: &Rewriter, x: Value, min: f32, max: f32) -> Result<Value> {
    let inner = match graph.solely_made_by(x) {
        Some((Unary::Relu, inputs)) => Some((inputs[0], 0.0, f32::INFINITY)),
        Some((&Unary::Clamp { min, max }, inputs)) => Some((inputs[0], min, max)),
        _ => None,
    };
    let (x, min, max) = match inner {
        Some((source, low, high)) if low <= high && min <= max => {
            (source, low.clamp(min, max), high.clamp(min, max))
        }
        _ => (x, min, max),
    };
    graph.unary(
        if (min, max) == (0.0, f32::INFINITY) { Unary::Relu } else { Unary::Clamp { min, max } },
        x,
    )
}
