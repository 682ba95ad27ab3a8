//! Normalization layers.

use super::*;

pub(super) fn rules() -> Rules {
    vec![
        simple("BatchNormalization", Kept, batch_normalization),
        simple("GroupNormalization", Kept, group_normalization),
        simple("LayerNormalization", Kept, layer_normalization),
        simple("Normalization", Kept, standardize),
        simple("RMSNormalization", Dropped, rms_normalization),
        simple("UnitNormalization", Kept, unit_normalization),
    ]
}

/// The axes that the layer's parameters run along, in ascending order.
fn axes(layer: &Layer) -> Result<Vec<usize>> {
    let rank = layer.rank(layer.input()?.value)?;
    let default = if layer.config.is_null("axis") { Vec::new() } else { vec![-1] };
    let axes = layer.config.get_or("axis", default)?.into_iter().map(|it| resolve_axis(it, rank));
    let mut axes = axes.collect::<Result<Vec<_>>>()?;
    axes.sort_unstable();
    Ok(axes)
}

/// A parameter along `axes`, in a shape that broadcasts with the input.
fn spread(layer: &Layer, parameter: Value, axes: &[usize]) -> Result<Value> {
    let rank = layer.rank(layer.input()?.value)?;
    if layer.rank(parameter)? == rank {
        return Ok(parameter);
    }
    let first = axes.first().map_or(0, |&axis| axis);
    let gaps = (first..rank).filter(|axis| !axes.contains(axis)).map(|axis| (axis - first) as i64);
    layer.unsqueeze(parameter, &Vec::from_iter(gaps))
}

fn optional(layer: &Layer, option: &str, name: &str, axes: &[usize]) -> Result<Option<Value>> {
    layer.weight_if(option, name)?.map(|it| spread(layer, it, axes)).transpose()
}

fn batch_normalization(layer: &Layer) -> Result<Value> {
    let axes = axes(layer)?;
    let normalization = BatchNorm {
        scale: optional(layer, "scale", "gamma", &axes)?,
        offset: optional(layer, "center", "beta", &axes)?,
        mean: spread(layer, layer.weight("moving_mean")?, &axes)?,
        variance: spread(layer, layer.weight("moving_variance")?, &axes)?,
        epsilon: layer.config.get_or("epsilon", 1e-3)?,
    };
    batch_norm(layer, layer.x()?, normalization)
}

fn layer_normalization(layer: &Layer) -> Result<Value> {
    layer.config.refuse("rms_scaling")?;
    let (x, axes, epsilon) = (layer.x()?, axes(layer)?, layer.config.get_or("epsilon", 1e-3)?);
    let scale = optional(layer, "scale", "gamma", &axes)?;
    let offset = optional(layer, "center", "beta", &axes)?;
    if let (Some(scale), &[axis]) = (scale, &axes[..])
        && axis + 1 == layer.rank(x)?
    {
        let inputs = Vec::from_iter([x, scale].into_iter().chain(offset));
        return layer.apply(LayerNorm { epsilon, centred: true }, &inputs);
    }
    let axes = Vec::from_iter(axes.iter().map(|&axis| axis as i64));
    let (mean, variance) = moments(layer, x, &axes)?;
    batch_norm(layer, x, BatchNorm { scale, offset, mean, variance, epsilon })
}

fn group_normalization(layer: &Layer) -> Result<Value> {
    if layer.input()?.mask.is_some() && !layer.is_keras_3() {
        return Err(unsupported!("a masked input is not supported"));
    }
    let (x, axes) = (layer.x()?, axes(layer)?);
    // Keras misplaces the groups along any other negative axis.
    let ([axis @ (1..)], -1..) = (&axes[..], layer.config.get_or("axis", -1i64)?) else {
        return Err(unsupported!("option \"axis\" must be -1 or positive"));
    };
    let scale = optional(layer, "scale", "gamma", &axes)?;
    let offset = optional(layer, "center", "beta", &axes)?;
    let (axis, rank) = (*axis as i64, layer.rank(x)? as i64);
    let sizes = |start, end| layer.apply(ShapeOf { start, end }, &[x]);
    let groups = match layer.config.get_or("groups", 32)? {
        -1 => sizes(axis, axis + 1)?,
        count => layer.ints(&[count]),
    };
    let width = layer.div(sizes(axis, axis + 1)?, groups)?;
    let shape = layer.concat(&[sizes(0, axis)?, groups, width, sizes(axis + 1, rank)?], 0)?;
    let grouped = layer.reshape_to(x, shape)?;
    let within = Vec::from_iter((1..=rank).filter(|&it| it != axis));
    let (mean, variance) = moments(layer, grouped, &within)?;
    let spread = layer.add(variance, layer.config.get_or("epsilon", 1e-3f32)?)?;
    let y = layer.mul(layer.sub(grouped, mean)?, layer.unary(Unary::Rsqrt, spread)?)?;
    let y = layer.reshape_to(y, layer.shape_of(x)?)?;
    let y = scale.map_or(Ok(y), |scale| layer.mul(y, scale))?;
    offset.map_or(Ok(y), |offset| layer.add(y, offset))
}

/// Keras broadcasts the scale from the last axis, whichever axes it is for.
fn rms_normalization(layer: &Layer) -> Result<Value> {
    let (x, axes) = (layer.x()?, layer.config.get_or("axis", vec![-1])?);
    let squares = layer.reduce(Reduction::Mean, layer.unary(Unary::Square, x)?, &axes, true)?;
    let factor =
        layer.unary(Unary::Rsqrt, layer.add(squares, layer.config.get_or("epsilon", 1e-6f32)?)?)?;
    layer.mul(layer.mul(x, factor)?, layer.weight("scale")?)
}

fn unit_normalization(layer: &Layer) -> Result<Value> {
    let least_square = if layer.is_keras_3() { 1e-24 } else { 1e-12 };
    l2_normalize(layer, layer.x()?, &layer.config.get_or("axis", vec![-1])?, least_square)
}

/// Keras's `Normalization`, whose statistics are options if they were given, and else weights.
fn standardize(layer: &Layer) -> Result<Value> {
    let (axes, is_given) = (axes(layer)?, layer.config.has("mean"));
    let statistic = |name| match is_given {
        true => {
            spread(layer, layer.constant(Tensor::from(layer.config.get::<Vec<f32>>(name)?)), &axes)
        }
        false => spread(layer, layer.weight(name)?, &axes),
    };
    let (x, mean) = (layer.x()?, statistic("mean")?);
    let deviation = layer.max(layer.unary(Unary::Sqrt, statistic("variance")?)?, 1e-7)?;
    if !is_given {
        layer.weight("count")?;
    }
    if layer.config.flag("invert")? {
        layer.add(layer.mul(x, deviation)?, mean)
    } else {
        layer.div(layer.sub(x, mean)?, deviation)
    }
}
