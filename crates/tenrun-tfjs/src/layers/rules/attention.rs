//! Attention layers.
//!
//! They differ in what a query gives when every key is masked, and each follows Keras in that.

use super::*;
use crate::layers::literal::items;
use crate::positions::count_to;

pub(super) fn rules() -> Rules {
    vec![
        full("AdditiveAttention", |it| one_head(it, additive_scores)),
        full("Attention", |it| one_head(it, luong_scores)),
        full("GroupedQueryAttention", several_heads),
        full("MultiHeadAttention", |it| {
            // Keras 3 deletes them from the tensors themselves, so a skip connection loses its mask.
            if it.is_keras_3() {
                it.use_up_masks();
            }
            several_heads(it)
        }),
    ]
}

/// What a masked score becomes.
const HIDDEN: f64 = -1e9;

/// `Attention` and `AdditiveAttention`, which take `[query, value, key?]`.
fn one_head(
    layer: &Layer,
    score: fn(&Layer, Value, Value) -> Result<Value>,
) -> Result<Vec<Signal>> {
    let listed = |json| items(json).unwrap_or_default();
    let inputs = layer.argument(0, &["inputs"]).map(listed).unwrap_or_default();
    let mut inputs = inputs.into_iter().map(|it| signal(layer, it)).collect::<Result<Vec<_>>>()?;
    for (input, mask) in
        inputs.iter_mut().zip(layer.argument(1, &["mask"]).into_iter().flat_map(listed))
    {
        input.mask = (!mask.is_null()).then(|| flags(layer, mask)).transpose()?;
    }
    ensure!(layer.positional_count() <= 2, "takes its options by name");
    let (&[query, value @ key] | &[query, value, key]) = &inputs[..] else {
        return Err(invalid!("takes a query, a value and perhaps a key"));
    };
    ensure!(layer.rank(query.value)? == 3, "the query must have three axes");
    let is_causal = is_causal(layer)? || layer.config.flag("causal")?;
    let causal = is_causal.then(|| causal_mask(layer, query.value, value.value)).transpose()?;
    let visible = value.mask.map(|mask| layer.unsqueeze(mask, &[-2])).transpose()?;
    let mask = all_of(layer, [visible, causal])?;
    let shares = masked_softmax(layer, score(layer, query.value, key.value)?, mask, true)?;
    let mut output = layer.matmul(shares, value.value)?;
    if let Some(mask) = query.mask {
        output = layer.select(align_mask(layer, mask, output)?, output, 0)?;
    }
    let scores = returns_scores(layer)?.then_some(shares.into());
    Ok([Signal { value: output, ..query }].into_iter().chain(scores).collect())
}

fn luong_scores(layer: &Layer, query: Value, key: Value) -> Result<Value> {
    let scale = layer.config.flag("use_scale")?.then(|| layer.weight("scale")).transpose()?;
    let scaled = |x| scale.map_or(Ok(x), |scale| layer.mul(x, scale));
    if layer.config.choice("score_mode", &[("dot", true), ("concat", false)])? {
        return scaled(
            layer.apply(MatMul { transpose_b: true, ..MatMul::default() }, &[query, key])?,
        );
    }
    let terms = layer.unary(Unary::Tanh, scaled(pairwise_sums(layer, query, key)?)?)?;
    layer.mul(
        layer.reduce(Reduction::Sum, terms, &[-1], false)?,
        layer.weight("concat_score_weight")?,
    )
}

fn additive_scores(layer: &Layer, query: Value, key: Value) -> Result<Value> {
    let terms = layer.unary(Unary::Tanh, pairwise_sums(layer, query, key)?)?;
    match layer.weight_if("use_scale", "scale")? {
        Some(scale) => layer.matmul(terms, scale),
        None => layer.reduce(Reduction::Sum, terms, &[-1], false),
    }
}

fn pairwise_sums(layer: &Layer, query: Value, key: Value) -> Result<Value> {
    layer.add(layer.unsqueeze(query, &[-2])?, layer.unsqueeze(key, &[-3])?)
}

/// `MultiHeadAttention` and `GroupedQueryAttention`.
fn several_heads(layer: &Layer) -> Result<Vec<Signal>> {
    ["use_gate", "sliding_window"].into_iter().try_for_each(|key| layer.config.refuse(key))?;
    let [query, value, key] = [(0, "query"), (1, "value"), (2, "key")].map(|(position, name)| {
        let given = layer.argument(position, &[name]).map(|it| signal(layer, it)).transpose()?;
        let mask =
            layer.keyword(&[&format!("{name}_mask")]).map(|it| flags(layer, it)).transpose()?;
        Ok::<_, tenrun_graph::Error>(given.map(|it| Signal { mask: mask.or(it.mask), ..it }))
    });
    let (Some(query), Some(value), 0..=3) = (query?, value?, layer.positional_count()) else {
        return Err(invalid!("takes a query, a value, perhaps a key, and the rest by name"));
    };
    let key = key?.unwrap_or(value);
    let (mask, returns_scores) =
        (mask_of_heads(layer, query, [key, value])?, returns_scores(layer)?);
    check_axes(layer, query.value, mask.is_some() || returns_scores)?;

    let (queries, [heads, depth]) = project(layer, "query", query.value)?;
    let shared = |name, x| {
        let (own, [count, _]) = project(layer, name, x)?;
        ensure!(
            count > 0 && heads % count == 0,
            "{heads} heads cannot share {count} of the {name}"
        );
        let sharing = Vec::from_iter((0..heads).map(|head| head / (heads / count)));
        if count == heads { Ok(own) } else { layer.gather(own, layer.ints(&sharing), 1) }
    };
    let (keys, values) = (shared("key", key.value)?, shared("value", value.value)?);
    let scores = layer.matmul(queries, layer.transpose(keys, &[0, 1, 3, 2])?)?;
    let scores = layer.mul(scores, (depth as f64).sqrt().recip())?;
    // Otherwise Keras 3 takes a fused path, which leaves the shares of masked keys as they come.
    let clears = returns_scores || layer.config.get_or("dropout", 0.0)? > 0.0f32;
    let shares = masked_softmax(layer, scores, mask, clears)?;
    let attended = layer.transpose(layer.matmul(shares, values)?, &[0, 2, 1, 3])?;

    let (output, sizes) =
        dense(&layer.part("attention_output"), layer.reshape(attended, &[0, 0, -1])?, 2)?;
    let shape = [layer.apply(ShapeOf { start: 0, end: -1 }, &[query.value])?, layer.ints(&sizes)];
    let output = layer.reshape_to(output, layer.concat(&shape, 0)?)?;
    let scores = returns_scores.then_some(shares.into());
    Ok([Signal { value: output, ..query }].into_iter().chain(scores).collect())
}

/// Attention over all of an image's axes is that over its pixels in a row. Other kinds are refused.
fn check_axes(layer: &Layer, query: Value, needs_sequence: bool) -> Result<()> {
    let rank = layer.rank(query)?;
    let inner = Vec::from_iter(1..rank.saturating_sub(1));
    let axes: Option<Vec<i64>> = layer.config.get("attention_axes")?;
    let axes =
        axes.map(|axes| axes.iter().map(|&it| resolve_axis(it, rank)).collect::<Result<Vec<_>>>());
    if inner.is_empty() || axes.transpose()?.is_some_and(|axes| axes != inner) {
        return Err(unsupported!(
            "option \"attention_axes\" must name all axes but the first and the last"
        ));
    }
    if needs_sequence && rank > 3 {
        return Err(unsupported!("attention over several axes can have neither masks nor scores"));
    }
    Ok(())
}

/// `x` as `[batch, head, step, depth]`, with the number of heads and their depth.
fn project(layer: &Layer, name: &'static str, x: Value) -> Result<(Value, [i64; 2])> {
    let sizes = [layer.size_of_axis(x, 0)?, layer.ints(&[-1]), layer.size_of_axis(x, -1)?];
    let steps =
        if layer.rank(x)? == 3 { x } else { layer.reshape_to(x, layer.concat(&sizes, 0)?)? };
    let (y, sizes) = dense(&layer.part(name), steps, 1)?;
    let [heads, depth] = sizes[..] else {
        return Err(invalid!("the kernel of the {name} must have three axes"));
    };
    let y = layer.transpose(layer.reshape(y, &[0, 0, heads, depth])?, &[0, 2, 1, 3])?;
    Ok((y, [heads, depth]))
}

/// Applies a kernel whose first `taken` axes are flattened into the last of `x`. The result's last
/// axis flattens the others, whose sizes are given too.
fn dense(layer: &Layer, x: Value, taken: usize) -> Result<(Value, Vec<i64>)> {
    let kernel = layer.weight("kernel")?;
    let mut y = layer.matmul(x, layer.apply(Flatten { axis: taken as i64 }, &[kernel])?)?;
    if let Some(bias) = layer.weight_if("use_bias", "bias")? {
        y = layer.add(y, layer.reshape(bias, &[-1])?)?;
    }
    let shape = layer.fact(kernel).shape().filter(|it| !it.contains(&0));
    let shape = shape.ok_or_else(|| invalid!("a kernel is empty"))?;
    Ok((y, shape.iter().skip(taken).map(|&size| size as i64).collect()))
}

/// Which keys each query sees, in a shape that broadcasts to `[batch, head, query, key]`.
fn mask_of_heads(layer: &Layer, query: Signal, [key, value]: [Signal; 2]) -> Result<Option<Value>> {
    let spread =
        |mask: Option<Value>, axis| mask.map(|it| layer.unsqueeze(it, &[1, axis])).transpose();
    let given = layer.keyword(&["attention_mask"]).map(|json| {
        let mask = flags(layer, json)?;
        if layer.rank(mask)? == 3 { layer.unsqueeze(mask, &[1]) } else { Ok(mask) }
    });
    let causal = is_causal(layer)?.then(|| causal_mask(layer, query.value, value.value));
    let own = [spread(query.mask, 3)?, spread(key.mask, 2)?, spread(value.mask, 2)?];
    all_of(layer, own.into_iter().chain([given.transpose()?, causal.transpose()?]))
}

fn causal_mask(layer: &Layer, query: Value, value: Value) -> Result<Value> {
    let steps = |x| count_to(layer, layer.size_of_axis(x, 1)?);
    layer.binary(Compare::GreaterOrEqual, layer.unsqueeze(steps(query)?, &[1])?, steps(value)?)
}

fn all_of(layer: &Layer, masks: impl IntoIterator<Item = Option<Value>>) -> Result<Option<Value>> {
    let masks = Vec::from_iter(masks.into_iter().flatten());
    (!masks.is_empty()).then(|| fold(layer, Binary::And, &masks)).transpose()
}

/// Keras 2 lowers masked scores. Keras 3 replaces them, and if it `clears`, zeroes their shares.
fn masked_softmax(
    layer: &Layer,
    scores: Value,
    mask: Option<Value>,
    clears: bool,
) -> Result<Value> {
    let softmax = |x| layer.apply(Softmax { axis: -1, log: false }, &[x]);
    let Some(mask) = mask else { return softmax(scores) };
    if !layer.is_keras_3() {
        return softmax(
            layer.add(scores, layer.select(mask, layer.scalar(DType::F32, 0)?, HIDDEN)?)?,
        );
    }
    let shares = softmax(layer.select(mask, scores, HIDDEN)?)?;
    if clears { layer.select(mask, shares, 0) } else { Ok(shares) }
}

/// An input as floats. Keras 2 puts even a lone first argument in a list.
fn signal<'a>(layer: &Layer<'a>, json: &'a Json) -> Result<Signal> {
    let given = layer.signal(json).or_else(|| layer.signal(&json[0]));
    let given = given.map_or_else(|| layer.tensor(json).map(Signal::from), Ok)?;
    Ok(Signal { value: layer.cast(given.value, DType::F32)?, ..given })
}

fn flags<'a>(layer: &Layer<'a>, json: &'a Json) -> Result<Value> {
    layer.cast(layer.tensor(json)?, DType::Bool)
}

fn is_causal(layer: &Layer) -> Result<bool> {
    Ok(layer.option(&["use_causal_mask"])?.unwrap_or(false))
}

fn returns_scores(layer: &Layer) -> Result<bool> {
    Ok(layer.option(&["return_attention_scores"])?.unwrap_or(false))
}
