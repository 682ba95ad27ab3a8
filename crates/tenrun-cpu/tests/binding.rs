//! Operators with their weights packed, against the plain evaluation in double precision.

use std::sync::Arc;

use tenrun_cpu::CpuBackend;
use tenrun_graph::backend::{Backend, WeightStore};
use tenrun_graph::ir::{Action, Node, Place, Values};
use tenrun_graph::{Context, Fact, Operator, evaluate};
use tenrun_ops::{Cell, Conv, ConvTranspose, Gru, Lstm, MatMul, Padding, Recurrent, Unary, Window};
use tenrun_tensor::{DType, Tensor};

/// Multiples of 1/64, which `f16` holds too.
fn noise(shape: &[usize]) -> Tensor {
    Tensor::from_fn(shape, |at| ((at * at * 7 + at * 31 + shape.len()) % 61) as f32 / 64.0 - 0.5)
        .unwrap()
}

fn with_floats_as(dtype: DType, inputs: &[Tensor]) -> Vec<Tensor> {
    let cast = |it: &Tensor| it.cast(if it.dtype().is_float() { dtype } else { it.dtype() });
    inputs.iter().map(cast).collect::<Result<_, _>>().unwrap()
}

fn run_all(operator: &dyn Operator, inputs: &[Tensor]) -> Vec<Tensor> {
    evaluate(operator, &Vec::from_iter(inputs), &mut Context::serial()).unwrap()
}

fn run(operator: impl Operator, inputs: &[Tensor]) -> Tensor {
    run_all(&operator, inputs).remove(0)
}

/// The results with the weights bound, if the back end binds them.
fn run_bound(operator: impl Operator, inputs: &[Tensor]) -> Option<Vec<Tensor>> {
    let mut values = Values::default();
    let node = Node {
        name: "layer".into(),
        action: Action::Compute(Arc::new(operator)),
        place: Place::Host,
        inputs: inputs.iter().map(|it| values.add(Fact::of(it), Some(it.clone().into()))).collect(),
        outputs: Vec::new(),
    };
    let bound = CpuBackend::default().bind(&node, &values, &WeightStore::default()).unwrap()?;
    let taken = Vec::from_iter(bound.inputs.iter().map(|&at| inputs[at].clone()));
    Some(run_all(&*bound.operator, &taken))
}

#[track_caller]
fn assert_close(actual: &Tensor, expected: &Tensor) {
    assert_eq!(Fact::of(actual), Fact::of(expected));
    let [actual, expected] = [actual, expected].map(|it| it.cast_to_vec::<f64>().unwrap());
    for (a, e) in actual.into_iter().zip(expected) {
        assert!(a == e || (a - e).abs() <= 1e-5 * e.abs().max(1.0), "{a} is not {e}");
    }
}

#[track_caller]
fn check(operator: impl Operator + Clone, inputs: &[Tensor], binds: bool) {
    let plain = run(operator.clone(), &with_floats_as(DType::F64, inputs));
    let bound = run_bound(operator.clone(), inputs);
    assert_eq!(bound.is_some(), binds);
    if let Some(bound) = bound {
        assert_close(&bound[0], &plain.cast(DType::F32).unwrap());
        // A node in `float16` is bound only once a pass has widened it.
        let narrow = run(operator, &with_floats_as(DType::F16, inputs));
        assert_close(&narrow, &bound[0].cast(DType::F16).unwrap());
    }
}

fn window(rank: usize, stride: usize, dilation: usize, padding: Padding) -> Window {
    Window { strides: vec![stride; rank], dilations: vec![dilation; rank], padding }
}

#[test]
fn products_agree() {
    let cases: [(&[&[usize]], bool, bool); 10] = [
        (&[&[2, 7, 9], &[9, 20], &[20], &[2, 7, 20]], false, true),
        (&[&[7, 9], &[20, 9], &[20], &[7, 1]], true, true),
        (&[&[1, 9], &[1, 1, 9, 20], &[20], &[3, 20]], false, true),
        (&[&[7, 9], &[9], &[7]], false, true),
        (&[&[9], &[9]], true, true),
        (&[&[7, 0], &[0, 3], &[3]], false, true),
        (&[&[9], &[3, 9, 4], &[4]], false, false),
        (&[&[2, 1, 7, 9], &[3, 5, 9], &[5], &[2, 3, 7, 5]], true, false),
        (&[&[2, 1, 0], &[2, 0, 3]], false, false),
        (&[&[0, 4], &[4, 3], &[3]], false, true),
    ];
    for (shapes, transpose_b, binds) in cases {
        let inputs: Vec<_> = shapes.iter().map(|shape| noise(shape)).collect();
        for activation in [Unary::Relu, Unary::Atan] {
            check(MatMul { transpose_b, activation }, &inputs, binds);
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
            check(conv, &inputs, rank <= 3);
            let inputs = [x.clone(), weights.clone(), sizes.clone().into(), bias.clone()];
            check(ConvTranspose { window, groups, activation }, &inputs, rank <= 3);
        }
    }
}

#[test]
fn binding_recurrent_weights_changes_no_result() {
    let wavy = |shape: &[usize]| Tensor::from_fn(shape, |at| (at as f32).sin()).unwrap();
    for (cell, gates) in [(Cell::Gru(Gru::default()), 15), (Cell::Lstm(Lstm::default()), 20)] {
        let (layer, mut inputs) = (Recurrent::new(cell), vec![Tensor::default(); 10]);
        (inputs[0], inputs[8]) = (wavy(&[4, 3, gates]), wavy(&[gates, 5]));
        inputs[1] = Tensor::from_fn([4, 3], |at| at % 5 > 0).unwrap();
        assert_eq!(run_bound(layer, &inputs).unwrap(), run_all(&layer, &inputs));
    }
}
