//! Operations between layers: Keras 3's `keras.ops`, and the TensorFlow functions that Keras 2 wraps.
//!
//! They follow NumPy, where a layer of the same name keeps the batch axis apart. None passes a mask on.

mod arithmetic;
mod indexing;
mod reduction;
mod shapes;

use super::*;
use crate::layers::literal::{dtype_named, items, promoted};

pub(super) fn rules() -> Rules {
    [arithmetic::rules(), indexing::rules(), reduction::rules(), shapes::rules()].concat()
}

/// A rule for each of some `names` between spaces.
fn one(names: &str, lower: fn(&Layer) -> Result<Value>) -> Rules {
    names.split(' ').map(|name| simple(name, Dropped, lower)).collect()
}

fn many(names: &str, lower: fn(&Layer) -> Result<Vec<Signal>>) -> Rules {
    names.split(' ').map(|name| full(name, lower)).collect()
}

fn first(layer: &Layer) -> Result<Value> {
    layer.operand(0, &["x", "x1"])
}

fn first_as_float(layer: &Layer) -> Result<Value> {
    layer.cast(first(layer)?, DType::F32)
}

/// The tensors in the first argument, in one type.
fn first_list(layer: &Layer) -> Result<Vec<Value>> {
    let list = layer.argument(0, &["xs", "x"]).and_then(items);
    let list = list.ok_or_else(|| invalid!("the first argument must be a list of tensors"))?;
    promoted(layer, &list.into_iter().map(|it| layer.tensor(it)).collect::<Result<Vec<_>>>()?)
}

/// The first operand and an axis of it. Without an axis, Keras flattens it and TensorFlow takes 0.
fn along_axis(layer: &Layer) -> Result<(Value, i64)> {
    match (first(layer)?, layer.option(&["axis"])?) {
        (x, None) if layer.is_keras_3() => Ok((layer.reshape(x, &[-1])?, 0)),
        (x, axis) => Ok((x, axis.unwrap_or(0))),
    }
}

/// The axes that are named, or else all of the first operand's.
fn axes_or_all(layer: &Layer) -> Result<Vec<i64>> {
    let all = || Ok((0..layer.rank(first(layer)?)? as i64).collect());
    layer.option(&["axis"])?.map_or_else(all, Ok)
}

/// One axis, for an operation in which Keras's `axis=None` would mean more than the default.
fn axis_or(layer: &Layer, default: i64) -> Result<i64> {
    if layer.config.is_null("axis") {
        return Err(unsupported!("the argument \"axis\" must not be null"));
    }
    Ok(layer.option(&["axis"])?.unwrap_or(default))
}

/// `x` in the type that the call names, or else in `default`.
fn in_named_type(layer: &Layer, x: Value, default: DType) -> Result<Value> {
    let named = layer.option(&["dtype", "out_type", "output_type"])?.map(dtype_named);
    layer.cast(x, named.unwrap_or(Ok(default))?)
}
