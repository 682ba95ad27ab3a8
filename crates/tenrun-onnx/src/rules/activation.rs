//! Activation functions.

use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        rule("Celu", 12.., celu),
        rule("Clip", 1.., clip),
        rule("Elu", 1.., |node| node.forward::<1>(Unary::Elu { alpha: alpha(node, 1.0)? })),
        rule("GeGLU", 29.., |node| node.mul(gelu(node)?, node.input(1)?)),
        rule("Gelu", 20.., gelu),
        rule("HardSigmoid", 1.., hard_sigmoid),
        rule("HardSwish", 14.., |node| node.forward::<1>(Unary::HardSwish)),
        rule("LeakyRelu", 1.., leaky_relu),
        rule("LogSoftmax", 1..=12, |node| over_flattened(node, |x| softmax(node, x, -1, true))),
        rule("LogSoftmax", 13.., |node| softmax(node, node.input(0)?, last_axis(node)?, true)),
        rule("Mish", 18.., mish),
        rule("PRelu", 1..=6, prelu_by_channel),
        rule("PRelu", 7.., |node| node.forward::<2>(Binary::PRelu)),
        rule("Relu", 1.., |node| node.forward::<1>(Unary::Relu)),
        rule("Selu", 1..=5, |node| selu(node, 1.6732, 1.0507)),
        rule("Selu", 6.., |node| selu(node, 1.673_263_2, 1.050_701)),
        rule("Shrink", 9.., shrink),
        rule("Sigmoid", 1.., |node| node.forward::<1>(Unary::Sigmoid)),
        rule("Softmax", 1..=12, |node| over_flattened(node, |x| softmax(node, x, -1, false))),
        rule("Softmax", 13.., |node| softmax(node, node.input(0)?, last_axis(node)?, false)),
        rule("Softplus", 1.., |node| node.forward::<1>(Unary::Softplus)),
        rule("Softsign", 1.., softsign),
        rule("SwiGLU", 28.., |node| node.mul(swish(node, 1.0)?, node.input(1)?)),
        rule("Swish", 24.., |node| swish(node, 1.0)),
        rule("ThresholdedRelu", 1.., thresholded_relu),
    ]
}

fn alpha(node: &Node, default: f32) -> Result<f32> {
    node.get_or("alpha", default)
}

fn celu(node: &Node) -> Result<Value> {
    let alpha = alpha(node, 1.0)?;
    node.widened(|x| {
        let curve = node.mul(node.unary(Unary::Expm1, node.div(x, alpha)?)?, alpha)?;
        node.add(node.max(x, 0)?, node.min(curve, 0)?)
    })
}

fn clip(node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let bound = |name, position| {
        node.moved(name, 11, position)?.map(|it| node.item(node.cast_like(it, x)?)).transpose()
    };
    let (least, greatest) = (bound("min", 1)?, bound("max", 2)?);
    let known = |bound: Option<Value>, open: f32| {
        let number = bound.map_or(Some(open.into()), |bound| node.known_number(bound))?;
        Some(number as f32).filter(|&narrow| f64::from(narrow) == number)
    };
    if let Some((min, max)) = known(least, f32::NEG_INFINITY).zip(known(greatest, f32::INFINITY))
        && matches!(node.dtype(x), DType::F64 | DType::F32 | DType::F16 | DType::BF16)
        && min <= max
    {
        return node.unary(Unary::Clamp { min, max }, x);
    }
    let raised = least.map_or(Ok(x), |least| node.max(x, least))?;
    greatest.map_or(Ok(raised), |greatest| node.min(raised, greatest))
}

fn gelu(node: &Node) -> Result<Value> {
    let forms = [("none", Unary::Gelu), ("tanh", Unary::GeluTanh)];
    node.forward::<1>(node.choice("approximate", &forms)?)
}

fn hard_sigmoid(node: &Node) -> Result<Value> {
    let (alpha, beta) = (alpha(node, 0.2)?, node.get_or("beta", 0.5)?);
    node.forward::<1>(Unary::HardSigmoid { alpha, beta })
}

fn leaky_relu(node: &Node) -> Result<Value> {
    node.forward::<1>(Unary::LeakyRelu { alpha: alpha(node, 0.01)? })
}

fn mish(node: &Node) -> Result<Value> {
    node.widened(|x| node.mul(x, node.unary(Unary::Tanh, node.unary(Unary::Softplus, x)?)?))
}

/// Before version 7, a vector has a slope for each channel.
fn prelu_by_channel(node: &Node) -> Result<Value> {
    let [x, slope] = node.inputs()?;
    let trailing = if node.rank(slope)? == 1 { node.rank(x)?.saturating_sub(2) } else { 0 };
    node.binary(Binary::PRelu, x, node.with_trailing_axes(slope, trailing)?)
}

fn selu(node: &Node, default_alpha: f32, default_gamma: f32) -> Result<Value> {
    let (alpha, gamma) = (alpha(node, default_alpha)?, node.get_or("gamma", default_gamma)?);
    node.widened(|x| node.mul(node.unary(Unary::Elu { alpha }, x)?, gamma))
}

fn shrink(node: &Node) -> Result<Value> {
    let (bias, lambda) = (node.get_or("bias", 0f32)?, node.get_or("lambd", 0.5f32)?);
    let input = node.input(0)?;
    let x = if node.dtype(input) == DType::F32 { input } else { node.cast(input, DType::F64)? };
    let above = node.select(node.binary(Compare::Greater, x, lambda)?, node.sub(x, bias)?, 0)?;
    let shrunk = node.select(node.binary(Compare::Less, x, -lambda)?, node.add(x, bias)?, above)?;
    node.cast_like(shrunk, input)
}

fn softsign(node: &Node) -> Result<Value> {
    node.widened(|x| node.div(x, node.add(node.unary(Unary::Abs, x)?, 1)?))
}

pub fn swish(node: &Node, default_alpha: f32) -> Result<Value> {
    match alpha(node, default_alpha)? {
        1.0 => node.forward::<1>(Unary::Silu),
        alpha => node.widened(|x| node.mul(x, node.unary(Unary::Sigmoid, node.mul(x, alpha)?)?)),
    }
}

fn thresholded_relu(node: &Node) -> Result<Value> {
    node.widened(|x| node.select(node.binary(Compare::Greater, x, alpha(node, 1.0)?)?, x, 0))
}

fn last_axis(node: &Node) -> Result<i64> {
    node.get_or("axis", -1)
}

fn softmax(node: &Node, x: Value, axis: i64, log: bool) -> Result<Value> {
    node.apply(Softmax { axis, log }, &[x])
}

/// Before version 13, all axes from `axis` on count as one.
pub fn over_flattened(node: &Node, along_rows: impl Fn(Value) -> Result<Value>) -> Result<Value> {
    let (x, axis) = (node.input(0)?, node.get_or("axis", 1)?);
    if axis == -1 || node.fact(x).rank().is_some_and(|rank| rank as i64 - 1 == axis) {
        return along_rows(x);
    }
    node.reshape_like(along_rows(node.apply(Flatten { axis }, &[x])?)?, x)
}
