//! The patterns that passes look for. The bits of `flaws` each spoil one part, so that most
//! patterns come out as something that only resembles what a pass wants.
//!
//! Each takes and gives a batch of cubes.

use tenrun_graph::{Builder, Result, Value};
use tenrun_ops::*;
use tenrun_tensor::{DType, Tensor};

use crate::harness::{conv, weights};
use crate::random_graphs::SIDE;

pub type Pattern = fn(&Builder, Value, Flaws) -> Result<Value>;

pub const PATTERNS: [Pattern; 8] =
    [attention, layer_norm, gelu, hard_swish, padded_conv, scaled_layer, byte_weights, unit_axis];

#[derive(Clone, Copy)]
pub struct Flaws(pub usize);

impl Flaws {
    fn pick<T>(self, bit: usize, right: T, wrong: T) -> T {
        if self.0 >> bit & 1 == 0 { right } else { wrong }
    }
}

fn attention(b: &Builder, x: Value, flaws: Flaws) -> Result<Value> {
    let keys = b.transpose(b.unary(Unary::Neg, x)?, &flaws.pick(0, [0, 1, 3, 2], [0, 3, 1, 2]))?;
    let scores = b.mul(b.matmul(weights(b, &[1, SIDE, SIDE, SIDE]), keys)?, 0.5)?;
    let is_visible = b.constant(Tensor::from_fn([SIDE, SIDE], |at| at % SIDE <= at / SIDE)?);
    let hidden = b.scalar(DType::F32, flaws.pick(1, f32::NEG_INFINITY, -2.0))?;
    let choices = flaws.pick(2, [scores, hidden], [hidden, scores]);
    let mut masked = b.apply(Select, &[is_visible, choices[0], choices[1]])?;
    if flaws.pick(3, false, true) {
        masked = b.add(masked, weights(b, &[SIDE]))?;
    }
    let probabilities = b.apply(Softmax { axis: flaws.pick(4, 3, 2), log: false }, &[masked])?;
    b.matmul(probabilities, flaws.pick(5, weights(b, &[1, SIDE, SIDE, SIDE]), x))
}

fn layer_norm(b: &Builder, x: Value, flaws: Flaws) -> Result<Value> {
    let mean = |x, bit| b.reduce(Reduction::Mean, x, &[flaws.pick(bit, -1, 2)], true);
    let deviation = b.sub(x, mean(x, 0)?)?;
    let variance = mean(b.binary(Binary::Pow, flaws.pick(1, deviation, x), 2.0)?, 2)?;
    let normalized = b.div(deviation, b.unary(Unary::Sqrt, b.add(variance, 0.1)?)?)?;
    let scaled = b.mul(normalized, weights(b, flaws.pick(3, &[SIDE][..], &[SIDE, 1])))?;
    b.binary(flaws.pick(4, Binary::Add, Binary::Sub), scaled, weights(b, &[SIDE]))
}

fn gelu(b: &Builder, x: Value, flaws: Flaws) -> Result<Value> {
    let inner = flaws.pick(0, x, b.unary(Unary::Abs, x)?);
    let argument = b.div(inner, flaws.pick(1, std::f32::consts::SQRT_2, 1.4))?;
    let gate = b.unary(flaws.pick(2, Unary::Erf, Unary::Tanh), argument)?;
    b.mul(b.mul(x, b.add(gate, flaws.pick(3, 1.0, 1.01))?)?, flaws.pick(4, 0.5, 0.51))
}

fn hard_swish(b: &Builder, x: Value, flaws: Flaws) -> Result<Value> {
    let shifted = b.add(x, flaws.pick(0, 3.0, 2.9))?;
    let gate = b.min(b.max(shifted, flaws.pick(1, 0.0, 2.5))?, flaws.pick(2, 6.0, 2.0))?;
    b.div(b.mul(x, gate)?, flaws.pick(3, 6.0, 5.9))
}

fn padded_conv(b: &Builder, x: Value, flaws: Flaws) -> Result<Value> {
    let pads = b.ints(&flaws.pick(0, [0, 1, 1, 0, 0, 1, 1, 0], [0, 3, 1, 0, 0, -1, 1, 0]));
    let padded = match flaws.pick(1, Pad::Constant, Pad::Edge) {
        Pad::Constant => {
            b.apply(Pad::Constant, &[x, pads, b.scalar(DType::F32, flaws.pick(2, 0, 1))?])
        }
        mode => b.apply(mode, &[x, pads]),
    };
    let layer = Conv { window: Window::plain(2), groups: 1, activation: Unary::Identity };
    b.apply(layer, &[padded?, weights(b, &[SIDE, 3, 3, SIDE])])
}

fn scaled_layer(b: &Builder, x: Value, flaws: Flaws) -> Result<Value> {
    let mut y = flaws.pick(0, conv(b, x, SIDE)?, b.matmul(x, weights(b, &[SIDE, SIDE]))?);
    y = b.unary(flaws.pick(1, Unary::Identity, Unary::Relu), y)?;
    let factors = Tensor::from([0.5f32, flaws.pick(2, 2.0, 0.0), -1.0]);
    y = b.mul(y, b.constant(factors.into_shape(flaws.pick(3, [1, SIDE], [SIDE, 1]))?))?;
    b.unary(Unary::Relu, b.add(y, flaws.pick(4, x, b.slice(x, 2, 0, 1)?))?)
}

/// Some weights are zero, so an outlier in their row must not show in their column.
fn byte_weights(b: &Builder, x: Value, flaws: Flaws) -> Result<Value> {
    let levels = b.constant(Tensor::new([SIDE, SIDE], [100i8, 0, 0, 0, 127, -3, 0, 9, -128])?);
    let parameters = [Tensor::from([0.01f32, 0.02, 0.005]), Tensor::scalar(flaws.pick(0, 0i8, 9))];
    let [scales, zero_point] = parameters.map(|it| b.constant(it));
    let dequantize = Dequantize { granularity: Granularity::along(flaws.pick(1, 1, 0)) };
    b.matmul(x, b.apply(dequantize, &[levels, scales, zero_point])?)
}

/// A transpose that moves only an axis of size 1 is a reshape.
fn unit_axis(b: &Builder, x: Value, flaws: Flaws) -> Result<Value> {
    let thin = b.slice(x, 1, 0, flaws.pick(0, 1, 2))?;
    let moved = b.transpose(b.slice(thin, 3, 0, flaws.pick(1, 3, 0))?, &[1, 0, 2, 3])?;
    b.add(x, b.reduce(Reduction::Sum, moved, &[0, 1, 3], true)?)
}
