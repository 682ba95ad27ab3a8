//! The claim that rows do not mix, against running each row alone.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tenrun_graph::{Builder, Fact, Port, Result, Value};
use tenrun_ops::*;
use tenrun_runner::{Model, Options};
use tenrun_tensor::{DType, Tensor};

use crate::harness::{assert_close, conv, noise, weights};

/// Every axis has this size, so that no shape tells the rows from another axis.
const SIDE: usize = 3;
const SHAPE: [usize; 4] = [SIDE; 4];

type Recipe = fn(&Builder, Value) -> Result<Value>;

fn model(is_fixed: bool, build: impl FnOnce(&Builder, Value) -> Result<Value>) -> Option<Model> {
    let b = Builder::new();
    let sizes = [is_fixed.then_some(SIDE), Some(SIDE), Some(SIDE), Some(SIDE)];
    let x = b.input(Fact::new(DType::F32, sizes));
    let port = |name, value| vec![(Port::new(name, &b.fact(value)), value)];
    b.finish_signature("main", port("x", x), port("y", build(&b, x).ok()?)).unwrap();
    Model::new(b.finish(Default::default()), &Options::default()).ok()
}

/// The reason why rows mix. If none is given, checks that there is none.
fn checked_reason(model: &Model, is_fixed: bool) -> Option<String> {
    let reason = model.why_rows_mix("main", [("x", SHAPE)]).unwrap();
    if reason.is_none() {
        let run = |x| model.run([("x", x)]).unwrap().into_vec().remove(0);
        let (x, copies) = (noise(&SHAPE, 0), if is_fixed { SIDE } else { 1 });
        let together = run(x.clone());
        for row in 0..SIDE {
            let alone = run(repeat_row(&x, row, copies));
            assert_close(&repeat_row(&together, row, 1), &repeat_row(&alone, 0, 1), 0.0);
        }
    }
    reason
}

fn repeat_row(x: &Tensor, row: usize, copies: usize) -> Tensor {
    let (values, mut shape) = (x.cast_to_vec::<f32>().unwrap(), x.shape().to_vec());
    let len = x.len() / std::mem::replace(&mut shape[0], copies);
    Tensor::new(&shape[..], values[row * len..][..len].repeat(copies)).unwrap()
}

fn rows(b: &Builder, x: Value) -> Result<Value> {
    b.size_of_axis(x, 0)
}

fn row_numbers(b: &Builder, x: Value) -> Result<Value> {
    let [zero, one] = [0i64, 1].map(|it| b.constant(Tensor::scalar(it)));
    b.apply(Range, &[zero, b.reshape(rows(b, x)?, &[])?, one])
}

/// Feeds each index of an axis, through lists and a loop, into a running total.
fn running_total(b: &Builder, x: Value, axis: i64) -> Result<Value> {
    let steps = b.apply(ListSplit { axis }, &[x])?;
    let (count, dtype) = (b.apply(ListLength, &[steps])?, DType::F32);
    let first = b.scalar(DType::I64, 0)?;
    let zeros = b.expand(b.scalar(dtype, 0)?, b.shape_of(b.gather(x, first, axis)?)?)?;
    let start = [first, zeros, b.apply(ListNew { dtype, max_len: None }, &[])?];
    let last = b.repeat_while(b.binary(Compare::Less, first, count)?, &start, |state| {
        let total = b.add(state[1], b.apply(ListGet { dtype }, &[steps, state[0]])?)?;
        let (next, totals) = (b.add(state[0], 1)?, b.apply(ListEdit::Insert, &[state[2], total])?);
        Ok((b.binary(Compare::Less, next, count)?, vec![next, total, totals]))
    })?;
    b.apply(ListJoin { dtype, axis, stacks: true }, &[last[2]])
}

fn negated_if(b: &Builder, x: Value, condition: Value) -> Result<Value> {
    let branch = |holds| Ok(vec![if holds { b.unary(Unary::Neg, x)? } else { x }]);
    Ok(b.conditional(condition, branch)?[0])
}

/// Attention of `x` in an `order` that is its own inverse, to fixed keys with a mask from `x`.
fn attention(b: &Builder, x: Value, order: [usize; 4], band: Band) -> Result<Value> {
    let (queries, keys) = (b.transpose(x, &order)?, weights(b, &[1, SIDE, SIDE, SIDE]));
    let mut parts = compose::AttentionParts::new(b, [queries, keys, keys]);
    parts.add(Extra::Bias, queries);
    parts.settings.band = band;
    b.transpose(parts.fused(b)?, &order)
}

#[test]
fn usual_layers_keep_rows_apart() {
    let recipes: &[Recipe] = &[
        |b, x| b.matmul(b.reshape(conv(b, x, SIDE)?, &[-1, 27])?, weights(b, &[27, 2])),
        // Attention, with the heads merged into the batch and a scale that comes from a shape.
        |b, x| {
            let heads = b.reshape(x, &[-1, 3, 3])?;
            let scores = b.matmul(heads, b.transpose(heads, &[0, 2, 1])?)?;
            let depth = b.cast(b.gather(b.shape_of(x)?, b.ints(&[3]), 0)?, DType::F32)?;
            let shares = b.apply(Softmax { axis: -1, log: false }, &[b.div(scores, depth)?])?;
            b.reshape_to(b.matmul(shares, heads)?, b.shape_of(x)?)
        },
        |b, x| attention(b, x, [0, 1, 2, 3], Band::CAUSAL),
        // The rows as queries, which see all of some fixed keys.
        |b, x| attention(b, x, [2, 1, 0, 3], Band::ALL),
        |b, x| b.apply(Rotary::Halves, &[x, b.slice(x, 3, 0, 1)?, weights(b, &[SIDE, 1])]),
        // Time first, with the rows inside a merged axis.
        |b, x| {
            let steps = b.reshape(b.transpose(x, &[1, 0, 2, 3])?, &[-1, 9])?;
            let y = b.reshape(b.matmul(steps, weights(b, &[9, 2]))?, &[3, -1, 2])?;
            b.transpose(y, &[1, 0, 2])
        },
        // A class token for each row.
        |b, x| {
            let shape = b.concat(&[rows(b, x)?, b.ints(&[1, 3, 3])], 0)?;
            b.concat(&[b.expand(weights(b, &[1, 1, 3, 3]), shape)?, x], 1)
        },
        |b, x| b.apply(Slice, &[x, b.ints(&[0]), rows(b, x)?, b.ints(&[0]), b.ints(&[1])]),
        |b, x| b.apply(GatherNd { batch_axes: 0 }, &[x, b.unsqueeze(row_numbers(b, x)?, &[1])?]),
        |b, x| b.gather(b.reshape(x, &[-1])?, b.add(b.mul(row_numbers(b, x)?, 27)?, 5)?, 0),
        |b, x| running_total(b, x, 1),
        |b, x| {
            let width = b.gather(b.shape_of(x)?, b.ints(&[1]), 0)?;
            negated_if(b, x, b.binary(Compare::Greater, width, 1)?)
        },
    ];
    for (number, recipe) in recipes.iter().enumerate() {
        for is_fixed in [false, true] {
            let reason = checked_reason(&model(is_fixed, recipe).unwrap(), is_fixed);
            assert_eq!(reason, None, "{number}, {is_fixed}");
        }
    }
}

#[test]
fn mixing_that_a_trial_could_miss_is_found() {
    let recipes: &[(&str, Recipe)] = &[
        ("(Mean)", |b, x| b.sub(x, b.reduce(Reduction::Mean, x, &[0], true)?)),
        ("(Max)", |b, x| b.min(x, b.reduce(Reduction::Max, x, &[0, 1, 2, 3], false)?)),
        ("(Attention)", |b, x| attention(b, x, [2, 1, 0, 3], Band::CAUSAL)),
        ("(Div)", |b, x| b.div(x, b.cast(rows(b, x)?, DType::F32)?)),
        ("(Add)", |b, x| {
            b.add(x, b.reshape(b.cast(row_numbers(b, x)?, DType::F32)?, &[-1, 1, 1, 1])?)
        }),
        ("(Slice)", |b, x| compose::reverse(b, x, b.ints(&[0]))),
        ("(Pad)", |b, x| b.apply(Pad::Constant, &[x, b.ints(&[1, 0, 0, 0, -1, 0, 0, 0])])),
        ("(Gather)", |b, x| b.gather(x, b.mul(row_numbers(b, x)?, 0)?, 0)),
        ("(Gather)", |b, x| b.gather(b.reshape(x, &[-1])?, b.mul(row_numbers(b, x)?, 28)?, 0)),
        ("(DynamicQuantize)", |b, x| Ok(b.apply_many(DynamicQuantize, &[x])?[0])),
        ("(If)", |b, x| negated_if(b, x, b.binary(Compare::Greater, rows(b, x)?, 2)?)),
        ("(Max)", |b, x| {
            let most = b.reduce(Reduction::Max, x, &[0, 1, 2, 3], false)?;
            negated_if(b, x, b.binary(Compare::Greater, most, 1000)?)
        }),
        ("mix", |b, x| running_total(b, x, 0)),
        ("no first axis", |b, x| b.transpose(x, &[1, 0, 2, 3])),
        ("no first axis", |b, x| b.reshape_to(b.transpose(x, &[1, 0, 2, 3])?, b.shape_of(x)?)),
    ];
    for (number, (cause, recipe)) in recipes.iter().enumerate() {
        let reason = checked_reason(&model(false, recipe).unwrap(), false);
        assert!(reason.as_ref().is_some_and(|it| it.contains(cause)), "{number}: {reason:?}");
    }
}

#[test]
fn a_constant_that_differs_between_the_places_of_a_fixed_batch_mixes() {
    let model = model(true, |b, x| b.add(x, weights(b, &[SIDE, 1, 1, 1]))).unwrap();
    assert!(checked_reason(&model, true).unwrap().contains("(Add)"));
}

/// Each operator that states its reach, along any axis.
fn add_node(b: &Builder, kind: usize, x: Value, other: Value, choice: usize) -> Result<Value> {
    let (axis, flag) = ((choice % 4) as i64 - 4 * (choice / 4 % 2) as i64, choice >= 16);
    let (axes, scalar_axis) = (b.ints(&[axis]), b.scalar(DType::I64, axis)?);
    let on_axis =
        |own: i64, rest| Vec::from_iter((0..4).map(|it| if it == choice % 4 { own } else { rest }));
    let extreme = Extreme::Max;
    let best = |x, keep_axis| {
        b.apply(ArgReduce { extreme, last_wins: false, keep_axis }, &[x, scalar_axis])
    };
    let orders = [[1, 0, 2, 3], [0, 3, 1, 2], [2, 1, 0, 3], [3, 2, 1, 0]];
    match kind {
        0 => conv(b, x, SIDE),
        1 => b.apply(MatMul { transpose_b: flag, ..MatMul::default() }, &[x, other]),
        2 if flag => b.matmul(weights(b, &SHAPE[choice % 4..]), x),
        2 => b.matmul(x, weights(b, &SHAPE[choice % 4..])),
        3..6 => b.transpose(x, &orders[choice % 4]),
        6 => b.add(x, other),
        7 => b.mul(x, weights(b, &SHAPE[choice % 4..])),
        8 => b.reduce(Reduction::Mean, x, &[axis], flag),
        9 => b.slice(b.concat(&[x, other], axis)?, axis, 1, 4),
        10 => b.apply(Pad::Edge, &[x, b.ints(&[on_axis(1, 0), on_axis(-1, 0)].concat())]),
        11 => b.apply(Softmax { axis, log: false }, &[x]),
        12 => b.reshape(x, [&[-1, 9][..], &[3, -1, 3, 3], &[-1, 3, 3, 3], &[9, -1]][choice % 4]),
        13 => b.reshape_to(x, b.shape_of(other)?),
        14 => b.expand(x, b.shape_of(other)?),
        15 => b.apply(Tile, &[x, b.ints(&on_axis(2, 1))]),
        16 => compose::reverse(b, x, axes),
        17 => b.gather(x, b.ints(&[2, 0, 1]), axis),
        18 => b.gather(weights(b, &[SIDE, SIDE]), best(x, false)?, i64::from(flag)),
        19 => b.apply(GatherElements { axis }, &[x, best(other, true)?]),
        20 => b.apply(GatherNd { batch_axes: choice % 4 }, &[x, best(other, true)?]),
        21 => b.apply(
            ScatterElements { axis, reduction: None },
            &[x, best(other, true)?, b.slice(x, axis, 0, 1)?],
        ),
        22 => Ok(b.apply_many(TopK { axis, extreme }, &[x, b.ints(&[1])])?[0]),
        23 => Ok(b.apply_many(Split { axis, parts: SIDE }, &[x])?[1]),
        24 => {
            let sum =
                CumulativeReduce { reduction: Reduction::Sum, exclusive: false, reverse: flag };
            b.apply(sum, &[x, scalar_axis])
        }
        25 => b.apply(LayerNorm { epsilon: 0.1, centred: flag }, &[x]),
        26 => {
            let resize = Resize { axes: Some(vec![axis]), ..Resize::images(true, false, true)? };
            b.apply(resize, &[x, b.size_of_axis(other, choice as i64 / 8)?])
        }
        27 => b.div(x, b.cast(b.size_of_axis(other, axis)?, DType::F32)?),
        28 => b.gather(x, row_numbers(b, other)?, axis),
        _ => running_total(b, x, axis),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn rows_that_are_said_not_to_mix_do_not(
        is_fixed: bool,
        nodes in prop::collection::vec((0..30usize, 0..4usize, 0..32usize), 1..5),
    ) {
        let model = model(is_fixed, |b, x| {
            let mut values = vec![x];
            for (kind, back, choice) in nodes {
                let recent = |back: usize| values[values.len().saturating_sub(back + 1)];
                values.extend(add_node(b, kind, recent(0), recent(back), choice));
            }
            Ok(values[values.len() - 1])
        });
        let works = |model: &Model| model.run([("x", noise(&SHAPE, 0))]).is_ok();
        if let Some(model) = model.filter(works) {
            checked_reason(&model, is_fixed);
        }
    }
}
