//! Operators that sample images at computed places.

use super::control_flow::{Turns, stacked};
use super::convolution::{counts, per_axis, spatial_rank};
use super::pooling::channels_last;
use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        rule("AffineGrid", 20.., |node| node.widened(|theta| affine_grid(node, theta))),
        rule("DeformConv", 19.., |node| node.widened(|x| deformable_conv(node, x))),
        rule("GridSample", 16.., grid_sample),
        rule("MaxRoiPool", 1.., max_roi_pool),
        rule("RoiAlign", 10.., roi_align),
    ]
}

/// The coordinates of each point of a grid of `sizes`, as `[points, axes]`.
fn points(node: &Node, sizes: Value) -> Result<Value> {
    node.apply(NonZero, &[node.filled(DType::Bool, 1, sizes)?])
}

/// From pixel coordinates to those of a sampling grid: innermost axis first, and from -1 to 1.
fn normalized(node: &Node, places: Value, sizes: Value, align_corners: bool) -> Result<Value> {
    let last = node.sub(node.cast_like(sizes, places)?, 1)?;
    let span = if align_corners { node.max(last, 1)? } else { node.add(last, 1)? };
    let doubled = node.add(node.mul(places, 2)?, i32::from(!align_corners))?;
    reverse(node, node.sub(node.div(doubled, span)?, 1)?, node.ints(&[-1]))
}

/// Each point is the start of its line plus its step along that, so no product is made for it.
fn affine_grid(node: &Node, theta: Value) -> Result<Value> {
    let (shape, align_corners) = (node.input(1)?, node.get_or("align_corners", false)?);
    // `[batch, coordinates, points]`, from the points of a grid and the columns that they meet.
    let moved = |sizes: Value, columns: Value| {
        let places =
            normalized(node, node.cast_like(points(node, sizes)?, theta)?, sizes, align_corners)?;
        node.apply(MatMul { transpose_b: true, ..MatMul::default() }, &[columns, places])
    };
    let last = |x: Value, axis| node.slice(x, axis, -1, i64::MAX);
    let starts = moved(node.slice(shape, 0, 2, -1)?, node.slice(theta, 2, 1, -1)?)?;
    let starts = node.add(starts, last(theta, 2)?)?;
    let steps = moved(last(shape, 0)?, node.slice(theta, 2, 0, 1)?)?;
    let planes = node.add(node.unsqueeze(starts, &[3])?, node.unsqueeze(steps, &[2])?)?;
    let sizes = node.slice(shape, 0, 2, i64::MAX)?;
    node.reshape_parts(
        node.transpose(planes, &[0, 2, 3, 1])?,
        &[node.size_of_axis(theta, 0)?, sizes, node.shape_of(sizes)?],
    )
}

pub fn grid_sample(node: &Node) -> Result<Value> {
    let [x, grid] = node.inputs()?;
    let (linear, cubic) = (Interpolation::Linear, Interpolation::Cubic { coefficient: -0.75 });
    let nearest = Interpolation::Nearest(Rounding::HalfUp);
    let modes = [
        ("linear", linear),
        ("bilinear", linear),
        ("nearest", nearest),
        ("cubic", cubic),
        ("bicubic", cubic),
    ];
    let outsides =
        [("zeros", Outside::Zero), ("border", Outside::Edge), ("reflection", Outside::Reflect)];
    let sample = GridSample {
        interpolation: node.choice("mode", &modes)?,
        outside: node.choice("padding_mode", &outsides)?,
        align_corners: node.get_or("align_corners", false)?,
    };
    channels_last(node, sample, &[x, grid], node.rank(x).or_else(|_| node.rank(grid))?)
}

fn roi_align(node: &Node) -> Result<Value> {
    let [x, boxes, images] = node.inputs()?;
    let conventions = [("half_pixel", true), ("output_half_pixel", false)];
    let align = RoiAlign {
        takes_maximum: node.choice("mode", &[("avg", false), ("max", true)])?,
        samples: node.get_or("sampling_ratio", 0)?,
        scale: node.get_or("spatial_scale", 1.0)?,
        half_pixel: node.version() >= 16
            && node.choice("coordinate_transformation_mode", &conventions)?,
    };
    let size = node.ints(&[node.get_or("output_height", 1)?, node.get_or("output_width", 1)?]);
    channels_last(node, align, &[x, boxes, images, size], 4)
}

fn max_roi_pool(node: &Node) -> Result<Value> {
    let [x, regions] = node.inputs()?;
    let &[rows, columns] = node.require::<&[i64]>("pooled_shape")? else {
        return Err(invalid!("attribute \"pooled_shape\" needs 2 entries"));
    };
    let scale = node.get_or("spatial_scale", 1f32)?;
    let limit = Some(node.size_of_axis(regions, 0)?);
    let (_, lists) =
        Turns { limit, condition: None, carried: &[], collected: 1 }.run(node, |number, _| {
            let region = node.cast(node.gather(regions, number, 0)?, DType::F32)?;
            let scaled = node.mul(region, scale)?;
            let half = node.mul(node.unary(Unary::Sign, scaled)?, 0.5)?;
            let corners = node.cast(node.cast(node.add(scaled, half)?, DType::I64)?, DType::F32)?;
            let entry = |of: Value, at: i64| node.gather(of, node.scalar(DType::I64, at)?, 0);
            let image = node.gather(x, node.cast(entry(region, 0)?, DType::I64)?, 0)?;
            let by_column =
                bin_maxima(node, image, [entry(corners, 1)?, entry(corners, 3)?], columns)?;
            let pooled =
                bin_maxima(node, by_column, [entry(corners, 2)?, entry(corners, 4)?], rows)?;
            let is_filled = node.binary(Compare::NotEqual, pooled, f64::NEG_INFINITY)?;
            Ok(vec![node.select(is_filled, pooled, 0)?])
        })?;
    stacked(node, lists[0], 0)
}

/// From `[channels, other, length]` to `[channels, bins, other]`, with bins over `first..=last`.
fn bin_maxima(node: &Node, x: Value, [first, last]: [Value; 2], bins: i64) -> Result<Value> {
    let width = node.div(node.max(node.add(node.sub(last, first)?, 1)?, 1)?, bins)?;
    let numbers = node.with_trailing_axes(node.count_to(node.scalar(DType::F32, bins)?)?, 2)?;
    let starts = node.unary(Unary::Floor, node.mul(numbers, width)?)?;
    let ends = node.unary(Unary::Ceil, node.mul(node.add(numbers, 1)?, width)?)?;
    let places =
        node.sub(node.cast(node.count_to(node.size_of_axis(x, 2)?)?, DType::F32)?, first)?;
    let (after, before) = (
        node.binary(Compare::GreaterOrEqual, places, starts)?,
        node.binary(Compare::Less, places, ends)?,
    );
    let inside = node.select(
        node.binary(Binary::And, after, before)?,
        node.unsqueeze(x, &[1])?,
        f64::NEG_INFINITY,
    )?;
    node.reduce(Reduction::Max, inside, &[-1], false)
}

/// Where each tap of each output reads, as `[batch * offset groups, taps, outputs, axes]`.
fn deformed_places(node: &Node, offsets: Value, taps: Value, spatial: usize) -> Result<Value> {
    let outputs = node.sizes(offsets, 2, i64::MAX)?;
    let steps =
        |name| Ok::<_, tenrun_graph::Error>(counts(node, &per_axis(node, name, spatial, 1)?));
    let before = counts(node, &per_axis(node, "pads", 2 * spatial, 0)?[..spatial]);
    let corners = node.sub(node.mul(points(node, outputs)?, steps("strides")?)?, before)?;
    let reaches = node.mul(points(node, taps)?, steps("dilations")?)?;
    let regular = node.add(node.unsqueeze(reaches, &[1])?, corners)?;
    let [tap_count, output_count] = [reaches, corners].map(|it| node.size_of_axis(it, 0));
    let shape = [node.ints(&[-1]), tap_count?, counts(node, &[spatial]), output_count?];
    let shifts = node.transpose(node.reshape_parts(offsets, &shape)?, &[0, 1, 3, 2])?;
    node.add(shifts, node.cast_like(regular, shifts)?)
}

/// Samples each tap at its own place, and multiplies the samples by the weights.
fn deformable_conv(node: &Node, x: Value) -> Result<Value> {
    let (weights, offsets) = (node.widen(node.input(1)?)?, node.widen(node.input(2)?)?);
    let (spatial, sizes) = (spatial_rank(node, x, weights)?, node.sizes(x, 2, i64::MAX)?);
    let places = deformed_places(node, offsets, node.sizes(weights, 2, i64::MAX)?, spatial)?;
    let (sets, rest) = (node.size_of_axis(places, 0)?, node.ints(&[-1]));
    let channels = node.div(node.size_of_axis(x, 1)?, node.get_or("offset_group", 1i64)?)?;
    let images = node.reshape_parts(x, &[sets, channels, sizes])?;
    let grid_shape = [sets, rest, node.ints(&vec![1; spatial - 1]), counts(node, &[spatial])];
    let grid = node.reshape_parts(normalized(node, places, sizes, false)?, &grid_shape)?;
    let sample = GridSample {
        interpolation: Interpolation::Linear,
        outside: Outside::Zero,
        align_corners: false,
    };
    let samples = channels_last(node, sample, &[images, grid], spatial + 2)?;
    let mut samples = node.reshape(samples, &[0, 0, -1])?;
    if let Some(mask) = node.optional(4) {
        samples = node
            .mul(samples, node.reshape_parts(node.widen(mask)?, &[sets, node.ints(&[1, -1])])?)?;
    }

    let (batch, filters) = (node.size_of_axis(x, 0)?, node.size_of_axis(weights, 0)?);
    let groups = node.ints(&[node.get_or("group", 1)?]);
    let columns =
        node.reshape_parts(samples, &[batch, groups, rest, node.size_of_axis(places, 2)?])?;
    let rows = node.reshape_parts(weights, &[groups, node.div(filters, groups)?, rest])?;
    let y = node.reshape_parts(
        node.matmul(rows, columns)?,
        &[batch, filters, node.sizes(offsets, 2, i64::MAX)?],
    )?;
    node.optional(3)
        .map_or(Ok(y), |bias| node.add(y, node.with_trailing_axes(node.widen(bias)?, spatial)?))
}
