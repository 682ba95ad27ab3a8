//! Keeps large 8-bit weights narrow in a dense layer whose input is float.
//!
//! The product is computed in float, and the kernel widens each weight as it reads it.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Result, Value};
use tenrun_ops::*;
use tenrun_tensor::DType;

use super::levels::dequantized_weights;

/// Smaller matrices stay in the cache as floats.
const LEAST_WEIGHTS: usize = 1 << 18;
/// Every block repeats its column's scale and zero point, and the last is padded.
const BLOCK_LEN: usize = 128;

pub fn keep(graph: &Rewriter, node: &Node) -> Result<Option<Value>> {
    let Some((dense, matrix, [levels, scales, zero_points])) = recognize(graph, node) else {
        return Ok(None);
    };
    let (columns, blocks) = (matrix.columns as i64, matrix.blocks() as i64);
    let by_column = if dense.transpose_b { levels } else { graph.transpose(levels, &[1, 0])? };
    let padding = graph.ints(&[0, 0, 0, blocks * BLOCK_LEN as i64 - matrix.depth as i64]);
    let levels = graph.apply(Pad::Constant, &[graph.cast(by_column, DType::U8)?, padding])?;
    let for_each_block = |parameter| {
        let column = graph.reshape(graph.cast(parameter, DType::F32)?, &[-1, 1])?;
        graph.expand(column, graph.ints(&[columns, blocks]))
    };
    let inputs = [node.inputs[0], levels, for_each_block(scales)?, for_each_block(zero_points)?];
    let product = BlockedMatMul { matrix, activation: dense.activation };
    graph.apply(product, &[&inputs[..], &node.inputs[2..]].concat()).map(Some)
}

/// The layer, its sizes, and the levels, scales and zero points of its weights.
fn recognize(graph: &Rewriter, node: &Node) -> Option<(MatMul, BlockedMatrix, [Value; 3])> {
    let dense = *node.downcast::<MatMul>()?;
    let output_axis = usize::from(!dense.transpose_b);
    let weights @ [levels, ..] = dequantized_weights(graph, node.inputs[1], output_axis)?;
    let shape: [usize; 2] = graph.constant_of(levels)?.shape()[..].try_into().ok()?;
    let (depth, columns, dtype) = (shape[1 - output_axis], shape[output_axis], graph.dtype(levels));
    let fits = weights.iter().all(|&it| graph.constant_of(it).is_some())
        && (dtype.is_integer() && dtype.bits() <= 8)
        && (depth >= BLOCK_LEN && depth * columns >= LEAST_WEIGHTS);
    let matrix = BlockedMatrix {
        depth,
        columns,
        bits: 8,
        block_len: BLOCK_LEN,
        has_zero_points: true,
        is_signed: dtype.integer_range()?.0 < 0,
        may_round_left: false,
    };
    fits.then_some((dense, matrix, weights))
}
