//! Generation that draws each token, with the numbers that ONNX Runtime draws on Linux.

use super::greedy::continue_prompts;
use super::penalties::tempered;
use super::*;
use crate::rules::control_flow::{Turns, stacked};

/// Park and Miller's "minimal standard" generator multiplies its state, modulo a prime.
const MULTIPLIER: i64 = 16_807;
const MODULUS: i64 = (1 << 31) - 1;

pub fn sample(node: &Node) -> Result<Value> {
    if node.output_count() > 1 {
        return Err(unsupported!("output filtered_logits is not supported"));
    }
    let penalty = node.get_or("presence_penalty", 0f32)?;
    if node.optional(7).is_some() && penalty != 0.0 {
        return Err(unsupported!(
            "input presence_mask is not supported with a presence_penalty: ONNX Runtime's CPU \
             kernel does not apply it as the operator defines"
        ));
    }
    let bounds = [0, MODULUS].map(|bound| node.ints(&[bound]));
    let seed = match node.optional(8) {
        Some(_) => count_within(node, 8, bounds, "seed cannot be negative")?,
        None => bounds[0],
    };
    let generator = node.max(node.binary(Binary::Rem, seed, MODULUS)?, 1)?;
    let temperature = node.scalar(DType::F32, node.get_or("temperature", 1f32)?)?;
    continue_prompts(node, &[generator], |scores, state| {
        let scores = nucleus(node, tempered(node, scores, temperature)?)?;
        let (generator, fractions) = draw(node, state[0], node.size_of_axis(scores, 0)?)?;
        Ok((token_at(node, scores, fractions)?, vec![generator]))
    })
}

/// Gives `filter_value` to the tokens outside the likeliest ones that together reach `top_p`.
fn nucleus(node: &Node, scores: Value) -> Result<Value> {
    let (top_p, size) = (node.get_or("top_p", 0f32)?, node.size_of_axis(scores, 1)?);
    let (is_custom, least) = (node.get_or("custom", false)?, node.get_or("min_tokens_to_keep", 0)?);
    let fits = node.known_size(scores, 1).is_none_or(|size| least < size);
    ensure!(fits, "attribute \"min_tokens_to_keep\" is {least}, which leaves nothing to filter");
    let first = if is_custom { Extreme::Max } else { Extreme::Min };
    let [sorted, order] = most_extreme(node, scores, first, size)?;
    let chances = node.apply(Softmax { axis: 1, log: false }, &[sorted])?;
    let totals = running_sum(node, chances, is_custom)?;
    let (is_outside, places) = match is_custom {
        true => (node.binary(Compare::Greater, totals, top_p)?, node.ints(&[0])),
        false => (node.binary(Compare::LessOrEqual, totals, 1.0 - top_p)?, size),
    };
    // The likeliest come first for the custom rule, which keeps one, and last for the usual one.
    let rank = node.unary(Unary::Abs, node.sub(node.count_to(size)?, places)?)?;
    let may_go = node.binary(Compare::Greater, rank, if is_custom { 0 } else { least as i64 })?;
    let filler = node.scalar(DType::F32, node.get_or("filter_value", -1e20f32)?)?;
    let kept = node.select(node.binary(Binary::And, is_outside, may_go)?, filler, sorted)?;
    node.apply(ScatterElements { axis: 1, reduction: None }, &[scores, order, kept])
}

/// The generator's next state, and a column of `count` numbers in `[0, 1)`, each from two draws.
fn draw(node: &Node, generator: Value, count: Value) -> Result<(Value, Value)> {
    let next = |state| node.binary(Binary::Rem, node.mul(state, MULTIPLIER)?, MODULUS);
    let digit = |state| node.cast(node.sub(state, 1)?, DType::F64);
    let base = (MODULUS - 1) as f64;
    let turns = Turns { limit: Some(count), condition: None, carried: &[generator], collected: 1 };
    let (last, lists) = turns.run(node, |_, state| {
        let low = next(state[0])?;
        let high = next(low)?;
        let both = node.add(digit(low)?, node.mul(digit(high)?, base)?)?;
        Ok(vec![high, node.div(both, base * base)?])
    })?;
    Ok((last[0], stacked(node, lists[0], 0)?))
}

/// For each row, the token at this fraction of the way through its probabilities.
fn token_at(node: &Node, scores: Value, fractions: Value) -> Result<Value> {
    let scores = node.cast(scores, DType::F64)?;
    let greatest = node.reduce(Reduction::Max, scores, &[1], true)?;
    let totals = running_sum(node, node.unary(Unary::Exp, node.sub(scores, greatest)?)?, false)?;
    let point = node.mul(fractions, node.slice(totals, 1, -1, i64::MAX)?)?;
    let check = Require("cannot draw a token: the scores hold a NaN, or none is finite");
    let point = node.apply(check, &[point, node.binary(Compare::Equal, point, point)?])?;
    let is_passed = node.binary(Compare::LessOrEqual, node.slice(totals, 1, 0, -1)?, point)?;
    node.reduce(Reduction::Sum, node.cast(is_passed, DType::I32)?, &[1], true)
}
