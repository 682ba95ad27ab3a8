//! `GroupQueryAttention`: the attention of current decoders, with its cache and its rotation.

use super::attention::{mix, scores, softmax, split_three};
use super::rotary::{positions_from, rotate_at};
use super::*;
use crate::rules::attention::split_heads;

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
            (node.size_of_axis(query, 2)?, node.add(vector(5)?, 1)?, vector(6)?);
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

    /// The cache with the new tokens written after each sequence's old ones, and zeros after that.
    /// A layer that shares another's cache has no new tokens, and finds all of them there.
    fn append(&self, node: &Node, past: Option<Value>, new: Value) -> Result<Value> {
        let Some(past) = past else { return Ok(new) };
        let (joined, past_len) = (node.concat(&[past, new], 2)?, node.size_of_axis(past, 2)?);
        let new_len = node.size_of_axis(new, 2)?;
        let kept = node.select(node.binary(Compare::Equal, new_len, 0)?, self.ends, self.starts)?;
        let earliest = node.reduce(Reduction::Min, kept, &[0], true)?;
        node.either(node.binary(Compare::GreaterOrEqual, earliest, past_len)?, |is_full| {
            if is_full {
                return Ok(joined);
            }
            let slots = node.count_to(node.max(past_len, self.total)?)?;
            let step = node.sub(slots, node.unsqueeze(kept, &[1])?)?;
            let fresh = node.add(node.min(step, new_len)?, past_len)?;
            let sources = node.select(node.binary(Compare::Less, step, 0)?, slots, fresh)?;
            let padded =
                node.apply(Pad::Constant, &[joined, node.ints(&[0, 0, 0, 0, 0, 0, 1, 0])])?;
            node.apply(Gather { axis: 2, batch_axes: 1 }, &[padded, sources])
        })
    }

    /// Which of so many keys each query sees, as `[batch, 1, queries, keys]`.
    fn visible(&self, node: &Node, keys: Value) -> Result<Value> {
        let (keys, window) = (node.count_to(keys)?, node.get_or("local_window_size", -1i64)?);
        if !node.get_or("causal", true)? {
            ensure!(window == -1, "attribute \"local_window_size\" needs causal attention");
            return node.binary(Compare::Less, keys, node.reshape(self.ends, &[-1, 1, 1, 1])?);
        }
        let positions = node.unsqueeze(positions_from(node, self.starts, self.len)?, &[1, 3])?;
        let is_past = node.binary(Compare::LessOrEqual, keys, positions)?;
        if window < 0 {
            return Ok(is_past);
        }
        ensure!(window > 0, "attribute \"local_window_size\" cannot be 0");
        node.binary(
            Binary::And,
            is_past,
            node.binary(Compare::Greater, keys, node.sub(positions, window)?)?,
        )
    }
}

/// The query, key and value, each `[batch, heads, time, width]`. The first input may hold all three.
fn separate_heads(node: &Node) -> Result<[Value; 3]> {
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
        split_heads(node, query, heads)?,
        split_heads(node, key, shared)?,
        split_heads(node, value, shared)?,
    ])
}

/// A softmax in which each head may have a score that belongs to no key.
fn weights(node: &Node, scores: Value) -> Result<Value> {
    let is_smooth = node.get_or("smooth_softmax", 0i64)? == 1;
    let sinks = match node.optional(11) {
        Some(sinks) => node.reshape(node.cast_like(sinks, scores)?, &[-1, 1, 1])?,
        None if is_smooth => node.scalar(node.dtype(scores), 0)?,
        None => return softmax(node, scores),
    };
    let column =
        node.expand(sinks, node.concat(&[node.sizes(scores, 0, 3)?, node.ints(&[1])], 0)?)?;
    node.slice(softmax(node, node.concat(&[scores, column], 3)?)?, 3, 0, -1)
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
    let [_, _, positions] = [7, 8, 9].map(|position| node.optional(position));
    if node.get_or("do_rotary", false)? {
        let (tables, positions) =
            ([node.input(7)?, node.input(8)?], step.positions(node, positions)?);
        let rotate = |x| {
            let own =
                node.slice_between(positions, &[1], node.ints(&[0]), node.size_of_axis(x, 2)?)?;
            rotate_at(node, x, tables, own, interleaved)
        };
        (query, key) = (rotate(query)?, rotate(key)?);
    }
    let (key, value) =
        (step.append(node, node.optional(3), key)?, step.append(node, node.optional(4), value)?);

    let (raw, keys) = (scores(node, query, key)?, node.size_of_axis(key, 2)?);
    let capped = match node.get_or("softcap", 0f32)? {
        cap if cap > 0.0 => node.mul(node.unary(Unary::Tanh, node.div(raw, cap)?)?, cap)?,
        _ => raw,
    };
    // Selecting, unlike adding, also hides a score that is NaN.
    let visible = step.visible(node, keys)?;
    let mut masked = node.select(visible, capped, f64::NEG_INFINITY)?;
    if let Some(bias) = node.optional(10) {
        let pads = [node.ints(&[0; 7]), node.sub(keys, node.size_of_axis(bias, 3)?)?];
        let bias = node.apply(Pad::Constant, &[node.widen(bias)?, node.concat(&pads, 0)?])?;
        masked = node.add(masked, node.select(visible, bias, 0)?)?;
    }
    let weights = weights(node, masked)?;
    let mut outputs = vec![mix(node, weights, query, value)?, key, value];
    match node.get_or("qk_output", 0i64)? {
        0 => {}
        2 => outputs.push(
            node.cast_like(node.slice_between(weights, &[3], node.ints(&[0]), step.total)?, query)?,
        ),
        mode => return Err(unsupported!("attribute \"qk_output\" is {mode}, not 0 or 2")),
    }
    Ok(outputs)
}
