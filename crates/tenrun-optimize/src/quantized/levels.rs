//! Finds the integers behind a float value.

use tenrun_graph::Value;
use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_ops::{Dequantize, Encoding, IntegerConv, IntegerMatMul, encoding_of, resolve_axis};
use tenrun_tensor::DType;

/// Whether `node` turns levels into something else.
pub fn reads_levels(node: &Node) -> bool {
    node.is::<Dequantize>() || node.is::<IntegerMatMul>() || node.is::<IntegerConv>()
}

/// Whether `value` is known to have one element.
pub fn is_single(graph: &Rewriter, value: Value) -> bool {
    graph.fact(value).element_count() == 1.into()
}

/// The levels, scale and zero point that `value` is dequantized from, with one scale for all.
pub fn dequantized(graph: &Rewriter, value: Value) -> Option<[Value; 3]> {
    let &[levels, scale, zero_point] = graph.made_by::<Dequantize>(value)?.1 else { return None };
    let is_plain = is_single(graph, scale) && graph.dtype(levels) == graph.dtype(zero_point);
    is_plain.then_some([levels, scale, zero_point])
}

/// The same for constant weights, which may also have a scale for each index of `axis`.
pub fn dequantized_weights(graph: &Rewriter, value: Value, axis: usize) -> Option<[Value; 3]> {
    let (Dequantize { granularity }, inputs) = graph.made_by(value)?;
    let weights @ [levels, scales, _] = inputs.try_into().ok()?;
    let rank = graph.constant_of(levels)?.shape().len();
    let is_along_axis =
        granularity.block_size == 0 && resolve_axis(granularity.axis, rank) == Ok(axis);
    let fits = graph.dtype(scales) == DType::F32 && (is_along_axis || is_single(graph, scales));
    fits.then_some(weights)
}

/// A constant scale and zero point for bytes. The scale is one that keeps the order of numbers, and
/// that kernels can divide by another without overflow.
pub fn encoding(graph: &Rewriter, scale: Value, zero_point: Value) -> Option<Encoding> {
    let encoding = encoding_of(&graph.known(scale)?, &graph.known(zero_point)?)?;
    (1e-12..=1e12).contains(&encoding.scale).then_some(encoding)
}

/// The bytes that `value` is dequantized from.
pub fn bytes_behind(graph: &Rewriter, value: Value) -> Option<(Value, Encoding)> {
    let [levels, scale, zero_point] = dequantized(graph, value)?;
    Some((levels, encoding(graph, scale, zero_point)?))
}
