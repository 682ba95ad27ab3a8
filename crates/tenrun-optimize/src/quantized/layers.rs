//! Forms integer convolutions and dense layers, and moves their epilogues into them.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Result, Value};
use tenrun_ops::internals::Product;
use tenrun_ops::*;
use tenrun_tensor::{DType, Tensor};

use super::levels::{dequantized, dequantized_weights, is_single};
use crate::matching::{Matching, as_binary, either_order};

pub(super) fn form(
    graph: &Rewriter,
    node: &Node,
    takes: fn(DType) -> bool,
) -> Result<Option<Value>> {
    let layer =
        QuantizedNode::of_floats(graph, node).or_else(|| QuantizedNode::of_sums(graph, node));
    layer
        .filter(|it| it.has_kernel(graph) && takes(graph.dtype(it.inputs[QuantizedLayer::X])))
        .map(|layer| layer.build(graph))
        .transpose()
}

/// Moves a factor, a bias, a residual or an activation into the layer before it.
pub fn absorb(graph: &Rewriter, node: &Node) -> Result<Option<Value>> {
    let layer = match (node.downcast::<Unary>(), as_binary(node)) {
        (Some(&activation), _) if activation.kernel().is_some() => {
            QuantizedNode::open(graph, node.inputs[0]).map(|mut layer| {
                layer.operator.activation = activation;
                layer
            })
        }
        (_, Some((Binary::Add, operands))) => with_addend(graph, operands)?,
        (_, Some((Binary::Mul, operands))) => with_factor(graph, operands)?,
        _ => None,
    };
    layer.map(|layer| layer.build(graph)).transpose()
}

/// The layer that makes `x`, giving bytes in place of floats, if it can.
pub fn giving_bytes(graph: &Rewriter, x: Value, to: Encoding) -> Result<Option<Value>> {
    let Some(mut layer) = QuantizedNode::making(graph, x) else { return Ok(None) };
    let levels = graph.dtype(layer.inputs[QuantizedLayer::X]);
    let can = layer.operator.can_give_bytes(levels, layer.inputs.len());
    layer.operator.output = Some(to);
    can.then(|| layer.build(graph)).transpose()
}

/// A [`QuantizedLayer`] and its inputs.
struct QuantizedNode {
    operator: QuantizedLayer,
    inputs: Vec<Value>,
}

impl QuantizedNode {
    /// The layer that makes `value` in float, if nothing else reads that.
    fn making(graph: &Rewriter, value: Value) -> Option<Self> {
        let (operator, inputs) = graph.solely_made_by::<QuantizedLayer>(value)?;
        operator
            .output
            .is_none()
            .then(|| Self { operator: operator.clone(), inputs: inputs.to_vec() })
    }

    fn build(self, graph: &Rewriter) -> Result<Value> {
        graph.apply(self.operator, &self.inputs)
    }

    /// [`making`](Self::making), if the layer has no activation yet.
    fn open(graph: &Rewriter, value: Value) -> Option<Self> {
        Self::making(graph, value).filter(|layer| layer.operator.activation == Unary::Identity)
    }

    /// From a float layer whose weights are dequantized constants.
    fn of_floats(graph: &Rewriter, node: &Node) -> Option<Self> {
        let (product, activation) = match node.downcast::<Conv>() {
            Some(conv) => (Product::Conv(conv.clone()), conv.activation),
            None => {
                node.downcast::<MatMul>().map(|dense| (Product::Dense(*dense), dense.activation))?
            }
        };
        let [weights, scales, zero_points] =
            dequantized_weights(graph, node.inputs[1], product.output_axis())?;
        let has_kernel = |&[levels, _, zero_point]: &[Value; 3]| match graph.dtype(levels) {
            DType::I16 => graph.known_number(zero_point) == Some(0.0),
            dtype => is_byte(dtype),
        };
        let levels = dequantized(graph, node.inputs[0]).filter(has_kernel);
        // Floats are rounded only where the model says so.
        let [x, scale, zero_point] = levels.or_else(|| {
            let (RoundRows, inputs) = graph.made_by(node.inputs[0])?;
            Some([inputs[0], one(graph), one(graph)])
        })?;
        let inputs =
            [&[weights, zero_points, x, scales, scale, zero_point], &node.inputs[2..]].concat();
        Some(Self { operator: QuantizedLayer { product, activation, output: None }, inputs })
    }

    /// From a cast of exact sums to float, which ONNX's dynamic quantization then scales.
    fn of_sums(graph: &Rewriter, node: &Node) -> Option<Self> {
        node.downcast::<Cast>().filter(|cast| cast.0 == DType::F32)?;
        let sums =
            graph.producer(node.inputs[0]).filter(|_| graph.read_count(node.inputs[0]) == 1)?;
        let product = match sums.downcast::<IntegerConv>() {
            Some(conv) => Product::Conv(conv.plain()),
            None => sums.downcast::<IntegerMatMul>().map(|_| Product::Dense(MatMul::default()))?,
        };
        let [x, weights, zero_point, zero_points] = sums.inputs[..] else { return None };
        let inputs = vec![weights, zero_points, x, one(graph), one(graph), zero_point];
        (is_single(graph, zero_point) && graph.fact(zero_points).rank()? <= 1).then_some(Self {
            operator: QuantizedLayer { product, activation: Unary::Identity, output: None },
            inputs,
        })
    }

    fn has_kernel(&self, graph: &Rewriter) -> bool {
        let (weights, x) =
            (graph.fact(self.inputs[0]), graph.dtype(self.inputs[QuantizedLayer::X]));
        weights.dtype == graph.dtype(self.inputs[1]) && self.operator.product.suits(x, &weights)
    }

    fn channels(&self, graph: &Rewriter) -> usize {
        graph
            .fact(self.inputs[0])
            .shape()
            .map_or(0, |shape| shape[self.operator.product.output_axis()])
    }

    fn add_missing_bias(&mut self, graph: &Rewriter) -> Result<()> {
        if self.inputs.len() == QuantizedLayer::BIAS {
            self.inputs.push(graph.constant(Tensor::zeros(DType::F32, [self.channels(graph)])?));
        }
        Ok(())
    }
}

fn one(graph: &Rewriter) -> Value {
    graph.constant(Tensor::scalar(1f32))
}

/// The layer that makes one operand, with the other as its bias or residual.
fn with_addend(graph: &Rewriter, operands: [Value; 2]) -> Result<Option<QuantizedNode>> {
    let found = either_order(operands, |result, addend| {
        let layer = QuantizedNode::open(graph, result)?;
        let is_bias = graph
            .vector_beside(addend, result)
            .is_some_and(|len| len == 1 || len == layer.channels(graph));
        let is_residual =
            layer.inputs.len() <= QuantizedLayer::RESIDUAL && graph.may_match(addend, result);
        (is_bias || is_residual && !is_constant(graph, addend)).then_some((layer, addend, is_bias))
    });
    let Some((mut layer, addend, is_bias)) = found else { return Ok(None) };
    layer.add_missing_bias(graph)?;
    if is_bias {
        let bias = &mut layer.inputs[QuantizedLayer::BIAS];
        *bias = graph.add(*bias, graph.reshape(addend, &[-1])?)?;
    } else {
        layer.inputs.push(addend);
    }
    Ok(Some(layer))
}

/// Whether `value` is a constant, or one that waits to be dequantized.
fn is_constant(graph: &Rewriter, value: Value) -> bool {
    let levels = graph.made_by::<Dequantize>(value).map_or(value, |(_, inputs)| inputs[0]);
    graph.constant_of(levels).is_some()
}

/// The layer that makes one operand, with the other as a factor of each channel's scale.
fn with_factor(graph: &Rewriter, operands: [Value; 2]) -> Result<Option<QuantizedNode>> {
    let found = either_order(operands, |result, factor| {
        let layer = QuantizedNode::open(graph, result)
            .filter(|it| it.inputs.len() == QuantizedLayer::BIAS)?;
        let fits = graph
            .length_beside(factor, result)
            .is_some_and(|len| len == 1 || len == layer.channels(graph));
        fits.then_some((layer, factor))
    });
    let Some((mut layer, factor)) = found else { return Ok(None) };
    let scales = &mut layer.inputs[QuantizedLayer::SCALES];
    *scales = match graph.known_number(*scales) {
        Some(1.0) => factor,
        _ => graph.mul(graph.reshape(*scales, &[-1])?, graph.reshape(factor, &[-1])?)?,
    };
    Ok(Some(layer))
}
