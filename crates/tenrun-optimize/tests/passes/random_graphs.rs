use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tenrun_graph::{Builder, Result, Value};
use tenrun_ops::{Binary, Build, Pad, Reduction, Softmax, Unary};

use crate::harness::{channels_first_conv, conv, optimized, weights};
use crate::near_misses::{Flaws, PATTERNS};

/// Every value has axes of this size, or of 1, so that any two can be combined.
pub const SIDE: usize = 3;

fn add_node(b: &Builder, kind: usize, x: Value, other: Value, choice: usize) -> Result<Value> {
    let axis = (choice % 4) as i64;
    let cube = || b.expand(x, b.ints(&[1, SIDE as i64, SIDE as i64, SIDE as i64]));
    let constant =
        weights(b, [&[][..], &[SIDE], &[SIDE, 1, 1], &[1, SIDE, SIDE, 1]][choice / 4 % 4]);
    let function = [Binary::Add, Binary::Sub, Binary::Mul, Binary::Max][choice % 4];
    match kind {
        0 => conv(b, cube()?, SIDE),
        1 => channels_first_conv(b, cube()?, SIDE),
        2 => b.matmul(cube()?, weights(b, &[SIDE, SIDE])),
        3 => b.transpose(x, &[[0, 2, 3, 1], [0, 3, 1, 2], [0, 1, 3, 2], [3, 2, 1, 0]][choice % 4]),
        4 => b.unary([Unary::Relu, Unary::Sigmoid, Unary::Tanh, Unary::Neg][choice % 4], x),
        5 => b.binary(function, x, other),
        6 => b.binary(function, x, constant),
        7 => b.binary(function, constant, x),
        8 => b.reduce(Reduction::Mean, x, &[axis], true),
        9 => b.unsqueeze(b.reduce(Reduction::Max, x, &[axis], false)?, &[0]),
        10 => b.slice(b.concat(&[x, x], axis)?, axis, 1, 2),
        11 => b.apply(Pad::Constant, &[x, b.ints(&[0, 1, 0, -1, 0, -1, 0, 1])]),
        12 => b.apply(Softmax { axis, log: false }, &[b.unary(Unary::Tanh, x)?]),
        _ => PATTERNS[kind - 13](b, cube()?, Flaws(choice)),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn passes_keep_the_results(nodes in prop::collection::vec((0..13 + PATTERNS.len(), 0..4usize, 0..6usize, 0..64usize), 1..10)) {
        optimized(&[SIDE; 4], |builder, x| {
            let (mut values, mut outputs) = (vec![x], Vec::new());
            for (kind, back, other_back, choice) in nodes {
                let recent = |back: usize| values[values.len().saturating_sub(back + 1)];
                let value = add_node(builder, kind, recent(back / 3), recent(other_back), choice)?;
                values.push(value);
                outputs.extend((choice >= 56).then_some(value));
            }
            Ok(outputs.into_iter().chain(values.pop()).collect())
        });
    }
}

#[test]
fn passes_keep_the_results_of_every_near_miss() {
    for (pattern, flaws) in PATTERNS.iter().flat_map(|it| (0..64).map(move |flaws| (it, flaws))) {
        optimized(&[2, SIDE, SIDE, SIDE], |builder, x| {
            Ok(vec![pattern(builder, x, Flaws(flaws))?])
        });
    }
}
