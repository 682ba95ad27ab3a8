//! Chains convolutions whose images may be too large for the cache.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Dim, Extent, Fact, Graph, Port, Result, Value};
use tenrun_kernels::{ConvMethod, DepthFirst};
use tenrun_ops::internals::Product;
use tenrun_ops::{Conv, QuantizedLayer};
use tenrun_optimize::matching::replace_values;
use tenrun_tensor::DType;

use crate::operators::{Chainable, ChainedConv, ConvChain, QuantizedResidual};
use crate::packing::conv;

/// All of a chain's weights are read for each band, so they must stay in the cache too.
const MOST_LAYERS: usize = 8;
const MOST_WEIGHTS: usize = 1 << 16;
/// About a colour picture of 300 by 300 pixels.
const LEAST_INPUT_ELEMENTS: usize = 1 << 18;

/// Where the weights are among a [`Conv`]'s inputs, and its residual.
const WEIGHTS: usize = 1;
const RESIDUAL: usize = 3;
/// Where a [`QuantizedLayer`] has the zero point of its image.
const ZERO_POINT: usize = QuantizedLayer::BIAS - 1;

pub fn join(graph: &mut Graph) -> Result<()> {
    let mut inputs = graph.entries.iter().flat_map(|entry| &entry.signature.inputs);
    let takes_large = inputs.any(may_take_large);
    replace_values(graph, |graph, node| {
        let Some(last) = Pieces::of_layer(graph, node) else { return Ok(None) };
        let is_large =
            bytes(&graph.fact(last.image)).known().map(|it| it >= DepthFirst::LEAST_BYTES);
        let is_inner = graph.read_count(last.image) == 1 && is_large.unwrap_or(takes_large);
        let source = graph.producer(last.image).filter(|_| is_inner);
        let first =
            source.and_then(|it| Pieces::of_chain(it).or_else(|| Pieces::of_layer(graph, it)));
        let Some(first) = first.filter(|it| it.layers.len() < MOST_LAYERS) else { return Ok(None) };
        let inputs =
            [vec![first.image], first.parameters, last.parameters, first.residuals, last.residuals];
        let chain = ConvChain { layers: [first.layers, last.layers].concat() };
        graph.apply(chain, &inputs.concat()).map(Some)
    })
}

/// An unknown batch is taken for one image.
fn bytes(image: &Fact) -> Dim {
    let Some([batch, sizes @ ..]) = image.dims() else { return Dim::from(None) };
    let factors = [batch.known(), image.dtype.size()].map(|it| Dim::Known(it.unwrap_or(1)));
    sizes.iter().chain(&factors).product()
}

/// Where inputs can be resized, no inner size is known, and the declared ones are the best guess.
fn may_take_large(input: &Port) -> bool {
    let Some([batch, sizes @ ..]) = input.shape.as_deref() else { return input.shape.is_none() };
    let elements = sizes.iter().map(Extent::fixed).product::<Dim>() * batch.fixed().unwrap_or(1);
    elements.known().is_none_or(|count| count >= LEAST_INPUT_ELEMENTS)
}

/// A chain of one layer or more, with its inputs sorted.
struct Pieces {
    layers: Vec<ChainedConv>,
    image: Value,
    parameters: Vec<Value>,
    residuals: Vec<Value>,
}

impl Pieces {
    fn of_chain(node: &Node) -> Option<Self> {
        let chain = node.downcast::<ConvChain>()?;
        let (parameters, residuals) = node.inputs[1..].split_at(chain.parameter_count());
        Some(Self {
            layers: chain.layers.clone(),
            image: node.inputs[0],
            parameters: parameters.to_vec(),
            residuals: residuals.to_vec(),
        })
    }

    fn of_layer(graph: &Rewriter, node: &Node) -> Option<Self> {
        let (kind, has_residual) = chainable(graph, node)?;
        let mut parameters = node.inputs.clone();
        let residuals = parameters.split_off(parameters.len() - usize::from(has_residual));
        let image = parameters.remove(kind.image_position());
        let weights = graph.constant_of(parameters[0])?.shape().clone();
        let suits = weights.len() == 4
            && weights.element_count().ok()? <= MOST_WEIGHTS
            && parameters.iter().all(|&it| graph.constant_of(it).is_some());
        let layers = vec![ChainedConv { kind, parameter_count: parameters.len(), has_residual }];
        suits.then_some(Self { layers, image, parameters, residuals })
    }
}

/// The node's operator, and whether it has a residual.
fn chainable(graph: &Rewriter, node: &Node) -> Option<(Chainable, bool)> {
    let gives_bytes = |layer: &QuantizedLayer| {
        let [x, zero_point] =
            [QuantizedLayer::X, ZERO_POINT].map(|at| graph.dtype(node.inputs[at]));
        matches!(layer.product, Product::Conv(_)) && layer.output.is_some() && x == zero_point
    };
    if let Some(layer) = node.downcast::<QuantizedLayer>() {
        return gives_bytes(layer).then(|| (Chainable::Bytes(layer.clone()), false));
    }
    if let Some(summed) = node.downcast::<QuantizedResidual>() {
        return gives_bytes(&summed.layer).then(|| (Chainable::Summed(summed.clone()), true));
    }
    let (layer, weights) = (node.downcast::<Conv>()?, graph.constant_of(node.inputs[WEIGHTS])?);
    // That method's choice of tiles depends on the image's height, and so would the result's bits.
    let is_along_lines = || {
        conv::layout(layer, &graph.fact(node.inputs[0]), weights.shape()).method
            == ConvMethod::WinogradLines
    };
    let suits = weights.dtype() == DType::F32
        && weights.shape().len() == 4
        && layer.activation.kernel().is_some()
        && !is_along_lines();
    suits.then(|| (Chainable::Floats(layer.clone()), node.inputs.len() > RESIDUAL))
}
