//! Joins a sum or a mean to the `Dequantize` before it, so that no floats are made to be summed.

use tenrun_graph::Value;
use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_ops::internals::axis_flags;
use tenrun_ops::{Build, Reduce, Reduction};
use tenrun_optimize::quantized::bytes_behind;
use tenrun_tensor::DType;

use crate::operators::LevelSum;

/// The operator that can stand for `node`, and its input.
pub fn recognize(graph: &Rewriter, node: &Node) -> Option<(LevelSum, Value)> {
    let (&Reduce { reduction, keep_axes }, &[x, axes]) = (node.downcast()?, &node.inputs[..])
    else {
        return None;
    };
    let (bytes, from) = bytes_behind(graph, x).filter(|_| graph.dtype(x) == DType::F32)?;
    let is_summed = axis_flags(&graph.known_ints(axes)?, graph.fact(x).rank()?).ok()?;
    let axes = is_summed.iter().position(|&it| it)?..is_summed.iter().rposition(|&it| it)? + 1;
    let is_mean = reduction == Reduction::Mean;
    let suits =
        (is_mean || reduction == Reduction::Sum) && !is_summed[axes.clone()].contains(&false);
    suits.then_some((LevelSum { from, axes, keep_axes, is_mean }, bytes))
}
