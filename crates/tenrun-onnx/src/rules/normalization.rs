//! Normalizations.

use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        many("BatchNormalization", 1.., normalize_batch),
        rule("GroupNormalization", 18.., group_norm),
        rule("InstanceNormalization", 1.., instance_norm),
        many("LayerNormalization", 1.., layer_norm),
        rule("LRN", 1.., local_response),
        rule("LpNormalization", 1.., lp_norm),
        rule("MeanVarianceNormalization", 1..=8, first_mean_variance_norm),
        rule("MeanVarianceNormalization", 9.., mean_variance_norm),
        rule("RMSNormalization", 23.., |node| over_last_axes(node, false)),
    ]
}

fn epsilon(node: &Node) -> Result<f32> {
    node.get_or("epsilon", 1e-5)
}

/// `x * scale + bias`, where the last two start at the channel axis.
fn by_channel(node: &Node, x: Value, scale: Value, bias: Value) -> Result<Value> {
    let aligned = |parameter: Value| {
        let parameter = node.cast_like(parameter, x)?;
        let missing = node.sub(node.sub(node.rank_of(x)?, node.rank_of(parameter)?)?, 1)?;
        let ones = node.filled(DType::I64, 1, node.max(missing, 0)?)?;
        node.reshape_parts(parameter, &[node.shape_of(parameter)?, ones])
    };
    node.add(node.mul(x, aligned(scale)?)?, aligned(bias)?)
}

/// The mean over `axes`, and the mean of the squared distances from it.
pub fn moments(node: &Node, x: Value, axes: Value) -> Result<(Value, Value)> {
    let mean = |x| node.apply(Reduce { reduction: Reduction::Mean, keep_axes: true }, &[x, axes]);
    let centre = mean(x)?;
    Ok((centre, mean(node.binary(Binary::SquaredDifference, x, centre)?)?))
}

fn normalize_batch(node: &Node) -> Result<Vec<Value>> {
    node.ignore(&["is_test", "spatial"]);
    let [x, stored @ ..] = node.inputs::<5>()?;
    let precision = if node.dtype(x) == DType::F64 { DType::F64 } else { DType::F32 };
    let [scale, bias, mean, variance] = stored.map(|it| node.cast(it, precision));
    let (mut mean, mut variance) = (mean?, variance?);
    let momentum = node.get_or("momentum", 0.9f32)?;
    let mut running = Vec::new();
    if node.get_or("training_mode", false)? || node.version() < 14 && node.output_count() > 1 {
        let axes = Vec::from_iter((0..node.rank(x)? as i64).filter(|&axis| axis != 1));
        let batch = moments(node, node.cast(x, precision)?, node.ints(&axes))?;
        for (old, new) in [(&mut mean, batch.0), (&mut variance, batch.1)] {
            let new = node.flat(new)?;
            let blend = node.add(node.mul(*old, momentum)?, node.mul(new, 1.0 - momentum)?)?;
            running.push(node.cast_like(blend, stored[2])?);
            *old = new;
        }
    }
    let deviation = node.unary(Unary::Sqrt, node.add(variance, epsilon(node)?)?)?;
    let factor = node.div(scale?, deviation)?;
    let offset = node.sub(bias?, node.mul(mean, factor)?)?;
    Ok([vec![node.widened(|x| by_channel(node, x, factor, offset))?], running].concat())
}

/// `x` with mean 0 and variance 1 in each of `groups` slices of each item of the batch. With 0
/// groups, each channel is one.
fn standardize_groups(node: &Node, x: Value, groups: i64) -> Result<Value> {
    let rows = node.reshape(x, &[0, groups, -1])?;
    node.apply(LayerNorm { epsilon: epsilon(node)?, centred: true }, &[rows])
}

fn instance_norm(node: &Node) -> Result<Value> {
    let [_, scale, bias] = node.inputs()?;
    node.widened(|x| {
        let rows = standardize_groups(node, x, 0)?;
        by_channel(node, node.reshape_like(rows, x)?, scale, bias)
    })
}

fn group_norm(node: &Node) -> Result<Value> {
    let [_, scale, bias] = node.inputs()?;
    let groups = node.require("num_groups")?;
    ensure!(groups > 0, "attribute \"num_groups\" cannot be {groups}");
    stash_type(node)?;
    node.widened(|x| {
        let rows = standardize_groups(node, x, groups)?;
        // Version 18 has a scale for each group, and version 21 one for each channel.
        if node.version() < 21 {
            node.reshape_like(by_channel(node, rows, scale, bias)?, x)
        } else {
            by_channel(node, node.reshape_like(rows, x)?, scale, bias)
        }
    })
}

/// The type of the statistics. They are computed in `float32` at least, whatever it is.
fn stash_type(node: &Node) -> Result<DType> {
    node.dtype_or("stash_type", DType::F32)
}

/// Layer normalization, or RMS normalization unless it is `centred`.
pub fn over_last_axes(node: &Node, centred: bool) -> Result<Value> {
    let ([x, scale], bias) = (node.inputs()?, node.optional(2));
    let axis = node.get_or("axis", -1)?;
    stash_type(node)?;
    let norm = LayerNorm { epsilon: epsilon(node)?, centred };
    let is_last = axis == -1 || node.fact(x).rank().is_some_and(|rank| rank as i64 - 1 == axis);
    let is_row = |&it: &Value| {
        let length = node.known_size(it, 0).filter(|_| node.fact(it).rank() == Some(1));
        let fits = |length| node.known_size(x, -1).map_or(length > 1, |size| size == length);
        length.is_some_and(fits) && node.dtype(it) == node.dtype(x)
    };
    let parameters = Vec::from_iter([scale].into_iter().chain(bias));
    if is_last && parameters.iter().all(is_row) {
        return node.apply(norm, &[&[x], &parameters[..]].concat());
    }
    let rows = node.apply(norm, &[node.apply(Flatten { axis }, &[x])?])?;
    let scaled = node.mul(node.cast_like(node.reshape_like(rows, x)?, scale)?, scale)?;
    bias.map_or(Ok(scaled), |bias| node.add(scaled, bias))
}

/// The axes from the attribute `axis` on.
pub fn normalized_axes(node: &Node, x: Value) -> Result<Value> {
    node.slice(node.count_to(node.rank_of(x)?)?, 0, node.get_or("axis", -1)?, i64::MAX)
}

fn layer_norm(node: &Node) -> Result<Vec<Value>> {
    let y = over_last_axes(node, true)?;
    if node.output_count() <= 1 {
        return Ok(vec![y]);
    }
    let (x, stash) = (node.widen(node.input(0)?)?, stash_type(node)?);
    let (mean, variance) = moments(node, x, normalized_axes(node, x)?)?;
    let inverse_deviation = node.unary(Unary::Rsqrt, node.add(variance, epsilon(node)?)?)?;
    Ok(vec![y, node.cast(mean, stash)?, node.cast(inverse_deviation, stash)?])
}

fn local_response(node: &Node) -> Result<Value> {
    let size: usize = node.require("size")?;
    ensure!(size > 0, "attribute \"size\" cannot be 0");
    let norm = LocalResponse {
        axis: 1,
        reach: ((size - 1) / 2, size / 2),
        bias: node.get_or("bias", 1.0)?,
        alpha: node.get_or("alpha", 1e-4)? / size as f32,
        beta: node.get_or("beta", 0.75)?,
    };
    node.widened(|x| local_response_norm(node, x, norm))
}

fn lp_norm(node: &Node) -> Result<Value> {
    let (power, root) = match node.get_or("p", 2i64)? {
        1 => (Unary::Abs, Unary::Identity),
        2 => (Unary::Square, Unary::Sqrt),
        p => return Err(unsupported!("attribute \"p\" is {p}, not 1 or 2")),
    };
    let axis = node.get_or("axis", -1)?;
    node.widened(|x| {
        let sum = node.reduce(Reduction::Sum, node.unary(power, x)?, &[axis], true)?;
        let norm = node.unary(root, sum)?;
        node.select(node.binary(Compare::NotEqual, norm, 0)?, node.div(x, norm)?, 0)
    })
}

fn first_mean_variance_norm(node: &Node) -> Result<Value> {
    let axes = if node.get_or("across_channels", false)? { &[0, 1, 2, 3][..] } else { &[0, 2, 3] };
    let (x, scales) = (node.input(0)?, node.get_or("normalize_variance", true)?);
    let (mean, variance) = moments(node, x, node.ints(axes))?;
    let centred = node.sub(x, mean)?;
    if scales { node.div(centred, node.unary(Unary::Sqrt, variance)?) } else { Ok(centred) }
}

fn mean_variance_norm(node: &Node) -> Result<Value> {
    let axes = node.ints(node.get_or("axes", &[0, 2, 3][..])?);
    node.widened(|x| {
        let (mean, variance) = moments(node, x, axes)?;
        let deviation = node.unary(Unary::Sqrt, variance)?;
        node.div(node.sub(x, mean)?, node.add(deviation, node.get_or("epsilon", 1e-9f32)?)?)
    })
}
