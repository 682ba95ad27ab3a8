use tenrun_graph::{Builder, Result, Value};
use tenrun_ops::*;
use tenrun_tensor::{DType, Tensor};

use crate::harness::{noise, optimized, optimized_within, weights};

const IMAGE: &[usize] = &[2, 5, 6, 8];

/// A scale, a zero point and its type.
pub type Levels = (f32, i32, DType);
pub const INPUT: Levels = (0.008, -3, DType::I8);
pub const UNSIGNED: Levels = (0.011, 120, DType::U8);
pub const OUTPUT: Levels = (0.023, 17, DType::I8);

fn parameters(builder: &Builder, (scale, zero_point, dtype): Levels) -> Result<[Value; 2]> {
    Ok([builder.scalar(DType::F32, scale)?, builder.scalar(dtype, zero_point)?])
}

pub fn quantize(builder: &Builder, x: Value, levels: Levels) -> Result<Value> {
    let [scale, zero_point] = parameters(builder, levels)?;
    builder.apply(Quantize::default(), &[x, scale, zero_point])
}

/// `x`, quantized and dequantized.
pub fn rounded(builder: &Builder, x: Value, levels: Levels) -> Result<Value> {
    let [scale, zero_point] = parameters(builder, levels)?;
    builder.apply(Dequantize::default(), &[quantize(builder, x, levels)?, scale, zero_point])
}

fn bytes(builder: &Builder, shape: &[usize]) -> Result<Value> {
    let reals = noise(shape, 5).cast_to_vec::<f32>()?;
    Ok(builder.constant(Tensor::from_fn(shape, |at| (reals[at] * 128.0) as i8)?))
}

/// Weights with a scale and a zero point for each index of `axis`.
pub fn quantized_weights(builder: &Builder, shape: &[usize], axis: usize) -> Result<Value> {
    let scales = builder.constant(Tensor::from_fn([shape[axis]], |at| 1e-3 + at as f32 * 1e-4)?);
    let zero_points = builder.constant(Tensor::from_fn([shape[axis]], |at| (at % 3) as i8)?);
    let dequantize = Dequantize { granularity: Granularity::along(axis as i64) };
    builder.apply(dequantize, &[bytes(builder, shape)?, scales, zero_points])
}

fn window() -> Window {
    Window { padding: Padding::SameUpper, ..Window::plain(2) }
}

fn conv(builder: &Builder, x: Value, groups: usize) -> Result<Value> {
    let kernel = quantized_weights(builder, &[8, 3, 3, 8 / groups], 0)?;
    builder.apply(Conv { window: window(), groups, activation: Unary::Identity }, &[x, kernel])
}

/// The operators between the levels of the input and those of `build`'s result, which may differ
/// from the plain graph's by one step.
#[track_caller]
fn between_levels(build: impl FnOnce(&Builder, Value) -> Result<Value>) -> Vec<String> {
    let mut names = optimized_within(1.0, IMAGE, |builder, x| {
        Ok(vec![quantize(builder, build(builder, rounded(builder, x, INPUT)?)?, OUTPUT)?])
    });
    assert_eq!(names.remove(0), "Quantize");
    names
}

#[test]
fn a_convolution_takes_its_bias_clamp_and_rounding() {
    for (groups, name) in [(1, "QuantizedConv"), (8, "QuantizedGroupedConv")] {
        let names = between_levels(|builder, x| {
            let biased = builder.add(conv(builder, x, groups)?, weights(builder, &[8]))?;
            builder.min(builder.max(biased, -0.1)?, 0.5)
        });
        assert_eq!(names, [name]);
    }
}

#[test]
fn a_dense_layer_takes_weights_either_way_round() {
    let plain =
        between_levels(|builder, x| builder.matmul(x, quantized_weights(builder, &[8, 20], 1)?));
    let transposed = between_levels(|builder, x| {
        builder.matmul(x, builder.transpose(quantized_weights(builder, &[20, 8], 0)?, &[1, 0])?)
    });
    assert_eq!([plain, transposed], [["QuantizedMatMul"]; 2]);
}

#[test]
fn layers_without_a_kernel_run_in_float() {
    let by_depth =
        between_levels(|builder, x| builder.matmul(x, quantized_weights(builder, &[8, 8], 0)?));
    assert_eq!(by_depth, ["Dequantize", "MatMul", "Quantize"]);
    assert_eq!(
        between_levels(|builder, x| conv(builder, x, 4)),
        ["Dequantize", "Conv", "Quantize"]
    );
}

#[test]
fn a_result_that_is_also_an_output_stays_a_float() {
    let names = optimized_within(1.0, IMAGE, |builder, x| {
        let middle = conv(builder, rounded(builder, x, INPUT)?, 1)?;
        let sum = builder.add(rounded(builder, x, INPUT)?, rounded(builder, x, UNSIGNED)?)?;
        let clamped = builder.unary(Unary::Relu, middle)?;
        Ok(vec![middle, sum, quantize(builder, clamped, OUTPUT)?, quantize(builder, sum, OUTPUT)?])
    });
    let count = |name: &str| names.iter().filter(|it| *it == name).count();
    assert_eq!(["QuantizedConv", "Relu", "Add", "QuantizedAdd"].map(count), [1, 1, 1, 0]);
}

#[test]
fn channels_first_layers_keep_a_transpose_at_each_end() {
    let names = optimized_within(1.0, &[1, 8, 5, 6], |builder, mut x| {
        for levels in [INPUT, OUTPUT] {
            let image = builder.to_channels_last(rounded(builder, x, levels)?, 4)?;
            x = builder.to_channels_first(conv(builder, image, 8)?, 4)?;
        }
        Ok(vec![quantize(builder, x, OUTPUT)?])
    });
    let layer = "QuantizedGroupedConv";
    assert_eq!(names, ["Quantize", "Transpose", layer, layer, "Transpose"]);
}

#[test]
fn sums_and_products_broadcast_either_operand() {
    let functions = [
        (Binary::Add, "QuantizedAdd"),
        (Binary::Sub, "QuantizedAdd"),
        (Binary::Mul, "QuantizedMul"),
    ];
    for (function, name) in functions {
        for shape in [IMAGE, &[6, 8], &[8], &[2, 1, 1, 8], &[3, 1, 1, 1, 1]] {
            let names = between_levels(|builder, x| {
                let [scale, zero_point] = parameters(builder, (0.01, 9, DType::I8))?;
                let other = builder
                    .apply(Dequantize::default(), &[bytes(builder, shape)?, scale, zero_point])?;
                builder.unary(Unary::Relu, builder.binary(function, other, x)?)
            });
            assert_eq!(names, [name], "{shape:?}");
        }
    }
}

#[test]
fn a_layer_takes_the_residual_that_is_added_to_its_levels() {
    for (groups, is_first) in [(1, true), (1, false), (8, true)] {
        let names = between_levels(|builder, x| {
            let layer = rounded(builder, conv(builder, x, groups)?, UNSIGNED)?;
            let [left, right] = if is_first { [layer, x] } else { [x, layer] };
            builder.unary(Unary::Relu, builder.add(left, right)?)
        });
        assert_eq!(names.len(), 1, "{names:?}");
    }
}

#[test]
fn extremes_are_picked_among_levels() {
    let other = |builder: &Builder| {
        let [scale, zero_point] = parameters(builder, OUTPUT)?;
        builder.apply(Dequantize::default(), &[bytes(builder, &[6, 8])?, scale, zero_point])
    };
    let names = between_levels(|builder, x| builder.max(x, other(builder)?));
    assert_eq!(names, ["LookUp", "Max"]);
    let names = between_levels(|builder, x| builder.reduce(Reduction::Min, x, &[1, 3], true));
    assert!(!names.contains(&"Dequantize".into()), "{names:?}");
}

#[test]
fn pools_and_means_stay_in_bytes() {
    let cases = [
        (Pooling::Max, &["QuantizedPool", "LookUp"][..]),
        (Pooling::Average, &["QuantizedPool"]),
        (Pooling::PaddedAverage, &["QuantizedPool"]),
    ];
    for (pooling, expected) in cases {
        let pool = Pool { pooling, taps: vec![3, 2], window: window(), overhang: Overhang::Never };
        assert_eq!(between_levels(|builder, x| builder.apply(pool, &[x])), expected);
    }
    let mean = |axes| between_levels(|builder, x| builder.reduce(Reduction::Mean, x, axes, false));
    assert_eq!(mean(&[-2, 1]), ["QuantizedMean", "Quantize"]);
    assert_eq!(mean(&[2, 3])[0], "QuantizedMean");
    assert_eq!(mean(&[1, 3])[0], "Dequantize");
    let sum = between_levels(|builder, x| builder.reduce(Reduction::Sum, x, &[0], true));
    assert_eq!(sum[0], "QuantizedSum");
}

#[test]
fn a_clamp_inside_the_levels_is_not_dropped() {
    let names = between_levels(|builder, x| {
        let (pooling, overhang) = (Pooling::Average, Overhang::Never);
        let pool = Pool { pooling, taps: vec![3, 2], window: window(), overhang };
        builder.unary(Unary::Relu, builder.apply(pool, &[x])?)
    });
    assert!(names.contains(&"Relu".into()), "{names:?}");
}

#[test]
fn any_function_of_one_byte_is_one_table() {
    let names = between_levels(|builder, x| {
        let gate = rounded(builder, builder.unary(Unary::Sigmoid, x)?, UNSIGNED)?;
        builder.add(builder.mul(x, gate)?, 0.25)
    });
    assert_eq!(names, ["LookUp"]);
    let same = optimized(IMAGE, |builder, x| {
        Ok(vec![quantize(builder, rounded(builder, x, INPUT)?, INPUT)?])
    });
    assert_eq!(same, ["Quantize"]);
}

#[test]
fn levels_are_moved_rather_than_floats() {
    let names = between_levels(|builder, x| {
        let joined = builder.concat(&[builder.slice(x, 3, 2, 5)?, conv(builder, x, 1)?], 3)?;
        let pads = builder.ints(&[0, 1, 0, 0, 0, 0, 2, 0]);
        builder.reshape(builder.apply(Pad::Constant, &[joined, pads])?, &[0, -1])
    });
    assert_eq!(names, ["Slice", "LookUp", "QuantizedConv", "Concat", "Pad", "Reshape"]);
}

#[test]
fn dynamic_quantization_becomes_one_layer() {
    for is_conv in [false, true] {
        let names = optimized(IMAGE, |builder, x| {
            let dynamic = builder.apply_many(DynamicQuantize, &[x])?;
            let shape = if is_conv { &[8, 3, 3, 8][..] } else { &[8, 8] };
            let inputs = [dynamic[0], bytes(builder, shape)?, dynamic[2], bytes(builder, &[8])?];
            let sums = match is_conv {
                true => builder.apply(IntegerConv { window: window(), groups: 1 }, &inputs)?,
                false => builder.apply(IntegerMatMul, &inputs)?,
            };
            let scales = builder.mul(dynamic[1], builder.mul(weights(builder, &[8]), 0.01)?)?;
            let product = builder.mul(builder.cast(sums, DType::F32)?, scales)?;
            let sum = builder.add(builder.add(weights(builder, &[8]), product)?, x)?;
            Ok(vec![builder.unary(Unary::Gelu, sum)?])
        });
        let layer = if is_conv { "QuantizedConv" } else { "QuantizedMatMul" };
        assert_eq!(names, ["DynamicQuantize", "Mul", layer]);
    }
}

#[test]
fn a_float_input_stays_float_and_only_large_weights_stay_narrow() {
    for (columns, expected) in [(20, &["MatMul"][..]), (2000, &["BlockedMatMul"])] {
        let names = optimized(&[2, 200], |builder, x| {
            let product = builder.matmul(x, quantized_weights(builder, &[200, columns], 1)?)?;
            Ok(vec![builder.add(product, weights(builder, &[columns]))?])
        });
        assert_eq!(names, expected);
    }
}

#[test]
fn layers_take_16_bit_levels_around_zero() {
    for (zero_point, expected) in [(0, &["QuantizedConv"][..]), (5, &["Dequantize", "Conv"])] {
        let names = optimized_within(1.0, IMAGE, |builder, x| {
            let result = conv(builder, rounded(builder, x, (3e-5, zero_point, DType::I16))?, 1)?;
            Ok(vec![quantize(builder, result, (1e-4, 0, DType::I16))?])
        });
        assert_eq!(names, [&["Quantize"], expected, &["Quantize"]].concat());
    }
}

#[test]
fn a_dense_layer_rounds_its_own_rows() {
    let names = optimized(IMAGE, |builder, x| {
        let rows = builder.apply(RoundRows, &[x])?;
        Ok(vec![builder.matmul(rows, quantized_weights(builder, &[8, 20], 1)?)?])
    });
    assert_eq!(names, ["QuantizedMatMul"]);
}

#[test]
fn a_transposed_convolution_multiplies_levels() {
    let doubling = Window { strides: vec![2, 2], ..window() };
    let uneven = Window {
        strides: vec![3, 1],
        dilations: vec![1, 2],
        padding: Padding::Explicit(vec![(1, 0), (2, 0)]),
    };
    for (window, taps, sizes) in [(doubling, [4, 3], [10, 12]), (uneven, [2, 3], [15, 7])] {
        let names = between_levels(|builder, x| {
            let kernel = quantized_weights(builder, &[5, taps[0], taps[1], 8], 0)?;
            let layer = ConvTranspose { window, groups: 1, activation: Unary::Relu };
            builder.apply(layer, &[x, kernel, builder.ints(&sizes), weights(builder, &[5])])
        });
        assert_eq!(names, ["QuantizedMatMul", "OverlapAdd", "Quantize"]);
    }
}
