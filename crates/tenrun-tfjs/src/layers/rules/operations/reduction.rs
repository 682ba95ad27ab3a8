//! Operations that combine the elements along some axes.

use super::*;

pub(super) fn rules() -> Rules {
    [
        one("ops.All tf.math.reduce_all", |it| reduce_flags(it, Reduction::Min)),
        one("ops.Any tf.math.reduce_any", |it| reduce_flags(it, Reduction::Max)),
        one("ops.Max tf.math.reduce_max", |it| reduce(it, Reduction::Max, first(it)?)),
        one("ops.Min tf.math.reduce_min", |it| reduce(it, Reduction::Min, first(it)?)),
        one("ops.Prod tf.math.reduce_prod", |it| {
            reduce(it, Reduction::Product, countable(it, first(it)?)?)
        }),
        one("ops.Sum tf.math.reduce_sum", |it| {
            reduce(it, Reduction::Sum, countable(it, first(it)?)?)
        }),
        one("ops.Mean", |it| reduce(it, Reduction::Mean, first_as_float(it)?)),
        // TensorFlow's mean of integers is an integer.
        one("tf.math.reduce_mean", |it| reduce(it, Reduction::Mean, first(it)?)),
        one("ops.Average", average),
        one("ops.Std tf.math.reduce_std", |it| it.unary(Unary::Sqrt, variance(it)?)),
        one("ops.Var tf.math.reduce_variance", variance),
        one("ops.Argmax tf.math.argmax", |it| position_of(it, Extreme::Max)),
        one("ops.Argmin tf.math.argmin", |it| position_of(it, Extreme::Min)),
        one("ops.Cumsum tf.math.cumsum", running_sum),
        one("ops.Normalize", normalize),
        one("tf.math.l2_normalize", |it| {
            let epsilon = it.option(&["epsilon"])?.unwrap_or(1e-12);
            l2_normalize(it, first_as_float(it)?, &axes_or_all(it)?, epsilon)
        }),
    ]
    .concat()
}

fn reduce(layer: &Layer, reduction: Reduction, x: Value) -> Result<Value> {
    layer.reduce(reduction, x, &axes_or_all(layer)?, keeps_axes(layer)?)
}

fn keeps_axes(layer: &Layer) -> Result<bool> {
    Ok(layer.option(&["keepdims"])?.unwrap_or(false))
}

fn reduce_flags(layer: &Layer, reduction: Reduction) -> Result<Value> {
    reduce(layer, reduction, layer.cast(first(layer)?, DType::Bool)?)
}

/// Flags add up as integers.
fn countable(layer: &Layer, x: Value) -> Result<Value> {
    let dtype = layer.dtype(x);
    in_named_type(layer, x, if dtype == DType::Bool { DType::I32 } else { dtype })
}

fn average(layer: &Layer) -> Result<Value> {
    let x = first_as_float(layer)?;
    let Some(weights) = layer.argument(1, &["weights"]) else {
        return reduce(layer, Reduction::Mean, x);
    };
    let (mut weights, rank) = (layer.cast(layer.tensor(weights)?, DType::F32)?, layer.rank(x)?);
    if layer.rank(weights)? != rank {
        let mut sizes = vec![1; rank];
        sizes[resolve_axis(layer.required(&["axis"])?, rank)?] = -1;
        weights = layer.reshape(weights, &sizes)?;
    }
    let total = reduce(layer, Reduction::Sum, layer.expand(weights, layer.shape_of(x)?)?)?;
    layer.div(reduce(layer, Reduction::Sum, layer.mul(x, weights)?)?, total)
}

fn variance(layer: &Layer) -> Result<Value> {
    let axes = axes_or_all(layer)?;
    let (_, variance) = moments(layer, first_as_float(layer)?, &axes)?;
    if keeps_axes(layer)? { Ok(variance) } else { layer.squeeze(variance, &axes) }
}

fn position_of(layer: &Layer, extreme: Extreme) -> Result<Value> {
    let (x, axis) = along_axis(layer)?;
    // Without an axis, `keepdims` stays unread and is refused.
    let keep_axis = layer.keyword(&["axis"]).is_some() && keeps_axes(layer)?;
    let operator = ArgReduce { extreme, last_wins: false, keep_axis };
    in_named_type(layer, layer.apply(operator, &[x, layer.scalar(DType::I64, axis)?])?, DType::I32)
}

fn running_sum(layer: &Layer) -> Result<Value> {
    let (x, axis) = along_axis(layer)?;
    let operator = CumulativeReduce {
        reduction: Reduction::Sum,
        exclusive: layer.option(&["exclusive"])?.unwrap_or(false),
        reverse: layer.option(&["reverse"])?.unwrap_or(false),
    };
    layer.apply(operator, &[countable(layer, x)?, layer.scalar(DType::I64, axis)?])
}

fn normalize(layer: &Layer) -> Result<Value> {
    if layer.option(&["order"])?.unwrap_or(2i64) != 2 {
        return Err(unsupported!("the argument \"order\" must be 2"));
    }
    let axes = if layer.config.is_null("axis") {
        axes_or_all(layer)?
    } else {
        layer.option(&["axis"])?.unwrap_or(vec![-1])
    };
    let epsilon: f32 = layer.option(&["epsilon"])?.unwrap_or(1e-7);
    l2_normalize(layer, first_as_float(layer)?, &axes, epsilon * epsilon)
}
