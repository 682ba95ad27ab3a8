use proptest::prelude::*;
use proptest::sample::select;
use tenrun_gpu::Settings;
use tenrun_ops::internals::Product;
use tenrun_ops::*;
use tenrun_tensor::{DType, Tensor};

use crate::harness::{BASELINE, Case, floats, for_cases, integers, levels, open};

/// Eleven tiles, and cooperative matrices where the adapter has them.
fn each_variant() -> impl Iterator<Item = Settings> {
    (0..12).map(|variant| Settings { variant: Some(variant), ..Settings::default() })
}

#[test]
fn each_tile_keeps_to_the_limits_of_any_adapter() {
    for gpu in (0..11).filter_map(|variant| open(Settings { variant: Some(variant), ..BASELINE })) {
        with_addends(MatMul::default(), vec![floats(&[130, 36]), floats(&[36, 132])], 0)
            .constants([1])
            .check(&gpu);
    }
}

/// Half are whole quads.
fn size(most: usize) -> impl Strategy<Value = usize> {
    (1..most, any::<bool>())
        .prop_map(|(size, is_even)| if is_even { size.next_multiple_of(4) } else { size })
}

fn activation() -> impl Strategy<Value = Unary> {
    select(vec![Unary::Identity, Unary::Relu, Unary::Gelu, Unary::Clamp { min: -0.5, max: 2.0 }])
}

fn byte_type() -> impl Strategy<Value = DType> {
    select(vec![DType::I8, DType::U8])
}

/// Adds a bias, and then a residual.
fn with_addends(
    operator: impl tenrun_graph::Operator + Clone,
    mut inputs: Vec<Tensor>,
    count: usize,
) -> Case {
    let shape = Case::new(operator.clone(), inputs.clone()).on_cpu().unwrap()[0].shape().clone();
    inputs.extend([floats(&shape[shape.len() - 1..]), floats(&shape)].into_iter().take(count));
    Case::new(operator, inputs).within(2e-5, 1.0)
}

#[derive(Clone, Debug)]
struct Convolution {
    window: Window,
    groups: usize,
    x: Vec<usize>,
    weights: Vec<usize>,
}

fn convolutions(groups: Vec<usize>, most_channels: usize) -> impl Strategy<Value = Convolution> {
    let axis = (5..9usize, 1..4usize, 1..3usize, 1..3usize, (0..3usize, 0..3usize));
    let channels = (select(groups), size(most_channels), size(most_channels));
    (prop::collection::vec(axis, 1..4), 1..3usize, channels).prop_map(
        |(axes, batch, (groups, inputs, outputs))| Convolution {
            window: Window {
                strides: axes.iter().map(|it| it.2).collect(),
                dilations: axes.iter().map(|it| it.3).collect(),
                padding: Padding::Explicit(axes.iter().map(|it| it.4).collect()),
            },
            groups,
            x: [batch]
                .into_iter()
                .chain(axes.iter().map(|it| it.0))
                .chain([groups * inputs])
                .collect(),
            weights: [groups * outputs]
                .into_iter()
                .chain(axes.iter().map(|it| it.1))
                .chain([inputs])
                .collect(),
        },
    )
}

#[test]
fn one_product_in_every_tile() {
    for gpu in each_variant().filter_map(open) {
        with_addends(MatMul::default(), vec![floats(&[130, 38]), floats(&[38, 132])], 2)
            .constants([1])
            .check(&gpu);
    }
}

#[test]
fn products_of_floats_in_each_tile() {
    for settings in each_variant() {
        let cases = ((size(150), size(70), size(150)), any::<[bool; 3]>(), activation(), 0..3usize);
        for_cases(
            settings,
            3,
            cases,
            |gpu,
             (
                (rows, depth, columns),
                [transpose_b, is_constant, is_stack],
                activation,
                addends,
            )| {
                let right =
                    if transpose_b { [3, 1, columns, depth] } else { [3, 1, depth, columns] };
                let inputs =
                    vec![floats(&[2, rows, depth]), floats(&right[if is_stack { 0 } else { 2 }..])];
                with_addends(MatMul { transpose_b, activation }, inputs, addends)
                    .constants(is_constant.then_some(1))
                    .check(gpu);
            },
        );
    }
}

#[test]
fn convolutions_in_each_tile() {
    for settings in each_variant() {
        let cases = (convolutions(vec![1, 1, 2], 14), any::<bool>(), activation(), 0..3usize);
        for_cases(settings, 2, cases, |gpu, (it, is_constant, activation, addends)| {
            let conv = Conv { window: it.window, groups: it.groups, activation };
            with_addends(conv, vec![floats(&it.x), floats(&it.weights)], addends)
                .constants(is_constant.then_some(1))
                .check(gpu);
        });
    }
}

#[test]
fn small_groups_and_transposed_convolutions() {
    let cases = (convolutions(vec![1, 3, 8], 3), any::<[bool; 3]>());
    for_cases(BASELINE, 16, cases, |gpu, (mut it, [is_constant, is_transposed, is_depthwise])| {
        let (rank, activation) = (it.x.len(), Unary::Relu);
        if is_depthwise {
            (it.x[rank - 1], it.weights[rank - 1], it.weights[0]) = (it.groups, 1, it.groups);
        }
        let (mut inputs, Convolution { window, groups, .. }) =
            (vec![floats(&it.x), floats(&it.weights)], it.clone());
        let mut case =
            with_addends(Conv { window: window.clone(), groups, activation }, inputs.clone(), 2);
        if is_transposed {
            let sizes = (1..rank - 1).map(|axis| (it.x[axis] * window.strides[axis - 1]) as i64);
            inputs.push(Vec::from_iter(sizes).into());
            case = with_addends(ConvTranspose { window, groups, activation }, inputs, 1);
        }
        case.constants(is_constant.then_some(1)).check(gpu);
    });
}

#[test]
fn integer_sums_are_exact_in_each_tile() {
    for settings in each_variant().take(11) {
        let cases = (
            (size(90), select(vec![7, 20, 48, 131]), size(90)),
            byte_type(),
            byte_type(),
            any::<bool>(),
        );
        for_cases(
            settings,
            2,
            cases,
            |gpu, ((rows, depth, columns), left, right, is_by_column)| {
                let zero_points = levels(right, &[columns][..usize::from(is_by_column)]);
                let inputs = [
                    levels(left, &[rows, depth]),
                    levels(right, &[depth, columns]),
                    levels(left, &[]),
                    zero_points,
                ];
                Case::new(IntegerMatMul, inputs).constants([1, 3]).check(gpu);
            },
        );
    }
}

#[test]
fn integer_convolutions_pad_with_the_zero_point() {
    let cases = (convolutions(vec![1, 2, 4], 18), byte_type(), byte_type());
    for_cases(BASELINE, 10, cases, |gpu, (it, left, right)| {
        let inputs = [
            levels(left, &it.x),
            levels(right, &it.weights),
            levels(left, &[]),
            levels(right, &it.weights[..1]),
        ];
        Case::new(IntegerConv { window: it.window, groups: it.groups }, inputs)
            .constants([1, 3])
            .check(gpu);
    });
}

#[test]
fn quantized_layers_scale_their_sums() {
    let cases = (convolutions(vec![1], 9), byte_type(), activation(), 0..3usize);
    for_cases(Settings::default(), 8, cases, |gpu, (it, dtype, activation, addends)| {
        let product = Product::Conv(Conv {
            window: it.window,
            groups: it.groups,
            activation: Unary::Identity,
        });
        let (weights, channels) = (integers(DType::I8, &it.weights, -127..128), &it.weights[..1]);
        let scales = Tensor::from_fn(channels, |at| (1 + at % 3) as f32 / 512.0).unwrap();
        let inputs = vec![
            weights,
            Tensor::scalar(0i8),
            levels(dtype, &it.x),
            scales,
            Tensor::scalar(0.01f32),
            levels(dtype, &[]),
        ];
        let layer = QuantizedLayer { product, activation, output: None };
        with_addends(layer.clone(), inputs.clone(), addends).constants([0, 1]).check(gpu);
        // The CPU multiplies by the scale's inverse, so a half may round the other way.
        let output = Some(Encoding { scale: 0.037, zero_point: 20, signed: dtype == DType::I8 });
        Case::new(QuantizedLayer { output, activation: Unary::Relu, ..layer }, inputs)
            .constants([0, 1])
            .within(1e-3, 1e3)
            .check(gpu);
    });
}

fn blocked(rows: usize, matrix: BlockedMatrix, addends: usize) -> Case {
    let BlockedMatrix { depth, columns, bits, block_len, .. } = matrix;
    let numbers = [columns, matrix.blocks()];
    let scales = Tensor::from_fn(numbers, |at| (1 + at % 5) as f32 / (4 << bits) as f32).unwrap();
    let mut inputs = vec![
        floats(&[rows, depth]),
        levels(DType::U8, &[columns, matrix.blocks(), block_len * bits / 8]),
        scales,
    ];
    inputs
        .extend(matrix.has_zero_points.then(|| integers(DType::F32, &numbers, 0..1 << (bits - 1))));
    let constants = 1..inputs.len();
    with_addends(BlockedMatMul { matrix, activation: Unary::Silu }, inputs, addends)
        .constants(constants)
}

#[test]
fn blocked_weights_in_each_tile() {
    for settings in each_variant() {
        let cases = (
            (size(40), size(150), size(70)),
            select(vec![2, 4, 8]),
            select(vec![16, 32, 128]),
            any::<[bool; 2]>(),
            0..3usize,
        );
        for_cases(settings, 2, cases, |gpu, ((rows, depth, columns), bits, block_len, [has_zero_points, is_signed], addends)| {
            let is_signed = is_signed && has_zero_points && bits == 8;
            let matrix = BlockedMatrix { depth, columns, bits, block_len, has_zero_points, is_signed, may_round_left: false };
            blocked(rows, matrix, addends).check(gpu);
        });
    }
}

#[test]
fn weights_are_cut_to_fit_buffers_and_work_to_fit_pieces() {
    let Some(gpu) =
        open(Settings { most_bound_bytes: Some(4096), piece_cost: Some(1000), ..BASELINE })
    else {
        return;
    };
    for columns in [200, 201] {
        with_addends(MatMul::default(), vec![floats(&[5, 64]), floats(&[64, columns])], 2)
            .constants([1])
            .check(&gpu);
        let inputs = [
            levels(DType::U8, &[5, 64]),
            levels(DType::I8, &[64, columns]),
            levels(DType::U8, &[]),
            levels(DType::I8, &[columns]),
        ];
        Case::new(IntegerMatMul, inputs).constants([1, 3]).check(&gpu);
        let matrix = BlockedMatrix {
            depth: 64,
            columns,
            bits: 4,
            block_len: 32,
            has_zero_points: true,
            is_signed: false,
            may_round_left: false,
        };
        blocked(5, matrix, 2).check(&gpu);
    }
}
