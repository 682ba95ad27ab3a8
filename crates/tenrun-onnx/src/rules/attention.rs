//! Scaled dot-product attention and rotary position embeddings.

use super::prelude::*;
use crate::attribute::Subgraph;

pub fn rules() -> Rules {
    vec![
        many("Attention", 23.., attention),
        rule("FlexAttention", 1, flex_attention).in_domain("ai.onnx.preview"),
        rule("RotaryEmbedding", 23.., rotary_embedding),
    ]
}

/// From `[batch, time, heads * width]` to `[batch, heads, time, width]`.
pub fn split_heads(node: &Node, x: Value, heads: i64) -> Result<Value> {
    node.transpose(cut_into_heads(node, x, heads)?, &[0, 2, 1, 3])
}

/// From `[batch, time, heads * width]` to `[batch, time, heads, width]`.
pub fn cut_into_heads(node: &Node, x: Value, heads: i64) -> Result<Value> {
    ensure!(heads > 0, "there cannot be {heads} heads");
    let width = node.div(node.size_of_axis(x, 2)?, heads)?;
    match node.known_ints(width).as_deref() {
        Some(&[width]) if width > 0 => node.reshape(x, &[0, 0, heads, width]),
        _ => node.reshape_parts(x, &[node.sizes(x, 0, 2)?, node.ints(&[heads]), width]),
    }
}

/// The reverse of [`split_heads`].
pub fn merge_heads(node: &Node, x: Value) -> Result<Value> {
    join_heads(node, node.transpose(x, &[0, 2, 1, 3])?)
}

/// The reverse of [`cut_into_heads`].
pub fn join_heads(node: &Node, x: Value) -> Result<Value> {
    let width = node.mul(node.size_of_axis(x, 2)?, node.size_of_axis(x, 3)?)?;
    match node.known_ints(width).as_deref() {
        Some(&[width]) if width > 0 => node.reshape(x, &[0, 0, width]),
        _ => node.reshape_parts(x, &[node.sizes(x, 0, 2)?, width]),
    }
}

/// Attention of `[batch, heads, time, width]` operands, with a scale other than the usual one.
pub fn scaled_attention(node: &Node, operands: [Value; 3], scale: Option<f32>) -> AttentionParts {
    let scale = scale.map(|scale| node.constant(Tensor::scalar(scale)));
    AttentionParts { scale, ..AttentionParts::new(node, operands) }
}

/// The attribute `softcap`, unless it is switched off.
pub fn softcap(node: &Node) -> Result<Option<f32>> {
    Ok(node.get("softcap")?.filter(|&cap: &f32| cap > 0.0))
}

fn attention(node: &Node) -> Result<Vec<Value>> {
    let [mut query, mut key, mut value] = node.inputs()?;
    let (dtype, is_packed) = (node.dtype(query), node.rank(query)? == 3);
    node.ignore(&["q_num_heads", "kv_num_heads"]);
    if is_packed {
        query = split_heads(node, query, node.require("q_num_heads")?)?;
        key = split_heads(node, key, node.require("kv_num_heads")?)?;
        value = split_heads(node, value, node.require("kv_num_heads")?)?;
    }
    match (node.optional(4), node.optional(5)) {
        (Some(past_key), Some(past_value)) => {
            key = node.concat(&[past_key, key], 2)?;
            value = node.concat(&[past_value, value], 2)?;
        }
        (None, None) => {}
        _ => return Err(invalid!("a past key and a past value must be given together")),
    }

    let mut parts = scaled_attention(node, [query, key, value], node.get("scale")?);
    if node.dtype_or("softmax_precision", parts.dtype)? == DType::F64 {
        parts.dtype = DType::F64;
    }
    (parts.settings.softcap, parts.settings.band) = (softcap(node)?, band(node)?);
    add_masks(node, &mut parts)?;

    let mode = node.get_or("qk_matmul_output_mode", 0usize)?;
    ensure!(mode < 4, "attribute \"qk_matmul_output_mode\" cannot be {mode}");
    let (y, scores) = match node.output_count() {
        0..=3 => (parts.fused(node)?, None),
        _ => {
            let it = parts.plain(node)?;
            let stage = [it.scaled, it.capped, it.masked, it.weights][mode];
            (it.result, Some(node.cast(stage, dtype)?))
        }
    };
    let y = node.cast(y, dtype)?;
    let y = if is_packed { merge_heads(node, y)? } else { y };
    Ok([y, key, value].into_iter().chain(scores).collect())
}

fn band(node: &Node) -> Result<Band> {
    let side = |name: &str| {
        let size = node.get_or(name, -1i64)?;
        ensure!(size >= -1, "attribute {name:?} cannot be {size}");
        Ok(usize::try_from(size).ok())
    };
    let (before, after) = (side("left_window_size")?, side("right_window_size")?);
    Ok(Band { before, after: if node.get_or("is_causal", false)? { Some(0) } else { after } })
}

/// The mask, the keys' lengths, and where the queries are among the keys.
fn add_masks(node: &Node, parts: &mut AttentionParts) -> Result<()> {
    let (mask, lengths) = (node.optional(3), node.optional(6));
    let starts = match (node.optional(4), lengths) {
        (None, None) => None,
        (Some(past), None) => Some(node.size_of_axis(past, 2)?),
        (None, Some(lengths)) => Some(node.sub(lengths, node.size_of_axis(parts.operands[0], 2)?)?),
        _ => return Err(invalid!("key lengths and a past key cannot both be given")),
    };
    parts.add(Extra::Starts, starts.filter(|_| parts.settings.band != Band::ALL));
    parts.add(Extra::Lengths, lengths);
    let is_flags = mask.is_some_and(|mask| node.dtype(mask) == DType::Bool);
    parts.add(if is_flags { Extra::Visible } else { Extra::HidingBias }, mask);
    parts.settings.has_short_masks = true;
    // A query that sees no key gives zeros. With a causal mask alone, each sees the first.
    if mask.or(lengths).is_some() || parts.settings.band.before.is_some() {
        parts.settings.blind = Blind::Zero;
    }
    Ok(())
}

fn flex_attention(node: &Node) -> Result<Value> {
    let operands @ [query, _, value] = node.inputs()?;
    let mut parts = scaled_attention(node, operands, node.get("scale")?);
    let precision = node.dtype_or("softmax_precision", parts.dtype)?;
    let changes = [node.get::<Subgraph>("score_mod")?, node.get("prob_mod")?];
    if changes.iter().all(Option::is_none) {
        if precision == DType::F64 {
            parts.dtype = precision;
        }
        return node.cast_like(parts.fused(node)?, query);
    }
    // The model's own subgraphs take all the scores at once.
    let modified = |name: &str, x: Value| {
        let Some(change) = node.get::<Subgraph>(name)? else { return Ok(x) };
        node.call(change, &[x])?.pop().ok_or_else(|| invalid!("attribute {name:?} has no output"))
    };
    let scores = modified("score_mod", node.cast(parts.plain(node)?.scaled, precision)?)?;
    let weights = modified("prob_mod", node.apply(Softmax { axis: -1, log: false }, &[scores])?)?;
    let values = repeat_heads(node, node.widen(value)?, query)?;
    node.cast_like(node.matmul(node.cast_like(weights, values)?, values)?, query)
}

fn rotary_embedding(node: &Node) -> Result<Value> {
    node.ignore(&["num_heads"]);
    let table = |position: usize| {
        let table = node.input(position)?;
        node.optional(3).map_or(Ok(table), |ids| node.gather(table, ids, 0))
    };
    let (x, mut cos, sin) = (node.input(0)?, table(1)?, table(2)?);
    let is_packed = node.rank(x)? == 3;
    let heads = if is_packed { cut_into_heads(node, x, node.require("num_heads")?)? } else { x };
    let width = match node.get_or("rotary_embedding_dim", 0i64)? {
        0 => node.size_of_axis(heads, 3)?,
        width => node.ints(&[width]),
    };
    let fits = node.binary(Compare::Equal, node.mul(node.size_of_axis(cos, -1)?, 2)?, width)?;
    if node.known_number(fits) != Some(1.0) {
        cos =
            node.apply(Require("the tables need a column for each pair that turns"), &[cos, fits])?;
    }
    let interleaved = node.get_or("interleaved", false)?;
    let y = rotate(node, heads, if is_packed { 2 } else { 1 }, [cos, sin], interleaved)?;
    if is_packed { join_heads(node, y) } else { Ok(y) }
}

/// Turns pairs along the last axis of `x` by `[batch, time, pairs]` cosines and sines. A pair is
/// two neighbours if `interleaved`, and else has one element from each half.
pub fn rotate(
    node: &Node,
    x: Value,
    head_axis: i64,
    tables: [Value; 2],
    interleaved: bool,
) -> Result<Value> {
    let [cos, sin] = tables.map(|table| node.unsqueeze(table, &[head_axis]));
    rotate_heads(node, x, [cos?, sin?], interleaved)
}

/// [`rotate`] with tables that have an axis for the heads.
pub fn rotate_heads(node: &Node, x: Value, tables: [Value; 2], interleaved: bool) -> Result<Value> {
    let [cos, sin] = tables.map(|table| node.widen(table));
    let rotary = if interleaved { Rotary::Neighbours } else { Rotary::Halves };
    node.adapt(node.apply(rotary, &[node.widen(x)?, cos?, sin?])?, node.dtype(x))
}
