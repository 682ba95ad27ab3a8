//! Generation of one sequence for each prompt.

use super::decoder::{Choice, Decoder, Extents};
use super::penalties::Penalties;
use super::*;

pub fn search(node: &Node) -> Result<Value> {
    let best = ArgReduce { extreme: Extreme::Max, last_wins: false, keep_axis: true };
    continue_prompts(node, &[], |scores, _| {
        Ok((node.apply(best, &[scores, node.scalar(DType::I64, 1)?])?, Vec::new()))
    })
}

/// `pick` gets the scores and its own state, and gives a column of tokens and its next state.
pub fn continue_prompts(
    node: &Node,
    state: &[Value],
    pick: impl Fn(Value, &[Value]) -> Result<(Value, Vec<Value>)>,
) -> Result<Value> {
    refuse_flag(node, "model_type")?;
    let prompt = node.cast(node.reshape(node.input(0)?, &[0, 0])?, DType::I32)?;
    let max_length = count_within(
        node,
        1,
        [node.add(node.size_of_axis(prompt, 1)?, 1)?, node.ints(&[16_384])],
        "max_length must be more than the prompt's length, and at most 16384",
    )?;
    let decoder =
        Decoder::causal(node, Extents { prompt, max_length, beams: None }, node.optional(6))?;
    let penalties = Penalties::of(node, &decoder, 3)?;
    let (end, pad) = (token(node, "eos_token_id")?, token(node, "pad_token_id")?);
    let state = [&[node.constant(Tensor::zeros(DType::Bool, [1, 1])?)], state].concat();
    let (tokens, _) = decoder.generate(&state, |logits, tokens, state| {
        let (next, own) = pick(penalties.apply(node, logits, tokens)?, &state[1..])?;
        let next = node.cast(next, DType::I32)?;
        let is_done = node.binary(Binary::Or, state[0], node.binary(Compare::Equal, next, end)?)?;
        // The token that ends a text is itself replaced by padding.
        let next = node.select(is_done, node.scalar(DType::I32, pad)?, next)?;
        let tokens = node.concat(&[tokens, next], 1)?;
        Ok(Choice { tokens, parents: None, is_done, state: [vec![is_done], own].concat() })
    })?;
    padded(node, tokens, pad, max_length)
}
