//! Operators on 8-bit integers. Like the standard's, most become float operators between
//! `Dequantize` and `Quantize`.

use super::*;
use crate::rules::pooling::{average_pool, configured, global, whole_window_mean};
use crate::rules::quantization::{dequantized, quantized_conv_of, zero_point};
use crate::rules::recurrence::{Weights, lstm_layer};

pub fn rules() -> Rules {
    vec![
        rule("DequantizeLinear", 1, crate::rules::quantization::dequantize_linear),
        many("DynamicQuantizeLSTM", 1, dynamic_lstm),
        rule("DynamicQuantizeMatMul", 1, dynamic_matmul),
        rule("MatMulInteger16", 1, |node| {
            let [a, b] = node.inputs()?.map(|it| node.cast(it, DType::I32));
            node.matmul(a?, b?)
        }),
        rule("MatMulIntegerToFloat", 1, |node| {
            plus_input(
                node,
                scaled_product(node, operand(node, [0, 2, 4])?, operand(node, [1, 3, 5])?)?,
                6,
            )
        }),
        rule("NhwcMaxPool", 1, |node| node.forward::<1>(configured(node, Pooling::Max)?)),
        rule("QGemm", 1, gemm),
        rule("QLinearAdd", 1, |node| binary(node, Binary::Add)),
        rule("QLinearAveragePool", 1, |node| on_image(node, |x| average(node, x))),
        rule("QLinearConcat", 1, concat),
        rule("QLinearConv", 1, |node| {
            let y = in_layout(node, dequantized(node, 0, 1)?, |x| quantized_conv_of(node, x))?;
            requantized(node, y, 6, 0)
        }),
        rule("QLinearGlobalAveragePool", 1, |node| {
            on_image(node, |x| global(node, Reduction::Mean, x))
        }),
        rule("QLinearLeakyRelu", 1, |node| {
            unary(node, |x| node.unary(Unary::LeakyRelu { alpha: node.get_or("alpha", 0.01)? }, x))
        }),
        rule("QLinearMul", 1, |node| binary(node, Binary::Mul)),
        rule("QLinearSigmoid", 1, |node| unary(node, |x| node.unary(Unary::Sigmoid, x))),
        rule("QLinearSoftmax", 1, |node| unary(node, |x| softmax(node, x))),
        rule("QLinearWhere", 1, |node| {
            let y =
                node.select(node.input(0)?, dequantized(node, 1, 0)?, dequantized(node, 4, 0)?)?;
            requantized(node, y, 7, 1)
        }),
        rule("QuantizeLinear", 1, crate::rules::quantization::quantize_linear),
    ]
}

/// `y` quantized by the scale at `first`. The zero point defaults to the type of the input `like`.
fn requantized(node: &Node, y: Value, first: usize, like: usize) -> Result<Value> {
    let zero = zero_point(node, first + 1, node.dtype(node.input(like)?))?;
    let quantize = Quantize { granularity: Granularity::along(0), saturate: true };
    node.apply(quantize, &[y, node.input(first)?, zero])
}

fn unary(node: &Node, function: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
    requantized(node, function(dequantized(node, 0, 0)?)?, 3, 0)
}

fn binary(node: &Node, function: Binary) -> Result<Value> {
    requantized(
        node,
        node.binary(function, dequantized(node, 0, 0)?, dequantized(node, 3, 0)?)?,
        6,
        0,
    )
}

/// Applies a `function` that wants channels first, wherever the attribute `channels_last` has them.
fn in_layout(
    node: &Node,
    x: Value,
    function: impl FnOnce(Value) -> Result<Value>,
) -> Result<Value> {
    if !node.get_or("channels_last", false)? {
        return function(x);
    }
    node.move_axis(function(node.move_axis(x, -1, 1)?)?, 1, -1)
}

fn on_image(node: &Node, function: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
    unary(node, |x| in_layout(node, x, function))
}

/// Unlike the standard's operator, this one counts a window's overhang when it counts padding.
fn average(node: &Node, x: Value) -> Result<Value> {
    match node.get_or("count_include_pad", false)? {
        true => whole_window_mean(node, x),
        false => average_pool(node, x),
    }
}

/// The attribute `opset` says which version of the standard's operator is meant.
fn softmax(node: &Node, x: Value) -> Result<Value> {
    let axis = node.get_or("axis", -1)?;
    if node.require::<i64>("opset")? >= 13 || axis == -1 {
        return node.apply(Softmax { axis, log: false }, &[x]);
    }
    let rows = node.apply(Flatten { axis }, &[x])?;
    node.reshape_like(node.apply(Softmax { axis: -1, log: false }, &[rows])?, x)
}

fn concat(node: &Node) -> Result<Value> {
    let firsts = (2..2 + node.inputs_from(2)?.len()).step_by(3);
    let parts = firsts.map(|first| dequantized(node, first, 0)).collect::<Result<Vec<_>>>()?;
    requantized(node, node.concat(&parts, node.require("axis")?)?, 0, 2)
}

/// The levels, the scale and the zero point that lie at these positions.
pub fn operand(node: &Node, [levels, scale, zero]: [usize; 3]) -> Result<[Value; 3]> {
    let levels = node.input(levels)?;
    Ok([levels, node.input(scale)?, zero_point(node, zero, node.dtype(levels))?])
}

/// The real product of two [`operand`]s, in the form that dynamic quantization gives it.
pub fn scaled_product(
    node: &Node,
    [a, a_scale, a_zero]: [Value; 3],
    [b, b_scale, b_zero]: [Value; 3],
) -> Result<Value> {
    let sums = node.cast(node.apply(IntegerMatMul, &[a, b, a_zero, b_zero])?, DType::F32)?;
    node.cast_like(node.mul(sums, node.mul(node.widen(a_scale)?, node.widen(b_scale)?)?)?, a_scale)
}

fn dynamic_matmul(node: &Node) -> Result<Value> {
    let a = node.apply_many(DynamicQuantize, &[node.input(0)?])?;
    plus_input(node, scaled_product(node, [a[0], a[1], a[2]], operand(node, [1, 2, 3])?)?, 4)
}

/// The weights are dequantized. The input and the state, which ONNX Runtime rounds to bytes, stay floats.
fn dynamic_lstm(node: &Node) -> Result<Vec<Value>> {
    let [for_input, for_state] = [1, 2].map(|at| node.transpose(node.input(at)?, &[0, 2, 1]));
    let matrices = [for_input?, for_state?];
    let by_gate = |position: usize| {
        let rows = [node.size_of_axis(matrices[1], 0)?, node.ints(&[-1])];
        node.expand(
            node.reshape_parts(node.input(position)?, &rows)?,
            node.sizes(matrices[1], 0, 2)?,
        )
    };
    let encodings = Some([[by_gate(8)?, by_gate(9)?], [by_gate(10)?, by_gate(11)?]]);
    let x =
        node.apply(Dequantize::default(), &node.apply_many(DynamicQuantize, &[node.input(0)?])?)?;
    lstm_layer(node, Weights { x, matrices, encodings })
}

fn gemm(node: &Node) -> Result<Value> {
    let (a, transpose_b) = (dequantized(node, 0, 0)?, node.get_or("transB", false)?);
    let a = if node.get_or("transA", false)? { node.transpose(a, &[1, 0])? } else { a };
    let b = dequantized(node, 3, if transpose_b { 0 } else { 1 })?;
    let mut y = node.apply(MatMul { transpose_b, ..MatMul::default() }, &[a, b])?;
    if let Some(bias) = node.optional(6) {
        let scale = node.mul(node.input(1)?, node.input(4)?)?;
        y = node.add(y, node.mul(node.cast(bias, DType::F32)?, scale)?)?;
    }
    y = times_alpha(node, y)?;
    if node.optional(7).is_some() { requantized(node, y, 7, 0) } else { Ok(y) }
}
