//! Joins a sum or a mean to the node that makes its terms.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Dim, Graph, Result, Value};
use tenrun_ops::internals::axis_flags;
use tenrun_ops::{Binary, Build, Reduce, Reduction, Unary};
use tenrun_optimize::matching::{Matching, replace_values};
use tenrun_optimize::quantized::bytes_behind;
use tenrun_tensor::DType;

use crate::operators::{SumOfLevels, SumOfSquares, Summation};

/// The kernel takes longer to finish a shorter row than to read it.
const LEAST_ROW: usize = 16;

/// What `node` computes, and its terms.
fn summation(graph: &Rewriter, node: &Node) -> Option<(Summation, Value)> {
    let (&Reduce { reduction, keep_axes }, &[terms, axes]) = (node.downcast()?, &node.inputs[..])
    else {
        return None;
    };
    let is_summed = axis_flags(&graph.known_ints(axes)?, graph.fact(terms).rank()?).ok()?;
    let axes = is_summed.iter().position(|&it| it)?..is_summed.iter().rposition(|&it| it)? + 1;
    let is_mean = reduction == Reduction::Mean;
    let suits = (is_mean || reduction == Reduction::Sum)
        && graph.dtype(terms) == DType::F32
        && !is_summed[axes.clone()].contains(&false);
    suits.then_some((Summation { axes, keep_axes, is_mean }, terms))
}

/// A sum of dequantized bytes.
pub fn join_levels(graph: &Rewriter, node: &Node) -> Result<Option<Value>> {
    let found =
        summation(graph, node).and_then(|(sum, terms)| Some((sum, bytes_behind(graph, terms)?)));
    found.map(|(sum, (bytes, from))| graph.apply(SumOfLevels(sum, from), &[bytes])).transpose()
}

/// Variances and Euclidean norms.
pub fn join_squares(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| {
        let Some((sum, terms)) = summation(graph, node) else { return Ok(None) };
        let dims = graph.fact(terms).dims.unwrap_or_default();
        let row = dims[sum.axes.start..].iter().product::<Dim>().known();
        if graph.read_count(terms) > 1 || row.is_some_and(|len| len < LEAST_ROW) {
            return Ok(None);
        }
        let operands = match graph.unary_operand(Unary::Square, terms) {
            Some(x) => {
                let difference = graph.binary_operands(Binary::Sub, x);
                Some(difference.filter(|_| graph.read_count(x) == 1).map_or(vec![x], Vec::from))
            }
            None => graph.binary_operands(Binary::SquaredDifference, terms).map(Vec::from),
        };
        operands.map(|operands| graph.apply(SumOfSquares(sum), &operands)).transpose()
    })
}
