use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tenrun_graph::{Builder, Fact, Port, Result, Value};
use tenrun_ops::{Binary, Build, Reduction, Softmax, Unary};
use tenrun_runner::{Model, Options};
use tenrun_tensor::{Budget, DType, Limits, Tensor};

use crate::harness::{noise, optimized, weights};

const IMAGE: &[usize] = &[2, 5, 7, 3];

fn softmax(b: &Builder, x: Value) -> Result<Value> {
    b.apply(Softmax { axis: -1, log: false }, &[x])
}

#[test]
fn a_formula_becomes_one_node() {
    let remaining = optimized(IMAGE, |b, x| {
        let wave = b.unary(Unary::Square, b.unary(Unary::Sin, b.mul(x, weights(b, &[3]))?)?)?;
        Ok(vec![b.div(b.add(x, b.mul(wave, weights(b, &[7, 1]))?)?, 3.0)?])
    });
    assert_eq!(remaining, ["Elementwise"]);
}

#[test]
fn what_is_smaller_or_read_twice_or_has_no_kernel_stays_apart() {
    let remaining = optimized(IMAGE, |b, x| {
        let gate = b.unary(Unary::Sigmoid, b.reduce(Reduction::Mean, x, &[1, 2], true)?)?;
        let gated = b.mul(x, gate)?;
        Ok(vec![gated, b.unary(Unary::Exp, b.unary(Unary::Atan, b.unary(Unary::Neg, gated)?)?)?])
    });
    assert_eq!(remaining, ["Mean", "Sigmoid", "Mul", "Neg", "Atan", "Exp"]);
}

#[test]
fn a_running_sum_is_not_put_off_until_all_its_terms_are_held() {
    let remaining = optimized(IMAGE, |b, x| {
        let pair = b.add(softmax(b, x)?, softmax(b, x)?)?;
        Ok(vec![b.div(b.add(pair, softmax(b, x)?)?, 3.0)?])
    });
    assert_eq!(remaining, ["Softmax", "Softmax", "Add", "Softmax", "Elementwise"]);
}

/// A model of inputs `0`, `1`, … whose sizes are unknown.
fn model(
    count: usize,
    optimize: bool,
    build: impl Fn(&Builder, &[Value]) -> Result<Value>,
) -> Model {
    let b = Builder::new();
    let inputs = Vec::from_iter((0..count).map(|_| b.input(Fact::ranked(DType::F32, Some(3)))));
    let port = |(at, &value): (usize, &Value)| (Port::new(at.to_string(), &b.fact(value)), value);
    let outputs = vec![port((count, &build(&b, &inputs).unwrap()))];
    b.finish_signature("main", inputs.iter().enumerate().map(port).collect(), outputs).unwrap();
    let mut options = Options::default();
    (options.optimize, options.threads) = (optimize, Some(2));
    Model::new(b.finish(Default::default()), &options).unwrap()
}

#[test]
fn a_chain_overwrites_a_dead_input() {
    let mut limits = Limits::default();
    limits.memory = 6 << 20;
    let build = |b: &Builder, inputs: &[Value]| {
        let large = b.expand(inputs[0], b.ints(&[1, 1024, 1024]))?;
        b.sub(b.scalar(DType::F32, 1)?, b.mul(b.unary(Unary::Abs, large)?, large)?)
    };
    let model = Budget::new(limits).scope(|| model(1, true, build));
    let outputs = model.run([("0", Tensor::new([1, 1, 1], [-3f32]).unwrap())]).unwrap();
    assert!(outputs[0].as_slice::<f32>().unwrap().iter().all(|&it| it == 10.0));
}

/// Functions that no other pass rewrites, so that results must agree to the bit.
fn formula(b: &Builder, inputs: &[Value], choices: &[(usize, usize)]) -> Result<Value> {
    let (unary, binary) =
        ([Unary::Sin, Unary::Abs, Unary::Gelu], [Binary::Add, Binary::Sub, Binary::Div]);
    // Unlike an input, the result of a node may be overwritten.
    let inputs = inputs.iter().map(|&it| b.unary(Unary::Atan, it)).collect::<Result<Vec<_>>>()?;
    let mut stack = vec![inputs[0]];
    for &(kind, which) in choices {
        let top = stack.pop().unwrap();
        match (kind, stack.last_mut()) {
            (0, _) => stack.push(b.unary(unary[which], top)?),
            (1, _) => stack.push(b.binary(binary[which], top, 0.3)?),
            (2 | 3, Some(below)) => *below = b.binary(binary[which], *below, top)?,
            _ => stack.extend([top, inputs[which]]),
        }
    }
    stack.into_iter().rev().try_fold(inputs[0], |right, left| b.sub(left, right))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn a_chain_gives_the_bits_that_its_nodes_give(
        choices in proptest::collection::vec((0..6usize, 0..3usize), 1..14),
        shape in prop::sample::select(&[[1, 1, 1], [2, 3, 4], [3, 1500, 3], [2, 2, 4100], [5, 40, 33]]),
        spread in prop::array::uniform3(prop_oneof![Just(7), 0..8usize]),
    ) {
        let input = |at: usize| {
            let sizes = [0, 1, 2].map(|axis| if spread[at] >> axis & 1 == 1 { shape[axis] } else { 1 });
            (at.to_string(), noise(&sizes, at))
        };
        let inputs = [0, 1, 2].map(input);
        let [plain, joined] = [false, true].map(|optimize| {
            let model = model(3, optimize, |b, inputs| formula(b, inputs, &choices));
            let result = model.run(inputs.clone()).unwrap().into_vec().remove(0);
            let bits = |x: &f32| (!x.is_nan()).then(|| x.to_bits());
            (Fact::of(&result), Vec::from_iter(result.as_slice().unwrap().iter().map(bits)))
        });
        prop_assert!(plain == joined);
    }
}
