//! Moves what follows a convolution or a dense layer into it: a constant scale and shift (which is
//! what batch normalization is), a residual, and an activation.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Graph, Result, Value};
use tenrun_ops::{Binary, BlockedMatMul, Build, Conv, ConvTranspose, MatMul, Reshape, Unary};
use tenrun_tensor::{DType, Tensor};

use crate::matching::{Matching, as_binary, either_order, replace_values};
use crate::narrow_form;

pub fn fuse(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| {
        if let Some(&activation) = node.downcast::<Unary>() {
            return with_activation(graph, node.inputs[0], activation);
        }
        let layer = match with_constant(graph, node)? {
            Some(layer) => Some(layer),
            None => with_residual(graph, node),
        };
        layer.map(|layer| layer.build(graph, Unary::Identity)).transpose()
    })
}

enum Kind {
    Conv(Conv),
    ConvTranspose(ConvTranspose),
    Dense(MatMul),
    Blocked(BlockedMatMul),
}

/// A layer with constant weights that has no activation yet.
struct Fusable {
    kind: Kind,
    /// The inputs before the bias. The second is the weights.
    operands: Vec<Value>,
    bias: Option<Value>,
    residual: Option<Value>,
    channels: usize,
}

impl Fusable {
    fn making(graph: &Rewriter, value: Value) -> Option<Self> {
        let node = graph.producer(value).filter(|_| graph.read_count(value) == 1)?;
        let (kind, activation, operand_count) = if let Some(conv) = node.downcast::<Conv>() {
            (Kind::Conv(conv.clone()), conv.activation, 2)
        } else if let Some(conv) = node.downcast::<ConvTranspose>() {
            (Kind::ConvTranspose(conv.clone()), conv.activation, 3)
        } else if let Some(&blocked) = node.downcast::<BlockedMatMul>() {
            (Kind::Blocked(blocked), blocked.activation, blocked.operand_count())
        } else {
            node.downcast::<MatMul>().map(|dense| (Kind::Dense(*dense), dense.activation, 2))?
        };
        let weights = graph.constant_of(node.inputs[1])?;
        let channels = match (&kind, &weights.shape()[..]) {
            (Kind::Blocked(blocked), _) => blocked.matrix.columns,
            _ if weights.dtype() != DType::F32 => return None,
            (Kind::Dense(MatMul { transpose_b: false, .. }), &[_, columns]) => columns,
            (Kind::Dense(_), &[rows, _]) => rows,
            (Kind::Dense(_), _) => return None,
            (_, sizes) => *sizes.first()?,
        };
        let (operands, addends) = node.inputs.split_at(operand_count);
        let (operands, bias, residual) =
            (operands.to_vec(), addends.first().copied(), addends.get(1).copied());
        (activation == Unary::Identity).then_some(Self { kind, operands, bias, residual, channels })
    }

    fn bias_or_zeros(&self, graph: &Rewriter) -> Result<Value> {
        self.bias
            .map_or_else(|| Ok(graph.constant(Tensor::zeros(DType::F32, [self.channels])?)), Ok)
    }

    fn scale(&mut self, graph: &Rewriter, function: Binary, factors: Value) -> Result<()> {
        let weights = self.operands[1];
        let mut sizes = vec![1; graph.rank(weights)?];
        sizes[usize::from(matches!(self.kind, Kind::Dense(MatMul { transpose_b: false, .. })))] =
            -1;
        self.operands[1] = graph.binary(function, weights, graph.reshape(factors, &sizes)?)?;
        self.bias = self.bias.map(|bias| graph.binary(function, bias, factors)).transpose()?;
        Ok(())
    }

    fn build(self, graph: &Rewriter, activation: Unary) -> Result<Value> {
        let bias =
            if self.residual.is_some() { Some(self.bias_or_zeros(graph)?) } else { self.bias };
        let inputs = Vec::from_iter(self.operands.into_iter().chain(bias).chain(self.residual));
        match self.kind {
            Kind::Conv(conv) => graph.apply(Conv { activation, ..conv }, &inputs),
            Kind::ConvTranspose(conv) => graph.apply(ConvTranspose { activation, ..conv }, &inputs),
            Kind::Dense(dense) => graph.apply(MatMul { activation, ..dense }, &inputs),
            Kind::Blocked(it) => graph.apply(BlockedMatMul { activation, ..it }, &inputs),
        }
    }
}

/// A dense layer's result is often reshaped before its activation.
fn with_activation(graph: &Rewriter, x: Value, activation: Unary) -> Result<Option<Value>> {
    let reshape = graph.solely_made_by::<Reshape>(x);
    let layer = Fusable::making(graph, reshape.map_or(x, |(_, inputs)| inputs[0]));
    let Some(layer) = layer.filter(|_| activation.kernel().is_some()) else { return Ok(None) };
    let result = layer.build(graph, activation)?;
    reshape
        .map_or(Ok(result), |(&reshape, inputs)| graph.apply(reshape, &[result, inputs[1]]))
        .map(Some)
}

/// The layer with a constant for each channel added, subtracted, multiplied or divided in.
fn with_constant(graph: &Rewriter, node: &Node) -> Result<Option<Fusable>> {
    let Some((function, [result, constant])) = as_binary(node) else { return Ok(None) };
    let (Some(mut layer), Some(len)) =
        (Fusable::making(graph, result), graph.vector_beside(constant, result))
    else {
        return Ok(None);
    };
    if len != 1 && len != layer.channels {
        return Ok(None);
    }
    let vector = graph.reshape(constant, &[-1])?;
    // Scaling would store shared weights twice, and narrow weights in 32 bits.
    let weights = layer.operands[1];
    let is_narrow = matches!(layer.kind, Kind::Blocked(_))
        || graph.constant_of(weights).as_ref().and_then(narrow_form).is_some();
    let can_scale = layer.residual.is_none() && graph.read_count(weights) == 1 && !is_narrow;
    match function {
        Binary::Add | Binary::Sub => {
            layer.bias = Some(graph.binary(function, layer.bias_or_zeros(graph)?, vector)?);
        }
        Binary::Mul | Binary::Div if can_scale && is_finite_scale(graph, function, vector)? => {
            layer.scale(graph, function, vector)?;
        }
        _ => return Ok(None),
    }
    Ok(Some(layer))
}

/// An infinite factor would turn zero weights into NaN.
fn is_finite_scale(graph: &Rewriter, function: Binary, factors: Value) -> Result<bool> {
    let Some(factors) = graph.constant_of(factors) else { return Ok(false) };
    let is_finite = |&x: &f32| if function == Binary::Div { x.recip() } else { x }.is_finite();
    Ok(factors.load()?.as_slice()?.iter().all(is_finite))
}

fn with_residual(graph: &Rewriter, node: &Node) -> Option<Fusable> {
    let (Binary::Add, operands) = as_binary(node)? else { return None };
    either_order(operands, |result, residual| {
        let layer = Fusable::making(graph, result)?;
        // An addend that broadcasts is computed apart, so fusing it would gain nothing.
        let may_match = graph.may_match(result, residual);
        let has_room = layer.residual.is_none() && !matches!(layer.kind, Kind::ConvTranspose(_));
        (may_match && has_room).then_some(Fusable { residual: Some(residual), ..layer })
    })
}
