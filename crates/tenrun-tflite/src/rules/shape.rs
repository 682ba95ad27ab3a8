//! Operators that read, make or change a shape, and leave the order of elements alone.

use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        one("RESHAPE", reshape),
        one("SQUEEZE", squeeze),
        one("EXPAND_DIMS", |it| it.apply(Unsqueeze, &[it.raw(0)?, it.vector(1)?])),
        one("SHAPE", |it| it.as_output(it.shape_of(it.raw(0)?)?, 0)),
        one("RANK", |it| it.as_output(it.squeeze(rank(it, it.raw(0)?)?, &[0])?, 0)),
        one("BROADCAST_TO", |it| it.expand(it.raw(0)?, it.vector(1)?)),
        one("BROADCAST_ARGS", |it| compose::broadcast_shapes(it, it.raw(0)?, it.raw(1)?)),
        one("FILL", |it| it.expand(it.raw(1)?, it.vector(0)?)),
        one("ZEROS_LIKE", zeros_like),
        one("RANGE", |it| it.apply(Range, &it.raws::<3>()?)),
    ]
}

/// The rank, as a vector of one element.
fn rank(node: &Node, x: Value) -> Result<Value> {
    node.shape_of(node.shape_of(x)?)
}

/// The shape is the second input if that is a vector, and otherwise an option.
fn reshape(node: &Node) -> Result<Value> {
    if node.has(1) && node.rank_of(1).unwrap_or(1) == 1 && node.tensor(1)?.dtype.is_integer() {
        return node.reshape_to(node.raw(0)?, node.vector(1)?);
    }
    let options::Reshape { new_shape } = node.options()?;
    // Old converters wrote a scalar's shape as `[0]`.
    let sizes = if new_shape == [0] { Vec::new() } else { new_shape };
    node.reshape_to(node.raw(0)?, node.constant(Tensor::from(sizes).cast(DType::I64)?))
}

fn squeeze(node: &Node) -> Result<Value> {
    let options::Squeeze { squeeze_dims } = node.options()?;
    if squeeze_dims.is_empty() {
        return node.apply(Squeeze, &[node.raw(0)?]);
    }
    node.squeeze(node.raw(0)?, &Vec::from_iter(squeeze_dims.into_iter().map(i64::from)))
}

fn zeros_like(node: &Node) -> Result<Value> {
    node.expand(node.constant(node.output(0)?.zero()?), node.shape_of(node.raw(0)?)?)
}
