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
    ensure!(heads > 0, "there cannot be {heads} heads");
    let width = node.div(node.size_of_axis(x, 2)?, heads)?;
    let split = match node.known_ints(width).as_deref() {
        Some(&[width]) if width > 0 => node.reshape(x, &[0, 0, heads, width])?,
        _ => node.reshape_parts(x, &[node.sizes(x, 0, 2)?, node.ints(&[heads]), width])?,
    };
    node.transpose(split, &[0, 2, 1, 3])
}

/// The reverse of [`split_heads`].
pub fn merge_heads(node: &Node, x: Value) -> Result<Value> {
    let x = node.transpose(x, &[0, 2, 1, 3])?;
    let width = node.mul(node.size_of_axis(x, 2)?, node.size_of_axis(x, 3)?)?;
    match node.known_ints(width).as_deref() {
        Some(&[width]) if width > 0 => node.reshape(x, &[0, 0, width]),
        _ => node.reshape_parts(x, &[node.sizes(x, 0, 2)?, width]),
    }
}

/// Repeats each head of `x` in place, until it has as many as `like`.
pub fn repeat_heads(node: &Node, x: Value, like: Value) -> Result<Value> {
    let [own, wanted] = [x, like].map(|it| node.known_size(it, 1));
    if let Some((own, wanted)) = own.zip(wanted) {
        if own == wanted {
            return Ok(x);
        }
        ensure!(wanted.checked_rem(own) == Some(0), "{wanted} heads cannot share {own}");
    }
    let count = node.size_of_axis(like, 1)?;
    let shared = node.div(node.count_to(count)?, node.div(count, node.size_of_axis(x, 1)?)?)?;
    node.gather(x, shared, 1)
}

fn scores(node: &Node, query: Value, key: Value) -> Result<Value> {
    scaled_scores(node, query, key, node.get("scale")?)
}

/// `query @ key^T` times `scale`, which is `1 / sqrt(width)` by default.
pub fn scaled_scores(node: &Node, query: Value, key: Value, scale: Option<f32>) -> Result<Value> {
    let dtype = node.dtype(query);
    let scale = match scale {
        Some(scale) => node.scalar(dtype, scale)?,
        None => {
            node.unary(Unary::Rsqrt, node.cast(node.item(node.size_of_axis(query, 3)?)?, dtype)?)?
        }
    };
    let product = MatMul { transpose_b: true, ..MatMul::default() };
    node.mul(node.apply(product, &[query, repeat_heads(node, key, query)?])?, scale)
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

    let raw = scores(node, node.widen(query)?, node.widen(key)?)?;
    let capped = match node.get_or("softcap", 0f32)? {
        cap if cap > 0.0 => node.mul(node.unary(Unary::Tanh, node.div(raw, cap)?)?, cap)?,
        _ => raw,
    };
    let bias = bias(node, query, key, node.dtype(raw))?;
    let biased = bias.map_or(Ok(capped), |bias| node.add(capped, bias))?;
    let precision = node.dtype_or("softmax_precision", node.dtype(raw))?;
    let softmax = Softmax { axis: -1, log: false };
    let mut weights = node.apply(softmax, &[node.widen(node.cast(biased, precision)?)?])?;
    // A query that sees no key gives zeros. With a causal mask alone, each sees the first.
    let may_see_nothing =
        [3, 6].iter().any(|&it| node.optional(it).is_some()) || window(node)?.0.is_some();
    if let Some(bias) = bias.filter(|_| may_see_nothing) {
        let best = node.reduce(Reduction::Max, bias, &[-1], true)?;
        weights =
            node.select(node.binary(Compare::NotEqual, best, f64::NEG_INFINITY)?, weights, 0)?;
    }
    let values = node.widen(repeat_heads(node, value, query)?)?;
    let y = node.cast(node.matmul(node.cast_like(weights, values)?, values)?, dtype)?;

    let mode = node.get_or("qk_matmul_output_mode", 0usize)?;
    let stage = [raw, capped, biased, weights].get(mode).copied();
    let stage =
        stage.ok_or_else(|| invalid!("attribute \"qk_matmul_output_mode\" cannot be {mode}"))?;
    Ok(vec![
        if is_packed { merge_heads(node, y)? } else { y },
        key,
        value,
        node.cast(stage, dtype)?,
    ])
}

/// How far before and after its own position a query sees, where that is bounded.
fn window(node: &Node) -> Result<(Option<i64>, Option<i64>)> {
    let side = |name: &str| {
        let size = node.get_or(name, -1i64)?;
        ensure!(size >= -1, "attribute {name:?} cannot be {size}");
        Ok((size >= 0).then_some(size))
    };
    let (left, right) = (side("left_window_size")?, side("right_window_size")?);
    Ok((left, if node.get_or("is_causal", false)? { Some(0) } else { right }))
}

/// What is added to the scores: the float mask, and minus infinity for each key that is hidden.
fn bias(node: &Node, query: Value, key: Value, dtype: DType) -> Result<Option<Value>> {
    let (queries, keys) = (node.size_of_axis(query, 2)?, node.size_of_axis(key, 2)?);
    let (columns, mut conditions) = (node.count_to(keys)?, Vec::new());
    let mut first =
        node.optional(4).map_or(Ok(node.ints(&[0])), |past| node.size_of_axis(past, 2))?;
    if let Some(lengths) = node.optional(6) {
        ensure!(node.optional(4).is_none(), "key lengths and a past key cannot both be given");
        let lengths = node.reshape(lengths, &[-1, 1, 1, 1])?;
        conditions.push(node.binary(Compare::Less, columns, lengths)?);
        first = node.sub(lengths, queries)?;
    }
    let positions = node.add(node.unsqueeze(node.count_to(queries)?, &[1])?, first)?;
    let (ahead, (left, right)) = (node.sub(columns, positions)?, window(node)?);
    conditions.extend(left.map(|it| node.binary(Compare::GreaterOrEqual, ahead, -it)).transpose()?);
    conditions.extend(right.map(|it| node.binary(Compare::LessOrEqual, ahead, it)).transpose()?);

    let mut bias = node.optional(3).map(|mask| padded_mask(node, mask, keys, dtype)).transpose()?;
    for visible in conditions {
        let seen = bias.map_or_else(|| node.scalar(dtype, 0), Ok)?;
        bias = Some(node.select(visible, seen, f64::NEG_INFINITY)?);
    }
    Ok(bias)
}

/// A mask as floats, which hides the keys that lie past its end.
fn padded_mask(node: &Node, mask: Value, keys: Value, dtype: DType) -> Result<Value> {
    let hidden = node.scalar(dtype, f64::NEG_INFINITY)?;
    let mask = match node.dtype(mask) {
        DType::Bool => node.select(mask, node.scalar(dtype, 0)?, hidden)?,
        _ => node.cast(mask, dtype)?,
    };
    let missing = node.max(node.sub(keys, node.size_of_axis(mask, -1)?)?, 0)?;
    let pads =
        node.concat(&[node.ints(&vec![0; (2 * node.rank(mask)?).max(1) - 1]), missing], 0)?;
    node.either(node.binary(Compare::Equal, missing, 0)?, |is_whole| match is_whole {
        true => Ok(mask),
        false => node.apply(Pad::Constant, &[mask, pads, hidden]),
    })
}

fn flex_attention(node: &Node) -> Result<Value> {
    let [query, key, value] = node.inputs()?.map(|it| node.widen(it));
    let (query, value) = (query?, value?);
    let modified = |name: &str, x: Value| {
        let Some(change) = node.get::<Subgraph>(name)? else { return Ok(x) };
        node.call(change, &[x])?.pop().ok_or_else(|| invalid!("attribute {name:?} has no output"))
    };
    let precision = node.dtype_or("softmax_precision", node.dtype(query))?;
    let scores = modified("score_mod", node.cast(scores(node, query, key?)?, precision)?)?;
    let weights = modified("prob_mod", node.apply(Softmax { axis: -1, log: false }, &[scores])?)?;
    let y = node.matmul(node.cast_like(weights, value)?, repeat_heads(node, value, query)?)?;
    node.cast_like(y, node.input(0)?)
}

fn rotary_embedding(node: &Node) -> Result<Value> {
    node.ignore(&["num_heads"]);
    let table = |position: usize| {
        let table = node.input(position)?;
        let rows = node.optional(3).map_or(Ok(table), |ids| node.gather(table, ids, 0))?;
        node.unsqueeze(node.widen(rows)?, &[1])
    };
    let (cos, sin) = (table(1)?, table(2)?);
    let width = Some(node.get_or("rotary_embedding_dim", 0i64)?)
        .filter(|&width| width != 0)
        .map(|width| node.ints(&[width]));
    let interleaved = node.get_or("interleaved", false)?;
    node.widened(|x| match node.rank(x)? {
        3 => {
            let heads = split_heads(node, x, node.require("num_heads")?)?;
            merge_heads(node, rotate(node, heads, [cos, sin], width, interleaved)?)
        }
        _ => rotate(node, x, [cos, sin], width, interleaved),
    })
}

/// Rotates pairs among the first `width` elements of the last axis: neighbours if `interleaved`,
/// and else one from each half.
pub fn rotate(
    node: &Node,
    x: Value,
    [cos, sin]: [Value; 2],
    width: Option<Value>,
    interleaved: bool,
) -> Result<Value> {
    let turned =
        width.map_or(Ok(x), |width| node.slice_between(x, &[-1], node.ints(&[0]), width))?;
    let pairs = match interleaved {
        true => node.reshape_parts(
            turned,
            &[
                node.sizes(turned, 0, -1)?,
                node.div(node.size_of_axis(turned, -1)?, 2)?,
                node.ints(&[2]),
            ],
        )?,
        false => turned,
    };
    let [cos, sin] = [cos, sin].map(|it| node.with_trailing_axes(it, interleaved.into()));
    let (cos, sin, halves) = (cos?, sin?, node.apply_many(Split { axis: -1, parts: 2 }, &[pairs])?);
    let real = node.sub(node.mul(halves[0], cos)?, node.mul(halves[1], sin)?)?;
    let imaginary = node.add(node.mul(halves[0], sin)?, node.mul(halves[1], cos)?)?;
    let mut rotated = node.concat(&[real, imaginary], -1)?;
    if interleaved {
        rotated = node.reshape_like(rotated, turned)?;
    }
    width.map_or(Ok(rotated), |width| {
        node.concat(&[rotated, node.slice_between(x, &[-1], width, node.ints(&[i64::MAX]))?], -1)
    })
}
