//! General operators that the standard lacks, or gained only later.

use super::*;
use crate::rules::pooling::channels_last;
use crate::rules::sampling::grid_sample;
use crate::rules::slicing::keep_triangle;

pub fn rules() -> Rules {
    vec![
        rule("CDist", 1, distances),
        rule("CropAndResize", 1, crop_and_resize),
        rule("DynamicTimeWarping", 1, warp_time),
        rule("ExpandDims", 1, |node| {
            node.apply(Unsqueeze, &[node.input(0)?, node.flat(node.input(1)?)?])
        }),
        rule("GatherND", 1, |node| node.forward::<2>(GatherNd { batch_axes: 0 })),
        rule("GridSample", 1, grid_sample),
        rule("Inverse", 1, |node| node.forward::<1>(Inverse)),
        rule("Range", 1, range),
        rule("Trilu", 1, keep_triangle),
        rule("UnfoldTensor", 1, unfold),
        many("Unique", 1, |node| {
            let found = node.apply_many(Unique { axis: None, sorted: false }, &[node.input(0)?])?;
            Ok(vec![found[0], found[2], found[3]])
        }),
    ]
}

fn warp_time(node: &Node) -> Result<Value> {
    let costs = node.input(0)?;
    let matrix = node.reshape_to(costs, node.sizes(costs, -2, i64::MAX)?)?;
    node.apply(TimeWarp, &[node.widen(matrix)?])
}

fn distances(node: &Node) -> Result<Value> {
    let [a, b] = node.inputs()?;
    let squares = if node.dtype(a) == DType::F32 {
        node.apply(SquaredDistances, &[a, b])?
    } else {
        // Doubles have the digits to spare that this difference of large numbers costs.
        let lengths =
            |x, keep| node.reduce(Reduction::Sum, node.unary(Unary::Square, x)?, &[1], keep);
        let products = node.apply(MatMul { transpose_b: true, ..MatMul::default() }, &[a, b])?;
        let both = node.add(lengths(a, true)?, lengths(b, false)?)?;
        node.max(node.sub(both, node.mul(products, 2)?)?, 0)?
    };
    let metrics = [("sqeuclidean", Unary::Identity), ("euclidean", Unary::Sqrt)];
    node.unary(node.choice("metric", &metrics)?, squares)
}

fn crop_and_resize(node: &Node) -> Result<Value> {
    let operator = CropAndResize {
        linear: node.choice("mode", &[("bilinear", true), ("nearest", false)])?,
        fill: node.get_or("extrapolation_value", 0.0)?,
    };
    channels_last(node, operator, &node.inputs::<4>()?, 4)
}

fn range(node: &Node) -> Result<Value> {
    let [start, limit] = node.inputs()?;
    let step = node.optional(2).map_or_else(|| node.scalar(node.dtype(start), 1), Ok)?;
    node.apply(Range, &[node.item(start)?, node.item(limit)?, node.item(step)?])
}

/// Windows along one axis, each of which runs along a new last axis.
fn unfold(node: &Node) -> Result<Value> {
    let (x, size, step): (_, i64, i64) =
        (node.input(0)?, node.require("size")?, node.get_or("step", 1)?);
    ensure!(size > 0 && step > 0, "attributes \"size\" and \"step\" must be positive");
    let axis = resolve_axis(node.get_or("dim", -1)?, node.rank(x)?)? as i64;
    let count = node.add(node.div(node.sub(node.size_of_axis(x, axis)?, size)?, step)?, 1)?;
    let starts = node.unsqueeze(node.mul(node.count_to(count)?, step)?, &[1])?;
    let places = node.add(starts, node.count_to(node.ints(&[size]))?)?;
    node.move_axis(node.gather(x, places, axis)?, axis + 1, -1)
}
