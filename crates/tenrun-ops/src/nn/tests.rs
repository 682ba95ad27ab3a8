//! The kernels against the plain evaluation in double precision.

use super::*;
use crate::Unary;
use crate::support::testing::*;
use crate::support::*;

/// Multiples of 1/64, which `f16` holds too.
fn noise(shape: &[usize]) -> Tensor {
    Tensor::from_fn(shape, |at| ((at * at * 7 + at * 31 + shape.len()) % 61) as f32 / 64.0 - 0.5)
        .unwrap()
}

fn with_floats_as(dtype: DType, inputs: &[Tensor]) -> Vec<Tensor> {
    let cast = |it: &Tensor| it.cast(if it.dtype().is_float() { dtype } else { it.dtype() });
    inputs.iter().map(cast).collect::<Result<_, _>>().unwrap()
}

#[track_caller]
fn check(operator: impl Operator + Clone, inputs: &[Tensor]) {
    let plain = run(operator.clone(), &with_floats_as(DType::F64, inputs));
    assert_close(&run(operator, inputs), &plain.cast(DType::F32).unwrap());
}

fn window(rank: usize, stride: usize, dilation: usize, padding: Padding) -> Window {
    Window { strides: vec![stride; rank], dilations: vec![dilation; rank], padding }
}

#[test]
fn products_agree() {
    let cases: [(&[&[usize]], bool); 10] = [
        (&[&[2, 7, 9], &[9, 20], &[20], &[2, 7, 20]], false),
        (&[&[7, 9], &[20, 9], &[20], &[7, 1]], true),
        (&[&[1, 9], &[1, 1, 9, 20], &[20], &[3, 20]], false),
        (&[&[7, 9], &[9], &[7]], false),
        (&[&[9], &[9]], true),
        (&[&[7, 0], &[0, 3], &[3]], false),
        (&[&[9], &[3, 9, 4], &[4]], false),
        (&[&[2, 1, 7, 9], &[3, 5, 9], &[5], &[2, 3, 7, 5]], true),
        (&[&[2, 1, 0], &[2, 0, 3]], false),
        (&[&[0, 4], &[4, 3], &[3]], false),
    ];
    for (shapes, transpose_b) in cases {
        let inputs: Vec<_> = shapes.iter().map(|shape| noise(shape)).collect();
        for activation in [Unary::Relu, Unary::Atan] {
            check(MatMul { transpose_b, activation }, &inputs);
        }
    }
}

#[test]
fn convolutions_and_their_transposes_agree() {
    let cases: [(&[usize], &[usize], _, _); 8] = [
        (&[2, 19, 3], &[5, 4, 3], 1, [2, 1]),
        (&[1, 9, 10, 16], &[17, 3, 3, 16], 1, [1, 1]),
        (&[2, 6, 7, 9], &[18, 3, 3, 1], 9, [2, 1]),
        (&[1, 6, 7, 6], &[4, 2, 3, 3], 2, [3, 2]),
        (&[1, 3, 4, 5, 2], &[3, 2, 1, 3, 2], 1, [2, 1]),
        (&[1, 2, 2, 2, 3, 2], &[3, 2, 1, 2, 2, 2], 1, [1, 1]),
        (&[1, 4, 0], &[3, 2, 0], 1, [1, 1]),
        (&[1, 0, 2], &[3, 2, 2], 1, [1, 1]),
    ];
    for (image, kernel, groups, [stride, dilation]) in cases {
        let (rank, activation) = (image.len() - 2, Unary::Silu);
        let [x, weights, bias] = [image, kernel, &kernel[..1]].map(noise);
        let sizes = Vec::from_iter(image[1..=rank].iter().map(|len| (len * stride + 1) as i64));
        for padding in [Padding::SameUpper, Padding::Explicit(vec![(2, 1); rank])] {
            let window = window(rank, stride, dilation, padding);
            let conv = Conv { window: window.clone(), groups, activation };
            let mut inputs = vec![x.clone(), weights.clone(), bias.clone()];
            inputs.push(noise(run(conv.clone(), &inputs).shape()));
            check(conv, &inputs);
            let inputs = [x.clone(), weights.clone(), sizes.clone().into(), bias.clone()];
            check(ConvTranspose { window, groups, activation }, &inputs);
        }
    }
}

#[test]
fn pooling_agrees() {
    for pooling in [Pooling::Max, Pooling::Average, Pooling::PaddedAverage] {
        for (taps, pads) in [([3, 2], (1, 0)), ([2, 3], (0, 1)), ([6, 7], (0, 0))] {
            let window = window(2, 2, 1, Padding::Explicit(vec![pads; 2]));
            let pool = Pool { pooling, taps: taps.into(), window, overhang: Overhang::Last };
            check(pool, &[noise(&[2, 6, 7, 5])]);
        }
    }
}

#[test]
fn normalizations_agree() {
    let inputs = [noise(&[2, 3, 19]), noise(&[19]), noise(&[19])];
    for (flag, count) in [(false, 1), (true, 2), (true, 3)] {
        check(Softmax { axis: count as i64 - 1, log: flag }, &inputs[..1]);
        check(LayerNorm { epsilon: 1e-3, centred: flag }, &inputs[..count]);
    }
}
