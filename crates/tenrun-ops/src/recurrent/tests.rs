use tenrun_graph::{Builder, Value};

use super::*;
use crate::compose::{RecurrentInputs, recurrent};
use crate::support::testing::*;
use crate::support::*;
use crate::{Build, Unary};

const LINEAR: GateActivation = GateActivation::Unary(Unary::Identity);

/// One unit and one sequence, with the inputs 1, 2, 3 and an input weight of 1 for each gate.
fn outputs(
    layer: Recurrent,
    weights: &[f32],
    more: impl FnOnce(&Builder, &mut RecurrentInputs),
) -> Tensor {
    let b = Builder::new();
    let column = |values: &[f32]| b.constant(Tensor::new([values.len(), 1], values).unwrap());
    let x = b.constant(tensor(&[3, 1, 1], [1f32, 2.0, 3.0]));
    let mut inputs = RecurrentInputs::new(x, column(&vec![1.0; weights.len()]), column(weights));
    more(&b, &mut inputs);
    b.known(recurrent(&b, layer, inputs).unwrap().sequence).unwrap().reshape([3]).unwrap()
}

fn given<const N: usize>(b: &Builder, shape: &[usize], values: [f32; N]) -> Option<Value> {
    Some(b.constant(tensor(shape, values)))
}

#[test]
fn skipped_steps_keep_the_state() {
    let sum = Recurrent::new(Cell::Plain(LINEAR));
    let backwards = outputs(Recurrent { reverse: true, ..sum }, &[1.0], |b, it| {
        it.lengths = Some(b.ints(&[2]))
    });
    assert_eq!(backwards, [3f32, 2.0, 0.0].into());
    for (masked_output, expected) in [
        (MaskedOutput::Zero, [0f32, 12.0, 0.0]),
        (MaskedOutput::Previous, [0.0, 12.0, 12.0]),
        (MaskedOutput::State, [10.0, 12.0, 12.0]),
    ] {
        let masked = outputs(Recurrent { masked_output, ..sum }, &[1.0], |b, it| {
            it.mask = given(b, &[3, 1], [0.0, 1.0, 0.0]);
            it.initial_output = given(b, &[1, 1], [10.0]);
        });
        assert_eq!(masked, expected.into());
    }
}

#[test]
fn a_late_reset_also_scales_the_bias() {
    // Both gates are a quarter: h = 3/4 (x + h/2 + bias) + h/4, with a bias of 4 or of 1.
    let gate = GateActivation::Affine { alpha: 0.0, beta: 0.25 };
    for (resets_after, expected) in
        [(false, [3.75f32, 6.84375, 9.527_344]), (true, [1.5, 3.1875, 4.992_187_5])]
    {
        let layer = Recurrent::new(Cell::Gru(Gru { gate, candidate: LINEAR, resets_after }));
        let actual = outputs(layer, &[7.0, 7.0, 2.0], |b, it| {
            it.recurrent_bias = given(b, &[3], [0.0, 0.0, 4.0])
        });
        assert_close(&actual, &expected.into());
    }
}

#[test]
fn an_lstm_follows_its_equations() {
    let sigmoid = |x: f32| Unary::Sigmoid.real(x.into()) as f32;
    let (mut h, mut c) = (0f32, 0f32);
    let expected = [1f32, 2.0, 3.0].map(|x| {
        let (input, forget) = (sigmoid(x + 0.1 * h + 0.5 * c), sigmoid(x - 0.2 * h - 0.6 * c));
        c = (forget * c + input * (x + 0.3 * h).tanh()).min(1.5);
        h = 2.0 * sigmoid(x - 0.4 * h + 0.7 * c) * c.tanh() - 1.0;
        h
    });
    let layer = Recurrent::new(Cell::Lstm(Lstm { memory_clip: Some(1.5), ..Lstm::default() }));
    let actual = outputs(layer, &[0.1, -0.2, 0.3, -0.4], |b, it| {
        it.peepholes = given(b, &[3], [0.5, -0.6, 0.7]);
        (it.projection, it.projection_bias) = (given(b, &[1, 1], [2.0]), given(b, &[1], [-1.0]));
    });
    assert_close(&actual, &expected.into());
}
