//! Arithmetic, activations, comparisons and conversions.

use tenrun_graph::Operator;

use super::prelude::*;
use crate::schema::options::Activation;

pub fn rules() -> Rules {
    vec![
        one("ABS", |it| unary(it, Unary::Abs)),
        one("CEIL", |it| unary(it, Unary::Ceil)),
        one("COS", |it| unary(it, Unary::Cos)),
        one("ELU", |it| unary(it, Unary::Elu { alpha: 1.0 })),
        one("EXP", |it| unary(it, Unary::Exp)),
        one("FLOOR", |it| unary(it, Unary::Floor)),
        one("GELU", gelu),
        one("HARD_SWISH", |it| unary(it, Unary::HardSwish)),
        one("LEAKY_RELU", leaky_relu),
        one("LOG", |it| unary(it, Unary::Log)),
        one("LOGICAL_NOT", |it| unary(it, Unary::Not)),
        one("LOGISTIC", |it| unary(it, Unary::Sigmoid)),
        one("NEG", |it| unary(it, Unary::Neg)),
        one("RELU", |it| unary(it, Unary::Relu)),
        one("RELU6", |it| unary(it, Unary::Clamp { min: 0.0, max: 6.0 })),
        one("RELU_0_TO_1", |it| unary(it, Unary::Clamp { min: 0.0, max: 1.0 })),
        one("RELU_N1_TO_1", |it| unary(it, Unary::Clamp { min: -1.0, max: 1.0 })),
        one("ROUND", |it| unary(it, Unary::Round)),
        one("RSQRT", |it| unary(it, Unary::Rsqrt)),
        one("SIGN", |it| unary(it, Unary::Sign)),
        one("SIN", |it| unary(it, Unary::Sin)),
        one("SQRT", |it| unary(it, Unary::Sqrt)),
        one("SQUARE", |it| unary(it, Unary::Square)),
        one("TANH", |it| unary(it, Unary::Tanh)),
        one("ADD", |it| fused(it, Binary::Add, it.options::<options::Add>()?.activation)),
        one("SUB", |it| fused(it, Binary::Sub, it.options::<options::Sub>()?.activation)),
        one("MUL", multiply),
        one("DIV", |it| fused(it, Binary::Div, it.options::<options::Div>()?.activation)),
        one("ADD_N", add_all),
        one("ATAN2", |it| binary(it, Binary::Atan2)),
        one("BITWISE_XOR", |it| binary(it, Binary::Xor)),
        one("FLOOR_DIV", |it| binary(it, Binary::FloorDiv)),
        one("FLOOR_MOD", |it| binary(it, Binary::Mod)),
        one("LOGICAL_AND", |it| binary(it, Binary::And)),
        one("LOGICAL_OR", |it| binary(it, Binary::Or)),
        one("MAXIMUM", |it| binary(it, Binary::Max)),
        one("MINIMUM", |it| binary(it, Binary::Min)),
        one("POW", |it| binary(it, Binary::Pow)),
        one("PRELU", |it| binary(it, Binary::PRelu)),
        one("RIGHT_SHIFT", shift_right),
        one("SQUARED_DIFFERENCE", |it| binary(it, Binary::SquaredDifference)),
        one("EQUAL", |it| binary(it, Compare::Equal)),
        one("NOT_EQUAL", |it| binary(it, Compare::NotEqual)),
        one("GREATER", |it| binary(it, Compare::Greater)),
        one("GREATER_EQUAL", |it| binary(it, Compare::GreaterOrEqual)),
        one("LESS", |it| binary(it, Compare::Less)),
        one("LESS_EQUAL", |it| binary(it, Compare::LessOrEqual)),
        one("SELECT", select_rows),
        one("SELECT_V2", |it| it.apply(Select, &it.raws::<3>()?)),
        one("BUCKETIZE", bucketize),
        one("CAST", |it| it.as_output(it.raw(0)?, 0)),
        one("DENSIFY", |it| it.raw(0)),
        one("DEQUANTIZE", |it| it.real(0)),
        one("QUANTIZE", quantize),
        one("FAKE_QUANT", fake_quantize),
    ]
}

/// Levels of 32 bits have more digits than a `float32`, so they go through `float64`.
fn quantize(node: &Node) -> Result<Value> {
    let (from, to) = (node.tensor(0)?, node.output(0)?);
    let (Some(old), Some(new), true) =
        (from.levels(), to.levels(), [from.dtype, to.dtype].contains(&DType::I32))
    else {
        return node.real(0);
    };
    let [scale, zero_point] = node.parameters(old, from.dtype)?;
    let dequantize = Dequantize { granularity: Granularity::along(old.axis as i64) };
    let reals =
        node.apply(dequantize, &[node.raw(0)?, node.cast(scale, DType::F64)?, zero_point])?;
    node.quantize(reals, new, to.dtype)
}

fn unary(node: &Node, function: Unary) -> Result<Value> {
    node.unary(function, node.real(0)?)
}

fn binary(node: &Node, operator: impl Operator) -> Result<Value> {
    node.binary(operator, node.real(0)?, node.real(1)?)
}

fn fused(node: &Node, operator: Binary, activation: Activation) -> Result<Value> {
    node.activate(binary(node, operator)?, activation)
}

fn multiply(node: &Node) -> Result<Value> {
    fused(node, Binary::Mul, node.options::<options::Mul>()?.activation)
}

fn gelu(node: &Node) -> Result<Value> {
    let options::Gelu { approximate } = node.options()?;
    unary(node, if approximate { Unary::GeluTanh } else { Unary::Gelu })
}

fn leaky_relu(node: &Node) -> Result<Value> {
    let options::LeakyRelu { alpha } = node.options()?;
    unary(node, Unary::LeakyRelu { alpha })
}

fn add_all(node: &Node) -> Result<Value> {
    (1..node.input_count()).try_fold(node.real(0)?, |sum, input| node.add(sum, node.real(input)?))
}

/// The amount is clamped to the width of the type.
fn shift_right(node: &Node) -> Result<Value> {
    let [x, amount] = node.raws()?;
    let amount = node.min(node.max(amount, 0)?, node.dtype(x).bits() as i64 - 1)?;
    node.binary(Binary::ShiftRight, x, amount)
}

/// A vector of conditions runs along the first axis, where broadcasting would take the last.
fn select_rows(node: &Node) -> Result<Value> {
    let [mut condition, if_true, if_false] = node.raws()?;
    if node.rank_of(0)? == 1
        && let rank @ 2.. = node.rank_of(1)? as i64
    {
        condition = node.unsqueeze(condition, &Vec::from_iter(1..rank))?;
    }
    node.select(condition, if_true, if_false)
}

/// Counts the boundaries that an element has reached.
fn bucketize(node: &Node) -> Result<Value> {
    let options::Bucketize { boundaries } = node.options()?;
    ensure!(boundaries.is_sorted(), "the boundaries {boundaries:?} are not sorted");
    let x = node.unsqueeze(node.cast(node.raw(0)?, DType::F64)?, &[-1])?;
    let boundaries = node.constant(Tensor::from(boundaries).cast(DType::F64)?);
    let reached = node.unary(Unary::Not, node.binary(Compare::Less, x, boundaries)?)?;
    node.reduce(Reduction::Sum, node.cast(reached, DType::I32)?, &[-1], false)
}

/// Rounds to the levels of a range that is nudged until 0 is one of them.
fn fake_quantize(node: &Node) -> Result<Value> {
    let options::FakeQuant { min, max, num_bits, narrow_range } = node.options()?;
    ensure!((2..=16).contains(&num_bits), "num_bits must be from 2 to 16, but is {num_bits}");
    ensure!(min < max, "min is {min}, which is not below max, {max}");
    let (first, last) = (f32::from(narrow_range), ((1 << num_bits) - 1) as f32);
    let scale = (max - min) / (last - first);
    let zero_point = (first - min / scale).clamp(first, last).round();
    let (min, max) = ((first - zero_point) * scale, (last - zero_point) * scale);
    let steps = node.mul(node.sub(unary(node, Unary::Clamp { min, max })?, min)?, 1.0 / scale)?;
    node.add(node.mul(node.unary(Unary::Floor, node.add(steps, 0.5)?)?, scale)?, min)
}
