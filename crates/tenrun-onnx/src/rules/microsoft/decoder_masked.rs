//! `DecoderMaskedMultiHeadAttention`: one token's attention over a cache of a fixed size.

use super::attention::{Masks, masked_attention, merged, split_three};
use super::*;
use crate::rules::attention::split_heads;

pub fn attention(node: &Node) -> Result<Vec<Value>> {
    node.ignore(&["past_present_share_buffer", "output_qk"]);
    let [query, mut key, mut value] = separate_heads(node)?;
    // Exporters also give these to cross-attention, which has no use for them. The number of beams
    // is a size of the table of sources.
    let [_, _, sources] = [7, 8, 9].map(|position| node.optional(position));
    let mut present = [key, value];
    if let Some(past_key) = node.optional(5) {
        ensure!(node.get_or("past_present_share_buffer", false)?, "a past needs a shared buffer");
        let room = node.sub(node.size_of_axis(past_key, 2)?, node.size_of_axis(key, 2)?)?;
        let message = "past_sequence_length must leave room in the cache";
        let used = count_within(node, 7, [node.ints(&[0]), room], message)?;
        let corner = node.concat(&[node.ints(&[0, 0]), used, node.ints(&[0])], 0)?;
        let extend = |past, new| {
            let tokens = node.concat(&[cached_tokens(node, past, used, sources)?, new], 2)?;
            Ok::<_, tenrun_graph::Error>([tokens, node.apply(UpdateSlice, &[past, new, corner])?])
        };
        [key, present[0]] = extend(past_key, key)?;
        [value, present[1]] = extend(node.input(6)?, value)?;
    }
    let past_len = node.sub(node.size_of_axis(key, 2)?, 1)?;
    let masks = Masks { padding: node.optional(3), bias: node.optional(4), past_len };
    let parts = masked_attention(node, [query, key, value], masks)?;
    if node.output_count() <= 3 {
        return Ok(vec![merged(node, &parts, parts.fused(node)?)?, present[0], present[1]]);
    }
    let stages = parts.plain(node)?;
    Ok(vec![merged(node, &parts, stages.result)?, present[0], present[1], stages.masked])
}

/// The query, key and value, each `[batch, heads, time, width]`. The first input may hold all three.
fn separate_heads(node: &Node) -> Result<[Value; 3]> {
    let (query, heads) = (node.input(0)?, node.require("num_heads")?);
    let is_alone = node.binary(Compare::Equal, node.size_of_axis(query, 1)?, 1)?;
    let query = node.apply(Require("the query must be a single token"), &[query, is_alone])?;
    let mut parts = match node.optional(1) {
        Some(key) => [query, key, node.input(2)?],
        None => split_three(node, query, None)?,
    };
    let biases = node.optional(10).map(|bias| split_three(node, bias, None)).transpose()?;
    for (position, part) in parts.iter_mut().enumerate() {
        // The keys and values of cross-attention come with heads, and have had their bias.
        if node.fact(*part).rank() != Some(4) {
            let biased = biases.map_or(Ok(*part), |biases| node.add(*part, biases[position]))?;
            *part = split_heads(node, biased, heads)?;
        }
    }
    Ok(parts)
}

/// The first `used` tokens of a `[rows, heads, slots, width]` cache.
///
/// A beam search need not reorder such a cache. `sources`, which is `[batch, beams, slots]`, then
/// says for each token which beam of the same item holds it.
pub fn cached_tokens(
    node: &Node,
    cache: Value,
    used: Value,
    sources: Option<Value>,
) -> Result<Value> {
    let filled = |x| node.slice_between(x, &[2], node.ints(&[0]), used);
    let Some(sources) = sources else { return filled(cache) };
    let (beams, sources) =
        (node.size_of_axis(sources, 1)?, node.cast(filled(sources)?, DType::I64)?);
    let is_beam =
        node.binary(Compare::Equal, node.binary(Binary::Mod, sources, beams)?, sources)?;
    let sources = node.apply(Require("cache_indirection names no beam"), &[sources, is_beam])?;
    let [rows, heads, slots] = [0, 1, 2].map(|axis| node.size_of_axis(cache, axis));
    let (rows, heads, slots) = (rows?, heads?, slots?);
    let items = node.unsqueeze(node.count_to(node.size_of_axis(sources, 0)?)?, &[1, 2])?;
    let row = node.reshape_parts(
        node.add(sources, node.mul(items, beams)?)?,
        &[rows, node.ints(&[1]), used],
    )?;
    let head = node.add(node.mul(row, heads)?, node.unsqueeze(node.count_to(heads)?, &[1])?)?;
    let slot = node.add(node.mul(head, slots)?, node.count_to(used)?)?;
    node.gather(node.apply(Flatten { axis: 3 }, &[cache])?, slot, 0)
}
