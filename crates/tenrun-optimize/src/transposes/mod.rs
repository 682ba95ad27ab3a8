//! Pushes transposes towards the outputs until they meet their inverses.
//!
//! Channels-first models have a transpose on each side of every convolution, and end up with one at
//! each end of the graph.

mod joining;
mod reshapes;

use std::sync::Arc;

pub use joining::join;
use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::{Folding, Rewriter, rewrite};
use tenrun_graph::{Dim, Graph, Operator, Result, Role, Value};
use tenrun_ops::*;

pub fn cancel(graph: &mut Graph) -> Result<()> {
    rewrite(graph, Folding::All, &mut |graph, node| {
        if let Some(Transpose { permutation }) = node.downcast() {
            return Ok(Some(vec![transpose(graph, node.inputs[0], permutation)?]));
        }
        if let Some(product) = node.downcast() {
            return absorb_into_product(graph, node, product);
        }
        if node.is::<Reshape>() {
            return Ok(reshapes::push_through(graph, node)?.map(|result| vec![result]));
        }
        let transposed = node.inputs.iter().find_map(|&input| graph.made_by::<Transpose>(input));
        match transposed {
            Some((Transpose { permutation }, _)) => {
                Push { graph, node, order: permutation }.through()
            }
            None => Ok(None),
        }
    })
}

/// Transposes `x`, merged with any transpose that made it.
pub(crate) fn transpose(graph: &Rewriter, x: Value, order: &[usize]) -> Result<Value> {
    let (source, order) = match graph.made_by::<Transpose>(x) {
        Some((Transpose { permutation: first }, inputs)) if first.len() == order.len() => {
            (inputs[0], order.iter().map(|&axis| first[axis]).collect())
        }
        _ => (x, order.to_vec()),
    };
    let is_identity = order.is_sorted() && graph.fact(source).rank() == Some(order.len());
    if is_identity { Ok(source) } else { graph.transpose(source, &order) }
}

fn absorb_into_product(
    graph: &Rewriter,
    node: &Node,
    product: &MatMul,
) -> Result<Option<Vec<Value>>> {
    let Some((Transpose { permutation }, source)) = graph.made_by(node.inputs[1]) else {
        return Ok(None);
    };
    let rank = permutation.len();
    if rank < 2 || !permutation.iter().copied().eq((0..rank - 2).chain([rank - 1, rank - 2])) {
        return Ok(None);
    }
    let inputs = [&node.inputs[..1], source, &node.inputs[2..]].concat();
    graph.apply_many(MatMul { transpose_b: !product.transpose_b, ..*product }, &inputs).map(Some)
}

/// Turns `node(transpose(x))` into `transpose(node(x))`.
struct Push<'a> {
    graph: &'a Rewriter,
    node: &'a Node,
    /// Axis `i` of the node's operands is axis `order[i]` of `x`.
    order: &'a [usize],
}

impl Push<'_> {
    fn through(&self) -> Result<Option<Vec<Value>>> {
        let Self { graph, node, order } = *self;
        if let Some(&ShapeOf { start, end }) = node.downcast() {
            let axes = graph.ints(&Vec::from_iter(order.iter().map(|&axis| axis as i64)));
            let shape = graph.shape_of(self.untransposed(node.inputs[0])?)?;
            return Ok(Some(vec![graph.gather(shape, graph.slice(axes, 0, start, end)?, 0)?]));
        }
        let Some((operator, operand_count, parameters)) = self.equivalent() else {
            return Ok(None);
        };
        let operands = &node.inputs[..operand_count];
        if !operands.iter().all(|&operand| self.is_cheap(operand)) {
            return Ok(None);
        }
        let inputs = operands.iter().map(|&operand| self.untransposed(operand));
        let inputs = inputs.chain(parameters.into_iter().map(Ok)).collect::<Result<Vec<_>>>()?;
        let outputs = graph.apply_shared(operator, &inputs)?;
        let order = self.result_order();
        let restore = |output| match graph.fact(output).rank() {
            Some(0) => Ok(output),
            _ => transpose(graph, output, &order),
        };
        outputs.into_iter().map(restore).collect::<Result<_>>().map(Some)
    }

    /// The operator for untransposed operands, the number of those, and its other inputs.
    fn equivalent(&self) -> Option<(Arc<dyn Operator>, usize, Vec<Value>)> {
        let Self { graph, node, order } = *self;
        let (same, all, mut rest) =
            (node.operator()?.clone(), node.inputs.len(), node.inputs[1..].to_vec());
        if node.role().is_elementwise() {
            return Some((same, all, Vec::new()));
        }
        if let Some(&Concat { axis }) = node.downcast() {
            // A cache looks small while its length is unknown, but would be copied for each token.
            let may_grow = |&part: &Value| {
                let len = internals::axis_size(&graph.fact(part), axis);
                graph.made_by::<Transpose>(part).is_none() && len.is_ok_and(|it| it == Dim::Unknown)
            };
            let axis = self.source_axis(axis).filter(|_| !node.inputs.iter().any(may_grow))?;
            return Some((Arc::new(Concat { axis }), all, Vec::new()));
        }
        graph.made_by::<Transpose>(node.inputs[0])?;
        let has_one_scale =
            rest.first().is_none_or(|&it| graph.fact(it).element_count() == 1.into());
        if node.role() == Role::Converts && has_one_scale || node.is::<DynamicQuantize>() {
            return Some((same, 1, rest));
        }
        if let Some(&Split { axis, parts }) = node.downcast() {
            return Some((Arc::new(Split { axis: self.source_axis(axis)?, parts }), 1, rest));
        }
        if let Some(&Softmax { axis, log }) = node.downcast() {
            let last = self.source_axis(axis).filter(|&axis| axis == order.len() as i64 - 1)?;
            return Some((Arc::new(Softmax { axis: last, log }), 1, rest));
        }
        if node.is::<Slice>() {
            rest[2] = self.source_axes(rest[2])?;
        } else if node.is::<Reduce>() {
            rest[0] = self.source_axes(*rest.first()?)?;
        } else {
            node.downcast::<Pad>()?;
            let (pads, inverse) = (graph.known_ints(rest[0])?, inverse(order));
            let sides = pads.chunks(order.len().max(1)).filter(|_| pads.len() == 2 * order.len());
            rest[0] = graph
                .ints(&Vec::from_iter(sides.flat_map(|side| inverse.iter().map(|&at| side[at]))));
        }
        Some((same, 1, rest))
    }

    /// Whether undoing the transpose for `operand` costs little or nothing.
    fn is_cheap(&self, operand: Value) -> bool {
        if let Some((Transpose { permutation }, _)) = self.graph.made_by(operand)
            && permutation == self.order
        {
            return true;
        }
        self.graph.fact(operand).dims().is_some_and(|dims| {
            let long_axes = dims.iter().filter(|&&dim| dim != Dim::Known(1)).count();
            let is_small =
                long_axes + 2 <= self.order.len() || self.graph.constant_of(operand).is_some();
            dims.len() <= self.order.len() && (is_small || long_axes == 0)
        })
    }

    fn untransposed(&self, operand: Value) -> Result<Value> {
        let rank = self.graph.rank(operand)?;
        let missing = Vec::from_iter(0..(self.order.len() - rank) as i64);
        match (rank, &missing[..]) {
            (_, []) => transpose(self.graph, operand, &inverse(self.order)),
            (0, _) => Ok(operand),
            _ => transpose(
                self.graph,
                self.graph.unsqueeze(operand, &missing)?,
                &inverse(self.order),
            ),
        }
    }

    /// The transpose that follows, which lacks the axes that a reduction drops.
    fn result_order(&self) -> Vec<usize> {
        let dropped: Vec<usize> = match self.node.downcast() {
            Some(Reduce { keep_axes: false, .. }) => {
                let axes = self.graph.known_ints(self.node.inputs[1]).unwrap_or_default();
                axes.into_iter().filter_map(|axis| Some(self.source_axis(axis)? as usize)).collect()
            }
            _ => Vec::new(),
        };
        let kept = self.order.iter().filter(|axis| !dropped.contains(axis));
        kept.clone().map(|axis| kept.clone().filter(|other| *other < axis).count()).collect()
    }

    fn source_axis(&self, axis: i64) -> Option<i64> {
        Some(self.order[resolve_axis(axis, self.order.len()).ok()?] as i64)
    }

    fn source_axes(&self, axes: Value) -> Option<Value> {
        let axes = self.graph.known_ints(axes)?.into_iter().map(|axis| self.source_axis(axis));
        Some(self.graph.ints(&axes.collect::<Option<Vec<_>>>()?))
    }
}

pub(crate) fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &axis)| inverse[axis] = position);
    inverse
}
