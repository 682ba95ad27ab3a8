//! Pooling over windows and over whole images.

use super::convolution::{counts, per_axis, reach, window};
use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        rule("AveragePool", 1.., |node| average_pool(node, node.input(0)?)),
        rule("GlobalAveragePool", 1.., |node| global(node, Reduction::Mean, node.input(0)?)),
        rule("GlobalLpPool", 1.., |node| norm(node, |x| global(node, Reduction::Sum, x))),
        rule("GlobalMaxPool", 1.., |node| global(node, Reduction::Max, node.input(0)?)),
        rule("LpPool", 1.., |node| norm(node, |x| sum_pool(node, x))),
        many("MaxPool", 1.., max_pool),
        rule("MaxUnpool", 9.., max_unpool),
    ]
}

pub fn configured(node: &Node, pooling: Pooling) -> Result<Pool> {
    let taps: Vec<usize> = node.require("kernel_shape")?;
    let window = window(node, taps.len())?;
    let round_up = node.get_or("ceil_mode", false)?;
    let overhang = match window.padding {
        Padding::Explicit(_) if round_up => Overhang::Last,
        // ONNX Runtime's division rounds towards zero, so a window that is too long still gives one.
        _ => Overhang::Only,
    };
    Ok(Pool { pooling, overhang, taps, window })
}

/// Applies `operator` with the channels of the first input last.
pub fn channels_last(
    node: &Node,
    operator: impl Operator,
    inputs: &[Value],
    rank: usize,
) -> Result<Value> {
    let inputs = [&[node.to_channels_last(inputs[0], rank)?], &inputs[1..]].concat();
    node.to_channels_first(node.apply(operator, &inputs)?, rank)
}

fn pool(node: &Node, pool: Pool, x: Value) -> Result<Value> {
    let rank = pool.taps.len() + 2;
    channels_last(node, pool, &[x], rank)
}

pub fn average_pool(node: &Node, x: Value) -> Result<Value> {
    let counts_padding = node.get_or("count_include_pad", false)?;
    let pooling = if counts_padding { Pooling::PaddedAverage } else { Pooling::Average };
    let mean = configured(node, pooling)?;
    let skips = |steps: &[usize]| steps.iter().any(|&step| step > 1);
    if counts_padding
        && mean.overhang == Overhang::Last
        && skips(&mean.window.strides)
        && skips(&mean.window.dilations)
    {
        return Err(unsupported!(
            "with \"dilations\", \"ceil_mode\" and \"count_include_pad\" together, the standard's tests \
             and ONNX Runtime divide the last window differently; set \"count_include_pad\" to 0"
        ));
    }
    pool(node, mean, x)
}

fn max_pool(node: &Node) -> Result<Vec<Value>> {
    let (x, max) = (node.input(0)?, configured(node, Pooling::Max)?);
    let is_column_major = node.get_or("storage_order", false)?;
    if node.output_count() <= 1 {
        return Ok(vec![pool(node, max, x)?]);
    }
    let (Pool { taps, window, overhang, .. }, rank) = (max.clone(), max.taps.len() + 2);
    let locating = ArgMaxPool { taps, window, overhang, index: PoolIndex::Pixel };
    let found = node.apply_many(locating, &[node.to_channels_last(x, rank)?])?;
    let mut pixels = node.to_channels_first(found[1], rank)?;
    if is_column_major {
        pixels = column_major(node, pixels, x, rank)?;
    }
    // An index counts through all planes of the batch.
    let product =
        |start, end| node.reduce(Reduction::Product, node.sizes(x, start, end)?, &[0], true);
    let starts = node.mul(node.count_to(product(0, 2)?)?, product(2, i64::MAX)?)?;
    let starts =
        node.with_trailing_axes(node.reshape_to(starts, node.sizes(x, 0, 2)?)?, rank - 2)?;
    Ok(vec![node.to_channels_first(found[0], rank)?, node.add(pixels, starts)?])
}

/// Numbers the row-major `pixels` of `images` anew, so that the first spatial axis runs fastest.
fn column_major(node: &Node, mut pixels: Value, images: Value, rank: usize) -> Result<Value> {
    let mut numbers = node.ints(&[0]);
    for axis in (2..rank as i64).rev() {
        let size = node.size_of_axis(images, axis)?;
        numbers = node.add(node.mul(numbers, size)?, node.binary(Binary::Mod, pixels, size)?)?;
        pixels = node.div(pixels, size)?;
    }
    Ok(numbers)
}

fn max_unpool(node: &Node) -> Result<Value> {
    let [x, indices] = node.inputs()?;
    let taps: Vec<usize> = node.require("kernel_shape")?;
    let (strides, pads) =
        (per_axis(node, "strides", taps.len(), 1)?, per_axis(node, "pads", 2 * taps.len(), 0)?);
    let (before, after) = pads.split_at(taps.len());
    let padded =
        node.add(reach(node, node.sizes(x, 2, i64::MAX)?, &strides)?, counts(node, &taps))?;
    let sizes = node.sub(node.sub(padded, counts(node, before))?, counts(node, after))?;
    let shape =
        node.optional(2).map_or_else(|| node.concat(&[node.sizes(x, 0, 2)?, sizes], 0), Ok)?;
    unpool(node, x, indices, shape)
}

fn sum_pool(node: &Node, x: Value) -> Result<Value> {
    let taps: Vec<usize> = node.require("kernel_shape")?;
    node.mul(whole_window_mean(node, x)?, taps.iter().map(|&taps| taps as f64).product::<f64>())
}

/// Each window's sum over its full size. The padding grows so that no window overhangs it.
pub fn whole_window_mean(node: &Node, x: Value) -> Result<Value> {
    let mut mean = configured(node, Pooling::PaddedAverage)?;
    let padded = mean.overhang == Overhang::Last;
    if let (true, Padding::Explicit(pads)) = (padded, &mut mean.window.padding) {
        pads.iter_mut().zip(&mean.window.strides).for_each(|(pad, stride)| pad.1 += stride - 1);
    }
    let axes = Vec::from_iter(2..mean.taps.len() as i64 + 2);
    let mut means = pool(node, Pool { overhang: Overhang::Never, ..mean }, x)?;
    if padded {
        let kept = node.sizes(pool(node, configured(node, Pooling::Max)?, x)?, 2, i64::MAX)?;
        means = node.slice_between(means, &axes, node.ints(&vec![0; axes.len()]), kept)?;
    }
    Ok(means)
}

pub fn global(node: &Node, reduction: Reduction, x: Value) -> Result<Value> {
    let axes = node.slice(node.count_to(node.rank_of(x)?)?, 0, 2, i64::MAX)?;
    node.apply(Reduce { reduction, keep_axes: true }, &[x, axes])
}

/// The `p`-norm of what `sum` adds up.
fn norm(node: &Node, sum: impl Fn(Value) -> Result<Value>) -> Result<Value> {
    let p = match node.version() {
        1 => node.get_or("p", 2f32)?.into(),
        _ => node.get_or("p", 2i64)? as f64,
    };
    node.widened(|x| {
        let powers = node.binary(Binary::Pow, node.unary(Unary::Abs, x)?, p)?;
        node.binary(Binary::Pow, sum(powers)?, 1.0 / p)
    })
}
