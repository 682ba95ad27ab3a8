//! Sees each operator that multiplies as a [`Layer`].

use tenrun_graph::{Constant, Fact};
use tenrun_ops::internals::Product;
use tenrun_ops::*;
use tenrun_tensor::DType;

use super::geometry::Kind;
use super::packing::{Form, Source};
use super::{Layer, Positions, Weights};
use crate::formula::activation;
use crate::kernels::{Candidate, Choice, Refusal, require, window};

/// No sum of this many products of bytes overflows 32 bits.
const DEEPEST_OF_BYTES: usize = 1 << 15;

pub fn choose(candidate: &Candidate) -> Option<Choice> {
    let layer = (candidate
        .operator()
        .map(|it: MatMul| floats(candidate, Kind::Dense(it), it.activation, 2)))
    .or_else(|| {
        candidate
            .operator()
            .map(|it: Conv| floats(candidate, Kind::Conv(it.clone()), it.activation, 2))
    })
    .or_else(|| candidate.operator().map(|it| transposed(candidate, it)))
    .or_else(|| candidate.operator().map(|it| blocked(candidate, it)))
    .or_else(|| candidate.operator().map(|it| quantized(candidate, it)))
    .or_else(|| {
        candidate.operator().map(|IntegerMatMul| sums(candidate, Kind::Dense(MatMul::default())))
    })
    .or_else(|| {
        candidate.operator().map(|it: IntegerConv| sums(candidate, Kind::Conv(it.plain())))
    })?;
    Some(layer.and_then(|layer| {
        layer.kind.window().map_or(Ok(()), window::check)?;
        require(activation(layer.activation).is_some(), "its activation has no GPU kernel")?;
        if let Weights::Constant(source) = &layer.weights {
            source.check(candidate.gpu)?;
        }
        Ok(Box::new(layer) as _)
    }))
}

fn bare(kind: Kind, weights: Weights, absorbed: std::ops::Range<usize>, addends: usize) -> Layer {
    let positions = Positions { addends: addends - absorbed.len(), ..Positions::default() };
    Layer {
        kind,
        weights,
        absorbed,
        positions,
        host_inputs: Vec::new(),
        activation: Unary::Identity,
        output: None,
    }
}

/// `addends` is the position of the bias.
fn floats(
    candidate: &Candidate,
    kind: Kind,
    activation: Unary,
    addends: usize,
) -> Result<Layer, Refusal> {
    candidate.takes_floats()?;
    let source =
        candidate.constant(1).and_then(|weights| Source::new(&kind, weights, Form::Floats));
    let absorbed = if source.is_some() { 1..2 } else { 0..0 };
    Ok(Layer {
        activation,
        ..bare(kind, source.map_or(Weights::Computed, Weights::Constant), absorbed, addends)
    })
}

fn transposed(candidate: &Candidate, conv: ConvTranspose) -> Result<Layer, Refusal> {
    let layer = floats(candidate, Kind::Transposed(conv.clone()), conv.activation, 3)?;
    Ok(Layer { host_inputs: vec![2], ..layer })
}

fn blocked(candidate: &Candidate, product: BlockedMatMul) -> Result<Layer, Refusal> {
    let count = product.operand_count();
    let weights = (1..count)
        .map(|input| constant(candidate, input).cloned())
        .collect::<Result<Vec<_>, _>>()?;
    let source = Source::blocked(product.matrix, weights).ok_or_else(misfit)?;
    let layer = bare(Kind::Dense(MatMul::default()), Weights::Constant(source), 1..count, count);
    Ok(Layer { activation: product.activation, ..layer })
}

fn quantized(candidate: &Candidate, layer: QuantizedLayer) -> Result<Layer, Refusal> {
    let kind = match layer.product {
        Product::Conv(conv) => Kind::Conv(conv),
        Product::Dense(dense) => Kind::Dense(dense),
    };
    let (x, source) = (QuantizedLayer::X, levels(candidate, &kind, [0, 1])?);
    takes_bytes(candidate.fact(x), candidate.fact(QuantizedLayer::BIAS - 1))?;
    let positions =
        Positions { scales: Some(1), zero_point: Some(3), addends: QuantizedLayer::BIAS - x };
    Ok(Layer {
        positions,
        activation: layer.activation,
        output: layer.output,
        ..bare(kind, source, 0..x, x)
    })
}

fn sums(candidate: &Candidate, kind: Kind) -> Result<Layer, Refusal> {
    let source = levels(candidate, &kind, [1, 3])?;
    takes_bytes(candidate.fact(0), candidate.fact(2))?;
    let positions = Positions { scales: None, zero_point: Some(1), addends: 3 };
    Ok(Layer { positions, ..bare(kind, source, 1..2, 4) })
}

/// The weights and their zero points, which are at these positions.
fn levels(
    candidate: &Candidate,
    kind: &Kind,
    [weights, zero_points]: [usize; 2],
) -> Result<Weights, Refusal> {
    let zero_points = constant(candidate, zero_points)?;
    let source =
        Source::new(kind, constant(candidate, weights)?, Form::Levels(zero_points.clone()))
            .ok_or_else(misfit)?;
    let (count, rank) = (zero_points.fact().element_count(), zero_points.shape().len());
    require(
        count == 1.into() || count == source.columns.into() && rank == 1,
        "its zero points vary along the depth",
    )?;
    require(source.depth <= DEEPEST_OF_BYTES, "its sums could overflow")?;
    Ok(Weights::Constant(source))
}

fn takes_bytes(x: &Fact, zero_point: &Fact) -> Result<(), Refusal> {
    require(matches!(x.dtype, DType::I8 | DType::U8), format_args!("it multiplies {}", x.dtype))?;
    require(
        zero_point.dtype == x.dtype && zero_point.element_count() == 1.into(),
        "its input has several zero points",
    )
}

fn constant<'a>(candidate: &'a Candidate, input: usize) -> Result<&'a Constant, Refusal> {
    candidate.constant(input).ok_or_else(|| Refusal("its quantized weights are computed".into()))
}

fn misfit() -> Refusal {
    Refusal("its weights are not one matrix".into())
}
