//! Joins a depthwise convolution with the dense ones around it, whose results then stay in cache.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Graph, Result, Value};
use tenrun_ops::{Build, Conv, Pad};
use tenrun_tensor::{DType, Tensor};

use tenrun_optimize::matching::replace_values;

use crate::operators::SeparableConv;

/// The most input channels of a first layer with several taps. Wider ones are better off alone,
/// where Winograd's method may apply.
const MAX_STEM_CHANNELS: usize = 8;

pub fn join(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| {
        ConvNode::of(graph, node)
            .and_then(|layer| with_projection(graph, layer))
            .map_or(Ok(None), |it| it.build(graph))
    })?;
    replace_values(graph, |graph, node| {
        let depthwise = ConvNode::of(graph, node).filter(ConvNode::is_depthwise);
        let block = depthwise.map(|depthwise| Block::around(graph, depthwise, None));
        block.filter(|block| block.expand.is_some()).map_or(Ok(None), |block| block.build(graph))
    })
}

fn with_projection<'a>(graph: &'a Rewriter, project: ConvNode<'a>) -> Option<Block<'a>> {
    let depthwise = project.source(graph).filter(ConvNode::is_depthwise)?;
    project.is_pointwise().then(|| Block::around(graph, depthwise, Some(project)))
}

/// A convolution of `f32` images with constant weights of its own.
#[derive(Clone, Copy)]
struct ConvNode<'a> {
    conv: &'a Conv,
    inputs: &'a [Value],
    /// The shape of the weights.
    shape: [usize; 4],
}

impl<'a> ConvNode<'a> {
    fn of(graph: &Rewriter, node: &'a Node) -> Option<Self> {
        let (conv, inputs) = (node.downcast::<Conv>()?, &node.inputs[..]);
        // Joining shared weights would pack them twice.
        let weights = graph.constant_of(inputs[1]).filter(|_| graph.read_count(inputs[1]) == 1)?;
        let is_constant = inputs.get(2).is_none_or(|&bias| graph.constant_of(bias).is_some());
        let suits =
            is_constant && weights.dtype() == DType::F32 && conv.activation.kernel().is_some();
        suits.then_some(Self { conv, inputs, shape: weights.shape()[..].try_into().ok()? })
    }

    /// The layer that makes this one's input, if it has no residual and no other reader.
    fn source(&self, graph: &'a Rewriter) -> Option<Self> {
        let node =
            graph.producer(self.inputs[0]).filter(|_| graph.read_count(self.inputs[0]) == 1)?;
        Self::of(graph, node).filter(|layer| layer.inputs.len() < 4)
    }

    fn is_depthwise(&self) -> bool {
        self.conv.groups > 1 && (self.shape[0], self.shape[3]) == (self.conv.groups, 1)
    }

    fn is_pointwise(&self) -> bool {
        self.conv.groups == 1 && self.shape[1..3] == [1, 1] && self.conv.window.is_plain()
    }

    fn can_expand(&self) -> bool {
        self.is_pointwise() || self.conv.groups == 1 && self.shape[3] <= MAX_STEM_CHANNELS
    }
}

struct Block<'a> {
    expand: Option<ConvNode<'a>>,
    depthwise: ConvNode<'a>,
    project: Option<ConvNode<'a>>,
}

impl<'a> Block<'a> {
    fn around(graph: &'a Rewriter, depthwise: ConvNode<'a>, project: Option<ConvNode<'a>>) -> Self {
        Self { expand: depthwise.source(graph).filter(ConvNode::can_expand), depthwise, project }
    }

    fn build(self, graph: &Rewriter) -> Result<Option<Value>> {
        let Self { expand, depthwise, project } = self;
        let mut inputs = vec![expand.unwrap_or(depthwise).inputs[0]];
        for layer in expand.into_iter().chain([depthwise]).chain(project) {
            let bias = match layer.inputs.get(2) {
                Some(&bias) => bias,
                None => graph.constant(Tensor::zeros(DType::F32, [layer.shape[0]])?),
            };
            inputs.extend([layer.inputs[1], bias]);
        }
        let residual = project.unwrap_or(depthwise).inputs.get(3);
        let residual = residual.map(|&it| before_channel_padding(graph, it).unwrap_or((it, 0)));
        inputs.extend(residual.map(|(residual, _)| residual));
        let operator = SeparableConv {
            expand: expand.map(|layer| layer.conv.clone()),
            depthwise: depthwise.conv.clone(),
            project: project.map(|layer| layer.conv.clone()),
            residual_padding: residual.map_or(0, |(_, padding)| padding),
        };
        graph.apply(operator, &inputs).map(Some)
    }
}

/// The images that `value` is made of by appending channels of zeros, and how many.
fn before_channel_padding(graph: &Rewriter, value: Value) -> Option<(Value, usize)> {
    let (Pad::Constant, inputs) = graph.made_by(value)? else { return None };
    let [0, 0, 0, 0, 0, 0, 0, count] = graph.known_ints(inputs[1])?[..] else { return None };
    let adds_zeros = inputs.get(2).is_none_or(|&value| graph.known_number(value) == Some(0.0));
    adds_zeros.then_some((inputs[0], usize::try_from(count).ok()?))
}
