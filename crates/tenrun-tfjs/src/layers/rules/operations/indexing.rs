//! Operations that pick elements by their positions.

use super::*;
use crate::json::excerpt;
use crate::positions::count_to;

pub(super) fn rules() -> Rules {
    [
        one("ops.GetItem tf.__operators__.getitem", subscript),
        one("ops.OneHot tf.one_hot", encode),
        one("ops.Repeat tf.repeat", repeat),
        one("ops.Take tf.compat.v1.gather", take),
    ]
    .concat()
}

/// `x[key]`, with indices, slices, new axes and an ellipsis.
fn subscript(layer: &Layer) -> Result<Value> {
    let key = layer.argument(1, &["key", "slice_spec"]).unwrap_or(&Json::Null);
    let entries = items(key).unwrap_or(vec![key]);
    ensure!(entries.len() < 64, "a subscript has at most 63 entries");
    let bound = |json, default: i64| -> Result<Value> {
        if Json::is_null(json) {
            return Ok(layer.ints(&[default]));
        }
        let index = layer.tensor(json)?;
        if layer.rank(index)? > 0 || !layer.dtype(index).is_integer() {
            return Err(unsupported!("an index must be one integer, but is {}", excerpt(json)));
        }
        layer.reshape(layer.cast(index, DType::I64)?, &[1])
    };
    let mut masks = SliceMasks::default();
    let mut vectors = [(); 3].map(|()| vec![layer.ints(&[])]);
    for (at, entry) in entries.into_iter().enumerate() {
        let span = if entry["class_name"] == "__slice__" { &entry["config"] } else { entry };
        let mut start = &span["start"];
        match entry {
            Json::Null => masks.new_axis |= 1 << at,
            _ if entry["class_name"] == "__ellipsis__" => masks.ellipsis |= 1 << at,
            _ if span.get("start").is_some() => {
                masks.begin |= i64::from(start.is_null()) << at;
                masks.end |= i64::from(span["stop"].is_null()) << at;
            }
            index => (start, masks.shrink) = (index, masks.shrink | 1 << at),
        }
        let bounds = [bound(start, 0)?, bound(&span["stop"], 0)?, bound(&span["step"], 1)?];
        vectors.iter_mut().zip(bounds).for_each(|(vector, bound)| vector.push(bound));
    }
    let [starts, stops, steps] = vectors.map(|parts| layer.concat(&parts, 0));
    strided_slice(layer, first(layer)?, [starts?, stops?, steps?], masks)
}

fn take(layer: &Layer) -> Result<Value> {
    let (x, axis) = along_axis(layer)?;
    let batch_axes = layer.option(&["batch_dims"])?.unwrap_or(0);
    // TensorFlow's default is the first axis after the shared ones.
    let axis = if layer.keyword(&["axis"]).is_some() { axis } else { batch_axes as i64 };
    layer.apply(Gather { axis, batch_axes }, &[x, layer.operand(1, &["indices"])?])
}

/// Each element a number of times in a row.
fn repeat(layer: &Layer) -> Result<Value> {
    let (x, axis) = match layer.option(&["axis"])? {
        Some(axis) => (first(layer)?, axis),
        None => (layer.reshape(first(layer)?, &[-1])?, 0),
    };
    let times = layer.required::<usize>(&["repeats"])? as i64;
    let places = count_to(layer, layer.mul(layer.size_of_axis(x, axis)?, times)?)?;
    layer.gather(x, layer.binary(Binary::FloorDiv, places, times.max(1))?, axis)
}

fn encode(layer: &Layer) -> Result<Value> {
    let number = |number| in_named_type(layer, layer.scalar(DType::I32, number)?, DType::F32);
    let depth = layer.required::<usize>(&["num_classes", "depth"])?;
    let encoding = OneHot {
        depth: layer.scalar(DType::I64, depth as i64)?,
        on: number(1)?,
        off: number(0)?,
        axis: layer.option(&["axis"])?.unwrap_or(-1),
        wraps: false,
    };
    one_hot(layer, layer.cast(first(layer)?, DType::I32)?, encoding)
}
