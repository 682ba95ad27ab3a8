//! `GroupQueryAttention`: the attention of current decoders, with its cache and its rotation.

use super::attention::{attention_parts, split_three};
use super::rotary::positions_from;
use super::*;
use crate::rules::attention::{cut_into_heads, rotate_heads, softcap};

/// Where a step's tokens lie in each sequence of the batch.
struct Step {
    /// The number of queries.
    len: Value,
    /// Whether they are a first prompt. Only that is padded, on the right.
    is_prompt: Value,
    /// For each sequence, the number of tokens before them.
    starts: Value,
    /// For each sequence, the number of tokens with them, less the padding.
    ends: Value,
    /// The greatest of the ends.
    total: Value,
}

impl Step {
    fn new(node: &Node, query: Value) -> Result<Self> {
        let vector = |position| node.cast(node.flat(node.input(position)?)?, DType::I64);
        let (len, ends, total) =
            (node.size_of_axis(query, 1)?, node.add(vector(5)?, 1)?, vector(6)?);
        let is_prompt = node.binary(Compare::Equal, len, total)?;
        let starts = node.max(node.select(is_prompt, node.ints(&[0]), node.sub(ends, len)?)?, 0)?;
        Ok(Self { len, is_prompt, starts, ends, total })
    }

    /// The `[batch, time]` positions that the new tokens are rotated by.
    fn positions(&self, node: &Node, given: Option<Value>) -> Result<Value> {
        let Some(given) = given else { return positions_from(node, self.starts, self.len) };
        // For a first prompt, ONNX Runtime counts up from the first position that it is given.
        let counted = positions_from(node, node.slice(node.flat(given)?, 0, 0, 1)?, self.len)?;
        node.either(self.is_prompt, |is_prompt| Ok(if is_prompt { counted } else { given }))
    }

    /// The caches of keys and of values, with the new tokens written after each sequence's old ones,
    /// and zeros after that. A layer that shares another's cache has no new tokens, and finds all of
    /// them there.
    fn append(&self, node: &Node, new: [Value; 2], new_len: Value) -> Result<[Value; 2]> {
        let past = match [3, 4].map(|position| node.optional(position)) {
            [Some(keys), Some(values)] => [keys, values],
            [None, None] => return Ok(new),
            _ => return Err(invalid!("past_key and past_value must be given together")),
        };
        let joined = [node.concat(&[past[0], new[0]], 2)?, node.concat(&[past[1], new[1]], 2)?];
        let past_len = node.size_of_axis(past[0], 2)?;
        let kept = node.select(node.binary(Compare::Equal, new_len, 0)?, self.ends, self.starts)?;
        let earliest = node.reduce(Reduction::Min, kept, &[0], true)?;
        let is_full = node.binary(Compare::GreaterOrEqual, earliest, past_len)?;
        let caches = node.conditional(is_full, |is_full| {
            if is_full {
                return Ok(joined.into());
            }
            let lens = [node.size_of_axis(past[1], 2)?, node.size_of_axis(new[1], 2)?];
            let agree = node.binary(
                Compare::Equal,
                node.concat(&lens, 0)?,
                node.concat(&[past_len, new_len], 0)?,
            )?;
            let slots = node.count_to(node.max(past_len, self.total)?)?;
            let slots =
                node.apply(Require("there must be as many values as keys"), &[slots, agree])?;
            let step = node.sub(slots, node.unsqueeze(kept, &[1])?)?;
            let fresh = node.add(node.min(step, new_len)?, past_len)?;
            let sources = node.select(node.binary(Compare::Less, step, 0)?, slots, fresh)?;
            let write = |joined| {
                let padded =
                    node.apply(Pad::Constant, &[joined, node.ints(&[0, 0, 0, 0, 0, 0, 1, 0])])?;
                node.apply(Gather { axis: 2, batch_axes: 1 }, &[padded, sources])
            };
            joined.into_iter().map(write).collect()
        })?;
        Ok([caches[0], caches[1]])
    }

    /// Says which keys each query sees.
    fn limit(&self, node: &Node, parts: &mut AttentionParts) -> Result<()> {
        let window = node.get_or("local_window_size", -1i64)?;
        if !node.get_or("causal", true)? {
            ensure!(window == -1, "attribute \"local_window_size\" needs causal attention");
            parts.add(Extra::Lengths, self.ends);
            return Ok(());
        }
        ensure!(window != 0, "attribute \"local_window_size\" cannot be 0");
        // The window counts the query's own position.
        let before = usize::try_from(window).ok().map(|window| window - 1);
        parts.settings.band = Band { before, ..Band::CAUSAL };
        parts.add(Extra::Starts, self.starts);
        Ok(())
    }
}

/// The query, key and value, each `[batch, time, heads, width]`. The first input may hold all three.
pub fn separate_heads(node: &Node) -> Result<[Value; 3]> {
    let (heads, shared) = (node.require::<i64>("num_heads")?, node.require("kv_num_heads")?);
    let [query, key, value] = match node.optional(1) {
        Some(_) => node.inputs()?,
        None => {
            let (packed, counts) = (node.input(0)?, node.ints(&[heads, shared, shared]));
            let width = node.div(
                node.size_of_axis(packed, 2)?,
                node.reduce(Reduction::Sum, counts, &[0], true)?,
            )?;
            split_three(node, packed, Some(node.mul(counts, width)?))?
        }
    };
    Ok([
        cut_into_heads(node, query, heads)?,
        cut_into_heads(node, key, shared)?,
        cut_into_heads(node, value, shared)?,
    ])
}

/// Each head may have a score that belongs to no key.
fn sinks(node: &Node) -> Result<Option<Value>> {
    let is_smooth = node.get_or("smooth_softmax", 0i64)? == 1;
    Ok(node.optional(11).or_else(|| is_smooth.then(|| node.constant(Tensor::scalar(0f32)))))
}

/// Joins the heads of a result. Its shape is spelled in the input's sizes, from which the passes can
/// tell that all layers have one [`Step`].
fn like_input(node: &Node, result: Value) -> Result<Value> {
    let (input, by_token) = (node.input(0)?, node.transpose(result, &[0, 2, 1, 3])?);
    let width = node.mul(node.size_of_axis(by_token, 2)?, node.size_of_axis(by_token, 3)?)?;
    let joined = node.reshape_parts(by_token, &[node.sizes(input, 0, 2)?, width])?;
    node.adapt(joined, node.dtype(input))
}

fn refuse_other_caches(node: &Node) -> Result<()> {
    refuse_flag(node, "sliding_window_cache")?;
    node.ignore(&["kv_cache_bit_width", "q_norm_epsilon", "k_norm_epsilon", "qk_norm_epsilon"]);
    for name in ["k_quant_type", "v_quant_type"] {
        node.choice(name, &[("NONE", ())])?;
    }
    let names = ["k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"];
    match (12..).zip(names).find(|&(position, _)| node.optional(position).is_some()) {
        Some((_, name)) => Err(unsupported!("input {name} is not supported")),
        None => Ok(()),
    }
}

pub fn attention(node: &Node) -> Result<Vec<Value>> {
    refuse_other_caches(node)?;
    let [mut query, mut key, value] = separate_heads(node)?;
    let (step, interleaved) = (Step::new(node, query)?, node.get_or("rotary_interleaved", false)?);
    let new_len = node.size_of_axis(key, 1)?;
    let [_, _, positions] = [7, 8, 9].map(|position| node.optional(position));
    if node.get_or("do_rotary", false)? {
        let ([cos, sin], positions) =
            ([node.input(7)?, node.input(8)?], step.positions(node, positions)?);
        let tables = |positions| -> Result<_> {
            let positions = node.unsqueeze(positions, &[2])?;
            Ok([node.gather(cos, positions, 0)?, node.gather(sin, positions, 0)?])
        };
        let first =
            |x| node.slice_between(positions, &[1], node.ints(&[0]), node.size_of_axis(x, 1)?);
        let for_query = tables(if node.optional(9).is_some() { first(query)? } else { positions })?;
        // A layer that shares another's cache has no keys to turn.
        let for_key = if node.optional(1).is_some() { tables(first(key)?)? } else { for_query };
        query = rotate_heads(node, query, for_query, interleaved)?;
        key = rotate_heads(node, key, for_key, interleaved)?;
    }
    let [query, key, value] = [query, key, value].map(|it| node.transpose(it, &[0, 2, 1, 3]));
    let (query, key, value) = (query?, key?, value?);
    let [key, value] = step.append(node, [key, value], new_len)?;

    let mut parts = attention_parts(node, [query, key, value])?;
    step.limit(node, &mut parts)?;
    parts.add(Extra::Sinks, sinks(node)?);
    // The bias covers the tokens so far, and a cache of a fixed size is longer.
    parts.add(Extra::Bias, node.optional(10));
    (parts.settings.has_short_masks, parts.settings.softcap) = (true, softcap(node)?);
    match node.get_or("qk_output", 0i64)? {
        0 => Ok(vec![like_input(node, parts.fused(node)?)?, key, value]),
        2 => {
            let stages = parts.plain(node)?;
            let weights = node.slice_between(stages.weights, &[3], node.ints(&[0]), step.total)?;
            let y = like_input(node, stages.result)?;
            Ok(vec![y, key, value, node.cast_like(weights, query)?])
        }
        mode => Err(unsupported!("attribute \"qk_output\" is {mode}, not 0 or 2")),
    }
}
