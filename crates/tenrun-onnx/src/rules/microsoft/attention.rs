//! Attention as BERT and GPT-2 have it, with and without the projection of its input.

use super::decoder_masked::cached_tokens;
use super::quantized::{operand, scaled_product};
use super::*;
use crate::rules::attention::{merge_heads, scaled_attention, split_heads};

pub fn rules() -> Rules {
    vec![
        many("Attention", 1, |node| {
            let projected = node.matmul(node.input(0)?, node.input(1)?)?;
            self_attention(node, projected, [3, 4], node.optional(5))
        }),
        many("MultiHeadAttention", 1, multi_head),
        many("QAttention", 1, |node| {
            let projected =
                scaled_product(node, operand(node, [0, 3, 6])?, operand(node, [1, 4, 7])?)?;
            self_attention(node, projected, [5, 8], None)
        }),
    ]
}

/// Attention with the attribute `scale`, where 0 stands for the usual one.
pub fn attention_parts(node: &Node, operands: [Value; 3]) -> Result<AttentionParts> {
    Ok(scaled_attention(node, operands, node.get::<f32>("scale")?.filter(|&scale| scale != 0.0)))
}

/// The result of attention as `[batch, time, heads * width]`, in the type of the queries.
pub fn merged(node: &Node, parts: &AttentionParts, result: Value) -> Result<Value> {
    merge_heads(node, node.adapt(result, node.dtype(parts.operands[0]))?)
}

/// Cuts the last axis into parts of these sizes.
pub fn split_three(node: &Node, x: Value, sizes: Option<Value>) -> Result<[Value; 3]> {
    let parts = node
        .apply_many(Split { axis: -1, parts: 3 }, &Vec::from_iter([x].into_iter().chain(sizes)))?;
    Ok([parts[0], parts[1], parts[2]])
}

/// What hides keys from queries.
pub struct Masks {
    pub padding: Option<Value>,
    pub bias: Option<Value>,
    /// The keys that come before the first query.
    pub past_len: Value,
}

pub fn masked_attention(node: &Node, operands: [Value; 3], masks: Masks) -> Result<AttentionParts> {
    let (mut parts, [query, key, _]) = (attention_parts(node, operands)?, operands);
    let (keys, penalty) =
        (node.size_of_axis(key, 2)?, node.get_or("mask_filter_value", -10_000f32)?);
    parts.add(Extra::Bias, masks.bias);
    if let Some(mask) = masks.padding {
        let is_real = unpadded(node, mask, query, node.count_to(keys)?)?;
        parts.add(Extra::Bias, node.select(is_real, node.scalar(parts.dtype, 0)?, penalty)?);
    }
    if node.get_or("unidirectional", false)? {
        // A lone query sees all keys, even if they do not come from a cache.
        let is_alone = node.binary(Compare::Equal, node.size_of_axis(query, 2)?, 1)?;
        parts.add(Extra::Starts, node.select(is_alone, keys, masks.past_len)?);
        parts.settings.band = Band::CAUSAL;
    }
    Ok(parts)
}

/// Which `keys` are no padding, by a mask of flags or a vector of lengths.
fn unpadded(node: &Node, mask: Value, query: Value, keys: Value) -> Result<Value> {
    match node.rank(mask)? {
        1 => {}
        2 => return node.binary(Compare::Greater, node.unsqueeze(mask, &[1, 2])?, 0),
        3 => return node.binary(Compare::Greater, node.unsqueeze(mask, &[1])?, 0),
        rank => return Err(unsupported!("a mask of rank {rank} is not supported")),
    }
    // With two entries for each sequence, all ends are followed by all starts.
    let (mask, batch) = (node.cast(mask, DType::I64)?, node.size_of_axis(query, 0)?);
    let items = node.reshape(node.count_to(batch)?, &[-1, 1, 1, 1])?;
    let has_starts = node.binary(Compare::Equal, node.shape_of(mask)?, node.mul(batch, 2)?)?;
    let starts = node.gather(mask, node.add(items, node.select(has_starts, batch, 0)?)?, 0)?;
    let from_start =
        node.binary(Compare::GreaterOrEqual, keys, node.select(has_starts, starts, 0)?)?;
    node.binary(
        Binary::And,
        from_start,
        node.binary(Compare::Less, keys, node.gather(mask, items, 0)?)?,
    )
}

/// Attention within one sequence, whose mask and past are the inputs at the given positions.
fn self_attention(
    node: &Node,
    projected: Value,
    [mask, past]: [usize; 2],
    bias: Option<Value>,
) -> Result<Vec<Value>> {
    refuse_flag(node, "do_rotary")?;
    refuse_flag(node, "past_present_share_buffer")?;
    node.ignore(&["rotary_embedding_dim"]);
    let (heads, sizes) = (node.require("num_heads")?, node.get("qkv_hidden_sizes")?);
    let parts = split_three(node, plus_input(node, projected, 2)?, sizes)?;
    let [query, key, value] = parts.map(|it| split_heads(node, it, heads));
    let (mut cache, mut past_len) = ([key?, value?], node.ints(&[0]));
    if let Some(past) = node.optional(past) {
        past_len = node.size_of_axis(past, 3)?;
        for (new, old) in cache.iter_mut().zip(compose::unstack(node, past, 0, 2)?) {
            *new = node.concat(&[old, *new], 2)?;
        }
    }
    let masks = Masks { padding: node.optional(mask), bias, past_len };
    let parts = masked_attention(node, [query?, cache[0], cache[1]], masks)?;
    let mut outputs = vec![merged(node, &parts, parts.fused(node)?)?];
    if node.output_count() > 1 {
        outputs.push(compose::stack(node, &cache, 0)?);
    }
    Ok(outputs)
}

/// The query, key and value of `MultiHeadAttention`, each `[batch, heads, time, width]`.
fn separate_heads(node: &Node) -> Result<[Value; 3]> {
    let (query, heads) = (node.input(0)?, node.require("num_heads")?);
    let unpack = |packed: Value, count: usize| {
        let merged = |part| node.reshape(part, &[0, 0, -1]);
        compose::unstack(node, packed, 3, count)?
            .into_iter()
            .map(merged)
            .collect::<Result<Vec<_>>>()
    };
    let mut parts = match (node.optional(1), node.optional(2)) {
        (None, _) => unpack(query, 3)?,
        (Some(packed), None) => [vec![query], unpack(packed, 2)?].concat(),
        (Some(key), Some(value)) => vec![query, key, value],
    };
    let mut start = node.ints(&[0]);
    for part in &mut parts {
        // Keys and values that already have heads come from a cache, and have had their bias.
        if node.fact(*part).rank() == Some(4) {
            continue;
        }
        if let Some(bias) = node.optional(3) {
            let end = node.add(start, node.size_of_axis(*part, 2)?)?;
            *part = node.add(*part, node.slice_between(bias, &[0], start, end)?)?;
            start = end;
        }
        *part = split_heads(node, *part, heads)?;
    }
    Ok([parts[0], parts[1], parts[2]])
}

/// The tokens to attend to, and the next cache. If only `used` slots of the `past` are filled, the
/// `new` tokens go in the slots after those, and the cache keeps its size.
fn extended(node: &Node, past: Value, new: Value, used: Option<Value>) -> Result<[Value; 2]> {
    let Some(used) = used else { return Ok([node.concat(&[past, new], 2)?; 2]) };
    let slots = |start, end| node.slice_between(past, &[2], start, end);
    let own = node.concat(&[slots(node.ints(&[0]), used)?, new], 2)?;
    let unused = slots(node.size_of_axis(own, 2)?, node.ints(&[i64::MAX]))?;
    let follow = |sources| node.concat(&[cached_tokens(node, past, used, Some(sources))?, new], 2);
    Ok([node.optional(9).map_or(Ok(own), follow)?, node.concat(&[own, unused], 2)?])
}

fn multi_head(node: &Node) -> Result<Vec<Value>> {
    let ([query, mut key, mut value], mut past_len) = (separate_heads(node)?, node.ints(&[0]));
    let mut present = [key, value];
    if let Some(past_key) = node.optional(6) {
        let used =
            node.optional(8).map(|len| node.cast(node.flat(len)?, DType::I64)).transpose()?;
        past_len = used.map_or_else(|| node.size_of_axis(past_key, 2), Ok)?;
        [key, present[0]] = extended(node, past_key, key, used)?;
        [value, present[1]] = extended(node, node.input(7)?, value, used)?;
    } else {
        // Exporters also give these to cross-attention, which has no use for them.
        let [_, _] = [8, 9].map(|position| node.optional(position));
    }
    let masks = Masks { padding: node.optional(4), bias: node.optional(5), past_len };
    let parts = masked_attention(node, [query, key, value], masks)?;
    if node.output_count() <= 3 {
        return Ok(vec![merged(node, &parts, parts.fused(node)?)?, present[0], present[1]]);
    }
    let stages = parts.plain(node)?;
    let (y, scores) = (merged(node, &parts, stages.result)?, node.cast_like(stages.masked, query)?);
    Ok(vec![y, present[0], present[1], scores])
}
