//! Convolution and pooling.

use super::*;

pub(super) fn rules() -> Rules {
    vec![
        one("Conv1D", |it| convolution(it, window_1d(it)?)),
        one("Conv2D", |it| convolution(it, window(it, 2)?)),
        one("Conv3D", |it| convolution(it, window(it, 3)?)),
        one("_FusedConv2D", |it| convolution(it, window(it, 2)?)),
        one("Conv2DBackpropInput", transposed),
        one("DepthwiseConv2d", depthwise),
        one("DepthwiseConv2dNative", depthwise),
        one("FusedDepthwiseConv2dNative", depthwise),
        one("Dilation2D", dilate),
        many("MaxPoolWithArgmax", pool_with_positions),
        one("AvgPool", |it| pool(it, Pooling::Average, 2)),
        one("AvgPool3D", |it| pool(it, Pooling::Average, 3)),
        one("MaxPool", |it| pool(it, Pooling::Max, 2)),
        one("MaxPool3D", |it| pool(it, Pooling::Max, 3)),
    ]
}

/// The entries for the spatial axes, of a list that has `width` of them for every axis.
fn spatial(node: &Node, name: &str, rank: usize, width: usize) -> Result<Vec<usize>> {
    let all: Vec<usize> = node.attributes.list(name)?;
    // Sizes of 1, and paddings of 0, leave the batch and the channels as they are.
    let neutral = usize::from(width == 1);
    if all.is_empty() {
        return Ok(vec![neutral; rank * width]);
    }
    let first = if channels_first(node)? { 2 * width } else { width };
    let wanted = first..first + rank * width;
    let is_plain =
        all.iter().enumerate().all(|(at, &size)| wanted.contains(&at) || size == neutral);
    if all.len() != (rank + 2) * width || !is_plain {
        return Err(unsupported!(
            "attribute {name:?} is {all:?}, but may change only {rank} spatial axes"
        ));
    }
    Ok(all[wanted].to_vec())
}

fn padding(node: &Node, rank: usize) -> Result<Padding> {
    let amounts = spatial(node, "explicit_paddings", rank, 2)?;
    let explicit = Padding::Explicit(amounts.chunks(2).map(|pair| (pair[0], pair[1])).collect());
    let choices = [
        ("VALID", Window::plain(rank).padding),
        ("SAME", Padding::SameUpper),
        ("EXPLICIT", explicit),
    ];
    node.attributes.choice("padding", &choices)
}

fn window(node: &Node, rank: usize) -> Result<Window> {
    let (strides, dilations) =
        (spatial(node, "strides", rank, 1)?, spatial(node, "dilations", rank, 1)?);
    Ok(Window { strides, dilations, padding: padding(node, rank)? })
}

fn window_1d(node: &Node) -> Result<Window> {
    let (stride, dilation) =
        (node.attributes.get_or("stride", 1)?, node.attributes.get_or("dilation", 1)?);
    Ok(Window { strides: vec![stride], dilations: vec![dilation], padding: padding(node, 1)? })
}

fn on_image(
    node: &Node,
    position: usize,
    work: impl FnOnce(Value) -> Result<Value>,
) -> Result<Value> {
    with_channels_last(node, node.float_input(position)?, channels_first(node)?, work)
}

fn convolution(node: &Node, window: Window) -> Result<Value> {
    let kernel = node.float_input(1)?;
    on_image(node, 0, |x| {
        // A kernel with fewer channels than the image means groups.
        let channels = known_size(node, x, -1).zip(known_size(node, kernel, -2));
        let groups = channels.and_then(|(all, each)| all.checked_div(each)).unwrap_or(1);
        fused_steps(node, convolve(node, x, kernel, window, groups.max(1))?)
    })
}

fn depthwise(node: &Node) -> Result<Value> {
    on_image(node, 0, |x| {
        fused_steps(node, convolve_depthwise(node, x, node.float_input(1)?, window(node, 2)?)?)
    })
}

fn transposed(node: &Node) -> Result<Value> {
    let first = if channels_first(node)? { 2 } else { 1 };
    let sizes = node.slice(node.input(0)?, 0, first, first + 2)?;
    on_image(node, 2, |x| {
        convolve_transposed(node, x, node.float_input(1)?, sizes, window(node, 2)?)
    })
}

fn pooling(node: &Node, pooling: Pooling, rank: usize) -> Result<Pool> {
    Ok(Pool {
        pooling,
        taps: spatial(node, "ksize", rank, 1)?,
        window: window(node, rank)?,
        overhang: Overhang::Never,
    })
}

fn pool(node: &Node, kind: Pooling, rank: usize) -> Result<Value> {
    let pooled = on_image(node, 0, |x| node.apply(pooling(node, kind, rank)?, &[x]))?;
    node.cast(pooled, node.dtype(node.input(0)?))
}

/// Positions count through the flattened image, or with `include_batch_in_index` the whole batch.
fn pool_with_positions(node: &Node) -> Result<Vec<Value>> {
    let (x, Pool { taps, window, .. }) = (node.float_input(0)?, pooling(node, Pooling::Max, 2)?);
    let pooled = node.apply_many(
        ArgMaxPool { taps, window, overhang: Overhang::Never, index: PoolIndex::Pixel },
        &[x],
    )?;
    let mut pixels = pooled[1];
    if node.attributes.flag("include_batch_in_index")? {
        let area = node.mul(node.size_of_axis(x, 1)?, node.size_of_axis(x, 2)?)?;
        let firsts = node.mul(count_to(node, node.size_of_axis(x, 0)?)?, area)?;
        pixels = node.add(pixels, node.unsqueeze(firsts, &[1, 2, 3])?)?;
    }
    let channels = node.size_of_axis(x, 3)?;
    Ok(vec![pooled[0], node.add(node.mul(pixels, channels)?, count_to(node, channels)?)?])
}

/// The greatest sum of pixel and filter in each window, as one strided slice for each tap.
fn dilate(node: &Node) -> Result<Value> {
    let (x, filter) = (node.float_input(0)?, node.float_input(1)?);
    let taps = known_size(node, filter, 0).zip(known_size(node, filter, 1));
    let (rows, columns) =
        taps.ok_or_else(|| unsupported!("the filter's size must be known at load"))?;
    let pair = |sizes: Vec<usize>| node.ints(&[sizes[0] as i64, sizes[1] as i64]);
    let (strides, rates) =
        (pair(spatial(node, "strides", 2, 1)?), pair(spatial(node, "rates", 2, 1)?));
    let reach = node.mul(node.sub(pair(vec![rows, columns]), 1)?, rates)?;
    let mut x = x;
    if padding(node, 2)? == Padding::SameUpper {
        let last = node.sub(node.apply(ShapeOf { start: 1, end: 3 }, &[x])?, 1)?;
        let total = node.max(node.sub(reach, node.binary(Binary::Mod, last, strides)?)?, 0)?;
        let (before, none) = (node.div(total, 2)?, node.ints(&[0]));
        let pads = node.concat(&[none, before, none, none, node.sub(total, before)?, none], 0)?;
        x = node.apply(Pad::Constant, &[x, pads, node.scalar(DType::F32, f32::NEG_INFINITY)?])?;
    }
    let room = node.sub(node.apply(ShapeOf { start: 1, end: 3 }, &[x])?, reach)?;
    let tap = |position: usize| {
        let position = pair(vec![position / columns, position % columns]);
        let start = node.mul(position, rates)?;
        let pixels =
            node.apply(Slice, &[x, start, node.add(start, room)?, node.ints(&[1, 2]), strides])?;
        node.add(pixels, node.apply(GatherNd { batch_axes: 0 }, &[filter, position])?)
    };
    fold(
        node,
        Binary::Max,
        &(0..rows.saturating_mul(columns)).map(tap).collect::<Result<Vec<_>>>()?,
    )
}
