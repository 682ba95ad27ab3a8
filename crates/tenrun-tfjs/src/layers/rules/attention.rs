//! Attention layers.
//!
//! They differ in what a query gives when every key is masked, and each follows Keras in that.

use tenrun_ops::compose::{AttentionParts, repeat_heads};

use super::attention_axes::Layout;
use super::*;
use crate::layers::literal::items;
use crate::positions::count_to;

pub(super) fn rules() -> Rules {
    vec![
        full("AdditiveAttention", |it| one_head(it, Scoring::Additive)),
        full("Attention", |it| {
            let modes = [("dot", Scoring::Dot), ("concat", Scoring::Concat)];
            one_head(it, it.config.choice("score_mode", &modes)?)
        }),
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
const HIDDEN: f32 = -1e9;

/// How a layer of one head compares a query with a key.
#[derive(Clone, Copy, PartialEq)]
enum Scoring {
    Dot,
    Concat,
    Additive,
}

/// What hides keys from queries.
struct Masks {
    /// Each is true for the keys that are seen, and broadcasts to the scores.
    visible: Vec<Value>,
    band: Band,
    /// Whether Keras 3 zeroes the shares of hidden keys, which shows where all are hidden.
    clears: bool,
}

/// `Attention` and `AdditiveAttention`, which take `[query, value, key?]`.
fn one_head(layer: &Layer, scoring: Scoring) -> Result<Vec<Signal>> {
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
    let visible = Vec::from_iter(value.mask.map(|mask| layer.unsqueeze(mask, &[-2])).transpose()?);
    let mut masks =
        Masks { visible, band: if is_causal { Band::CAUSAL } else { Band::ALL }, clears: true };
    let operands = [query.value, key.value, value.value];
    let are_sequences =
        operands.iter().chain(&masks.visible).all(|&it| layer.fact(it).rank() == Some(3));
    let returns_scores = returns_scores(layer)?;
    let (mut output, shares) = if scoring == Scoring::Dot && are_sequences && !returns_scores {
        let with_head = |x| layer.unsqueeze(x, &[1]);
        masks.visible = masks.visible.into_iter().map(with_head).collect::<Result<_>>()?;
        let operands = [with_head(query.value)?, with_head(key.value)?, with_head(value.value)?];
        let scale = luong_scale(layer)?.map_or_else(|| layer.scalar(DType::F32, 1), Ok)?;
        (layer.squeeze(masks.attend(layer, operands, Some(scale))?, &[1])?, None)
    } else {
        let scores = match scoring {
            Scoring::Additive => additive_scores(layer, query.value, key.value)?,
            _ => luong_scores(layer, scoring, query.value, key.value)?,
        };
        let shares = masks.softmax(layer, scores)?;
        (layer.matmul(shares, value.value)?, returns_scores.then_some(shares.into()))
    };
    if let Some(mask) = query.mask {
        output = layer.select(align_mask(layer, mask, output)?, output, 0)?;
    }
    Ok([Signal { value: output, ..query }].into_iter().chain(shares).collect())
}

fn luong_scale(layer: &Layer) -> Result<Option<Value>> {
    layer.config.flag("use_scale")?.then(|| layer.weight("scale")).transpose()
}

fn luong_scores(layer: &Layer, scoring: Scoring, query: Value, key: Value) -> Result<Value> {
    let scale = luong_scale(layer)?;
    let scaled = |x| scale.map_or(Ok(x), |scale| layer.mul(x, scale));
    if scoring == Scoring::Dot {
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
    let returns_scores = returns_scores(layer)?;
    let masks = Masks {
        visible: masks_of_heads(layer, query, [key, value])?,
        band: band(layer)?,
        // Otherwise Keras 3 takes a fused path, which leaves the shares of masked keys as they come.
        clears: returns_scores || layer.config.get_or("dropout", 0.0)? > 0.0f32,
    };
    let layout = Layout::of(layer, query.value)?;
    if !layout.is_sequence()
        && (masks.band != Band::ALL || !masks.visible.is_empty() || returns_scores)
    {
        return Err(unsupported!(
            "only attention over a batch of sequences can have masks, a window or scores"
        ));
    }

    let steps = layout.sequences(layer, query.value)?;
    let (queries, [heads, depth]) = project(layer, "query", steps)?;
    let shared = |name, x| {
        let (own, [count, _]) = project(layer, name, layout.sequences(layer, x)?)?;
        ensure!(
            count > 0 && heads % count == 0,
            "{heads} heads cannot share {count} of the {name}"
        );
        Ok(own)
    };
    let keys = shared("key", key.value)?;
    let gate = layer.config.flag("use_gate")?.then(|| project(layer, "gate", steps)).transpose()?;
    let values = shared("value", value.value)?;
    let (mut mixed, shares) = if returns_scores {
        let keys = layer.transpose(repeat_heads(layer, keys, queries)?, &[0, 1, 3, 2])?;
        let scores = layer.mul(layer.matmul(queries, keys)?, (depth as f64).sqrt().recip())?;
        let shares = masks.softmax(layer, scores)?;
        (layer.matmul(shares, repeat_heads(layer, values, queries)?)?, Some(shares.into()))
    } else {
        (masks.attend(layer, [queries, keys, values], None)?, None)
    };
    if let Some((gate, _)) = gate {
        mixed = layer.mul(mixed, layer.unary(Unary::Sigmoid, gate)?)?;
    }
    let attended = layer.transpose(mixed, &[0, 2, 1, 3])?;

    let (output, sizes) =
        dense(&layer.part("attention_output"), layer.reshape(attended, &[0, 0, -1])?, 2)?;
    let output = layout.restored(layer, output, query.value, &sizes)?;
    Ok([Signal { value: output, ..query }].into_iter().chain(shares).collect())
}

/// A `sliding_window` counts the query's own step, and reaches as far to both sides.
fn band(layer: &Layer) -> Result<Band> {
    let window: Option<usize> = layer.config.get("sliding_window")?;
    ensure!(window != Some(0), "option \"sliding_window\" cannot be 0");
    let reach = window.map(|window| window - 1);
    Ok(Band { before: reach, after: if is_causal(layer)? { Some(0) } else { reach } })
}

/// `[batch, step, feature]` as `[batch, head, step, depth]`, with the number of heads and their depth.
fn project(layer: &Layer, name: &'static str, steps: Value) -> Result<(Value, [i64; 2])> {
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

/// The masks that say which keys each query sees. Each broadcasts to `[batch, head, query, key]`.
fn masks_of_heads(layer: &Layer, query: Signal, [key, value]: [Signal; 2]) -> Result<Vec<Value>> {
    let spread =
        |mask: Option<Value>, axis| mask.map(|it| layer.unsqueeze(it, &[1, axis])).transpose();
    let given = layer.keyword(&["attention_mask"]).map(|json| {
        let mask = flags(layer, json)?;
        if layer.rank(mask)? == 3 { layer.unsqueeze(mask, &[1]) } else { Ok(mask) }
    });
    let own = [spread(query.mask, 3)?, spread(key.mask, 2)?, spread(value.mask, 2)?];
    Ok(own.into_iter().chain([given.transpose()?]).flatten().collect())
}

// Keras 2 lowers masked scores, and Keras 3 replaces them.
impl Masks {
    /// Attention of operands that are `[batch, head, step, depth]`, as one node.
    fn attend(&self, layer: &Layer, operands: [Value; 3], scale: Option<Value>) -> Result<Value> {
        let mut parts = AttentionParts { scale, ..AttentionParts::new(layer, operands) };
        self.visible.iter().for_each(|&mask| parts.add(Extra::Visible, mask));
        let settings = &mut parts.settings;
        settings.band = self.band;
        (settings.hidden, settings.blind) = match layer.is_keras_3() {
            // Each query sees the first key, so a hidden one has no share and can be skipped.
            _ if self.visible.is_empty() && self.band.before.is_none() => {
                (Hidden::Dropped, Blind::Nan)
            }
            true if self.clears => (Hidden::Dropped, Blind::Zero),
            true => (Hidden::Replaced(HIDDEN), Blind::Nan),
            false => (Hidden::Lowered(HIDDEN), Blind::Nan),
        };
        parts.fused(layer)
    }

    /// The shares of scores that are all there at once.
    fn softmax(&self, layer: &Layer, scores: Value) -> Result<Value> {
        let softmax = |x| layer.apply(Softmax { axis: -1, log: false }, &[x]);
        let mut masks = self.visible.clone();
        let steps =
            |axis| layer.cast(count_to(layer, layer.size_of_axis(scores, axis)?)?, DType::I64);
        for (reach, sign) in [(self.band.before, 1), (self.band.after, -1)] {
            let Some(reach) = reach.and_then(|it| i64::try_from(it).ok()) else { continue };
            let lag = layer.sub(layer.unsqueeze(steps(-2)?, &[1])?, steps(-1)?)?;
            masks.push(layer.binary(Compare::LessOrEqual, layer.mul(lag, sign)?, reach)?);
        }
        if masks.is_empty() {
            return softmax(scores);
        }
        let mask = fold(layer, Binary::And, &masks)?;
        if !layer.is_keras_3() {
            let penalties = layer.select(mask, layer.scalar(DType::F32, 0)?, HIDDEN)?;
            return softmax(layer.add(scores, penalties)?);
        }
        let shares = softmax(layer.select(mask, scores, HIDDEN)?)?;
        if self.clears { layer.select(mask, shares, 0) } else { Ok(shares) }
    }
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
