use tenrun_graph::{Builder, Result, Value};
use tenrun_ops::{Build, Classify, Gather, Select, Softmax, Unary};
use tenrun_tensor::Tensor;

use crate::harness::{optimized, weights};

/// Two sequences of five tokens, with three heads of depth four.
const TOKENS: &[usize] = &[2, 5, 3, 4];

fn probabilities(b: &Builder, x: Value, mask: Option<Value>, axis: i64) -> Result<Value> {
    let queries = b.mul(b.transpose(x, &[0, 2, 1, 3])?, 0.7)?;
    let keys = b.transpose(b.unary(Unary::Tanh, x)?, &[0, 2, 3, 1])?;
    let scores = b.div(b.matmul(queries, keys)?, 2.0)?;
    b.apply(Softmax { axis, log: false }, &[mask.map_or(Ok(scores), |mask| b.add(mask, scores))?])
}

fn mix(b: &Builder, probabilities: Value, x: Value) -> Result<Value> {
    b.transpose(b.matmul(probabilities, b.transpose(x, &[0, 2, 1, 3])?)?, &[0, 2, 1, 3])
}

#[test]
fn attention_absorbs_its_transposes_scales_and_mask() {
    for mask in [None, Some(&[5][..]), Some(&[2, 1, 5, 5]), Some(&[3, 5, 1])] {
        let remaining = optimized(TOKENS, |b, x| {
            Ok(vec![mix(b, probabilities(b, x, mask.map(|shape| weights(b, shape)), -1)?, x)?])
        });
        assert_eq!(remaining, ["Tanh", "Attention"], "{mask:?}");
    }
}

#[test]
fn a_guard_against_fully_masked_queries_is_kept() {
    let remaining = optimized(TOKENS, |b, x| {
        let mask = b.constant(Tensor::new([5, 1], [0.0, f32::NEG_INFINITY, 0.0, 0.0, 0.0])?);
        let p = probabilities(b, x, Some(mask), 3)?;
        let guarded =
            b.select(b.apply(Classify::IsNan, &[p])?, b.constant(Tensor::scalar(0f32)), p)?;
        Ok(vec![mix(b, guarded, x)?])
    });
    assert_eq!(remaining, ["Tanh", "Attention"]);
}

#[test]
fn another_axis_or_probabilities_that_are_wanted_keep_it_apart() {
    for (axis, is_output) in [(2, false), (3, true)] {
        let remaining = optimized(TOKENS, |b, x| {
            let p = probabilities(b, x, None, axis)?;
            Ok([mix(b, p, x)?].into_iter().chain(is_output.then_some(p)).collect())
        });
        assert!(remaining.contains(&"Softmax".into()), "{remaining:?}");
    }
}

#[test]
fn a_selection_hides_a_score_even_if_that_is_nan() {
    for (hidden, hides_where_true) in [(f32::NEG_INFINITY, false), (f32::MIN, true), (-2.0, false)]
    {
        let remaining = optimized(&[2, 3, 5, 4], |b, x| {
            let flags = Tensor::from_fn([5, 5], |at| (at % 5 <= at / 5) != hides_where_true)?;
            let fixed = weights(b, &[1, 3, 5, 4]);
            let scores = b.matmul(fixed, b.transpose(x, &[0, 1, 3, 2])?)?;
            let mut inputs = [b.constant(flags), scores, b.constant(Tensor::scalar(hidden))];
            inputs[1..].rotate_left(hides_where_true.into());
            let causal = b.apply(Select, &inputs)?;
            Ok(vec![b.matmul(b.apply(Softmax { axis: -1, log: false }, &[causal])?, fixed)?])
        });
        assert_eq!(remaining, ["Attention", "Transpose"]);
    }
}

#[test]
fn heads_that_share_keys_read_them_in_place() {
    for (indices, is_read_in_place) in [([0, 0, 1, 1], true), ([0, 1, 0, 1], false)] {
        let remaining = optimized(&[2, 4, 5, 3], |b, x| {
            let repeat = Gather { axis: 1, batch_axes: 0 };
            let shared = b.apply(repeat, &[b.slice(x, 1, 1, 3)?, b.ints(&indices)])?;
            let scores = b.matmul(x, b.transpose(shared, &[0, 1, 3, 2])?)?;
            Ok(vec![b.matmul(b.apply(Softmax { axis: -1, log: false }, &[scores])?, shared)?])
        });
        assert!(remaining.contains(&"Attention".into()), "{remaining:?}");
        assert_eq!(!remaining.contains(&"Gather".into()), is_read_in_place, "{remaining:?}");
    }
}

#[test]
fn an_expansion_is_left_to_attention_whether_or_not_it_repeats_heads() {
    // The second takes each key twice instead, and the third has one head for all.
    for (heads, last) in [(2, [2, 4, 5, 3]), (4, [2, 4, 10, 3]), (1, [2, 1, 10, 3])] {
        let remaining = optimized(&[2, 4, 5, 3], |b, x| {
            let apart = b.unsqueeze(b.slice(x, 1, 0, heads)?, &[2])?;
            let repeated = || b.reshape(b.expand(apart, b.ints(&[1, heads, 2, 5, 1]))?, &last);
            let scores = b.matmul(x, b.transpose(repeated()?, &[0, 1, 3, 2])?)?;
            Ok(vec![b.matmul(b.apply(Softmax { axis: -1, log: false }, &[scores])?, repeated()?)?])
        });
        assert_eq!(remaining[1..4], ["RepeatHeads", "RepeatHeads", "Attention"]);
    }
}

#[test]
fn scores_may_be_transposed_before_or_after_their_mask() {
    for is_masked_first in [false, true] {
        let remaining = optimized(TOKENS, |b, x| {
            let keys = b.transpose(b.unary(Unary::Tanh, x)?, &[0, 2, 1, 3])?;
            let scores = b.matmul(keys, b.transpose(x, &[0, 2, 3, 1])?)?;
            let (mask, swap) = (weights(b, &[1, 3, 5, 5]), [0, 1, 3, 2]);
            let scores = match is_masked_first {
                true => b.transpose(b.add(scores, mask)?, &swap)?,
                false => b.add(b.transpose(scores, &swap)?, mask)?,
            };
            Ok(vec![mix(b, b.apply(Softmax { axis: -1, log: false }, &[scores])?, x)?])
        });
        assert_eq!(remaining, ["Tanh", "Attention"]);
    }
}

#[test]
fn a_softcap_is_absorbed() {
    for (cap, is_absorbed) in [(0.5, true), (-0.5, false)] {
        let remaining = optimized(&[2, 3, 5, 4], |b, x| {
            let scores = b.mul(b.matmul(x, b.transpose(x, &[0, 1, 3, 2])?)?, 0.7)?;
            let capped = b.mul(b.unary(Unary::Tanh, b.div(scores, 0.4)?)?, cap)?;
            let masked = b.add(capped, weights(b, &[5, 5]))?;
            Ok(vec![b.matmul(b.apply(Softmax { axis: -1, log: false }, &[masked])?, x)?])
        });
        assert_eq!(remaining == ["Attention", "Transpose"], is_absorbed, "{remaining:?}");
    }
}

#[test]
fn three_axes_make_one_head() {
    let masks: [&[usize]; 4] = [&[5], &[5, 5], &[3, 1, 5], &[3, 1, 1, 5]];
    for (mask, is_swapped) in masks.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let remaining = optimized(&[5, 3, 4], |b, x| {
            // Time comes first in `x`.
            let x = b.concat(&[b.slice(x, 0, 0, 2)?, weights(b, &[3, 3, 4])], 0)?;
            let (queries, keys) = (b.transpose(x, &[1, 0, 2])?, b.unary(Unary::Tanh, x)?);
            let scores = b.matmul(b.mul(queries, 0.7)?, b.transpose(keys, &[1, 2, 0])?)?;
            let scores = if is_swapped { b.transpose(scores, &[0, 2, 1])? } else { scores };
            let shares =
                b.apply(Softmax { axis: -1, log: false }, &[b.add(scores, weights(b, mask))?])?;
            Ok(vec![b.matmul(shares, queries)?])
        });
        assert_eq!(remaining.contains(&"Attention".into()), mask.len() < 4, "{remaining:?}");
    }
}
