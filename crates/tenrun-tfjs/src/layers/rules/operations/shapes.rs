//! Operations that reshape, join, cut, pad or resize.

use super::*;

pub(super) fn rules() -> Rules {
    [
        one("ops.BroadcastTo tf.broadcast_to", |it| it.expand(first(it)?, sizes(it, &["shape"])?)),
        one("ops.Concatenate tf.concat", |it| it.concat(&first_list(it)?, axis_or(it, 0)?)),
        one("ops.ExpandDims tf.expand_dims", |it| {
            it.unsqueeze(first(it)?, &it.required::<Vec<_>>(&["axis"])?)
        }),
        one("ops.Flip tf.reverse", |it| reverse(it, first(it)?, it.ints(&axes_or_all(it)?))),
        one("ops.Moveaxis", move_axis),
        one("ops.OnesLike tf.ones_like", |it| filled_like(it, 1)),
        one("ops.ZerosLike tf.zeros_like", |it| filled_like(it, 0)),
        one("ops.Pad tf.compat.v1.pad", pad),
        one("ops.Reshape tf.reshape", |it| {
            it.reshape_to(first(it)?, sizes(it, &["newshape", "shape"])?)
        }),
        one("ops.Resize tf.image.resize", resize),
        one("ops.Squeeze tf.compat.v1.squeeze", |it| match it.option::<Vec<_>>(&["axis"])? {
            Some(axes) if !axes.is_empty() => it.squeeze(first(it)?, &axes),
            _ => it.apply(Squeeze, &[first(it)?]),
        }),
        one("ops.Stack tf.stack", |it| stack(it, &first_list(it)?, axis_or(it, 0)?)),
        one("ops.Swapaxes", |it| {
            swap_axes(it, first(it)?, [it.required(&["axis1"])?, it.required(&["axis2"])?])
        }),
        one("ops.Tile tf.tile", tile),
        one("ops.Transpose tf.compat.v1.transpose", transpose),
        one("tf.compat.v1.shape", |it| in_named_type(it, it.shape_of(first(it)?)?, DType::I32)),
        many("ops.Split tf.split", split),
        many("ops.Unstack tf.unstack", slices),
    ]
    .concat()
}

/// A vector of sizes, some of which may be computed.
fn sizes(layer: &Layer, names: &[&str]) -> Result<Value> {
    layer.reshape(layer.operand(1, names)?, &[-1])
}

fn filled_like(layer: &Layer, number: i64) -> Result<Value> {
    let x = first(layer)?;
    let element = in_named_type(layer, layer.scalar(DType::I32, number)?, layer.dtype(x))?;
    layer.expand(element, layer.shape_of(x)?)
}

fn transpose(layer: &Layer) -> Result<Value> {
    let x = first(layer)?;
    match layer.keyword_tensor(&["axes", "perm"])? {
        Some(order) => transpose_by(layer, x, order),
        None => layer.transpose(x, &Vec::from_iter((0..layer.rank(x)?).rev())),
    }
}

pub(super) fn swap_axes(layer: &Layer, x: Value, [one, other]: [i64; 2]) -> Result<Value> {
    let rank = layer.rank(x)?;
    let mut order = Vec::from_iter(0..rank);
    order.swap(resolve_axis(one, rank)?, resolve_axis(other, rank)?);
    layer.transpose(x, &order)
}

fn move_axis(layer: &Layer) -> Result<Value> {
    let x = first(layer)?;
    let rank = layer.rank(x)?;
    let mut order = Vec::from_iter(0..rank);
    let moved = order.remove(resolve_axis(layer.required(&["source"])?, rank)?);
    order.insert(resolve_axis(layer.required(&["destination"])?, rank)?, moved);
    layer.transpose(x, &order)
}

/// Keras takes fewer counts than axes, for the last ones.
fn tile(layer: &Layer) -> Result<Value> {
    let (x, counts) = (first(layer)?, sizes(layer, &["repeats", "multiples"])?);
    let missing = layer.rank(x)?.saturating_sub(known_size(layer, counts, 0).unwrap_or(usize::MAX));
    let counts = [layer.ints(&vec![1; missing]), layer.cast(counts, DType::I64)?];
    layer.apply(Tile, &[x, layer.concat(&counts, 0)?])
}

fn pad(layer: &Layer) -> Result<Value> {
    let mode = match layer.option(&["mode"])?.unwrap_or("constant").to_lowercase().as_str() {
        "constant" => Pad::Constant,
        "reflect" => Pad::Reflect,
        "symmetric" => Pad::Symmetric,
        other => return Err(unsupported!("the mode {other:?} is not supported")),
    };
    let x = first(layer)?;
    let value = layer.argument(1, &["constant_values"]);
    let value = value.map(|it| layer.cast(layer.tensor(it)?, layer.dtype(x))).transpose()?;
    let pairs = layer.keyword_tensor(&["pad_width", "paddings"])?;
    let pairs = pairs.ok_or_else(|| invalid!("the amounts to pad by are missing"))?;
    let pairs = layer.expand(pairs, layer.ints(&[layer.rank(x)? as i64, 2]))?;
    pad_by_pairs(layer, x, pairs, mode, value)
}

fn resize(layer: &Layer) -> Result<Value> {
    let x = first(layer)?;
    let (x, linear) = match layer.option(&["interpolation", "method"])?.unwrap_or("bilinear") {
        "bilinear" => (layer.cast(x, DType::F32)?, true),
        "nearest" => (x, false),
        other => return Err(unsupported!("the interpolation {other:?} is not supported")),
    };
    // These matter only to `pad_to_aspect_ratio`, which is refused.
    _ = (layer.keyword(&["fill_mode"]), layer.keyword(&["fill_value"]));
    let axes = match layer.option(&["data_format"])? {
        Some("channels_first") => vec![-2, -1],
        _ => vec![-3, -2],
    };
    let operator = Resize { axes: Some(axes), ..Resize::images(linear, false, true)? };
    layer.apply(operator, &[x, sizes(layer, &["size"])?])
}

/// A number is that of equal parts. A list has the cuts in Keras, and the sizes in TensorFlow.
fn split(layer: &Layer) -> Result<Vec<Signal>> {
    const PARTS: &[&str] = &["indices_or_sections", "num_or_size_splits"];
    let (x, axis) = (first(layer)?, axis_or(layer, 0)?);
    let parts = if layer.keyword(PARTS).is_some_and(Json::is_number) {
        layer.apply_many(Split { axis, parts: layer.required(PARTS)? }, &[x])?
    } else if layer.is_keras_3() {
        let cuts = [vec![0], layer.required(PARTS)?, vec![i64::MAX]].concat();
        cuts.windows(2).map(|it| layer.slice(x, axis, it[0], it[1])).collect::<Result<_>>()?
    } else {
        let sizes: Vec<i64> = layer.required(PARTS)?;
        layer.apply_many(Split { axis, parts: sizes.len() }, &[x, layer.ints(&sizes)])?
    };
    Ok(parts.into_iter().map(Signal::from).collect())
}

fn slices(layer: &Layer) -> Result<Vec<Signal>> {
    let (x, axis) = (first(layer)?, axis_or(layer, 0)?);
    let count = layer.option(&["num"])?.or(known_size(layer, x, axis));
    let count =
        count.ok_or_else(|| unsupported!("the size of axis {axis} must be known at load"))?;
    Ok(unstack(layer, x, axis, count)?.into_iter().map(Signal::from).collect())
}
