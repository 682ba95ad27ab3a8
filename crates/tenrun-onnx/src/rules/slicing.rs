//! Operators that cut, pad or mask a tensor along its axes.

use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        rule("CenterCropPad", 18.., center_crop_pad),
        rule("Pad", 1.., pad),
        rule("Slice", 1.., slice),
        many("Split", 1.., split),
        rule("Trilu", 14.., keep_triangle),
    ]
}

fn slice(node: &Node) -> Result<Value> {
    let (starts, ends) = (node.require_moved("starts", 10, 1)?, node.require_moved("ends", 10, 2)?);
    slice_with(node, starts, ends, node.moved("axes", 10, 3)?)
}

pub fn slice_with(node: &Node, starts: Value, ends: Value, axes: Option<Value>) -> Result<Value> {
    let count = node.shape_of(starts)?;
    let axes = axes.map_or_else(|| node.count_to(count), Ok)?;
    let steps = node.optional(4).map_or_else(|| node.filled(DType::I64, 1, count), Ok)?;
    let x = node.input(0)?;
    let is_all =
        |list, least: i64| node.known_ints(list).is_some_and(|it| it.iter().all(|&it| it >= least));
    if is_all(steps, 0) || is_all(starts, -1) {
        return node.apply(Slice, &[x, starts, ends, axes, steps]);
    }
    // Going backwards from before the first element takes that element, where NumPy takes none.
    let firsts = node.unary(Unary::Neg, node.gather(node.shape_of(x)?, axes, 0)?)?;
    node.apply(Slice, &[x, node.max(node.cast(starts, DType::I64)?, firsts)?, ends, axes, steps])
}

fn split(node: &Node) -> Result<Vec<Value>> {
    let parts = node.output_slots();
    let declared = node.get_or("num_outputs", parts)?;
    ensure!(declared == parts, "attribute \"num_outputs\" is {declared}, but there are {parts}");
    let sizes = node.optional(1).map_or_else(|| node.get("split"), |sizes| Ok(Some(sizes)))?;
    let mut inputs = vec![node.input(0)?];
    if let Some(sizes) = sizes.filter(|&sizes| node.known_size(sizes, 0) != Some(0)) {
        inputs.push(node.cast(sizes, DType::I64)?);
    }
    node.apply_many(Split { axis: node.get_or("axis", 0)?, parts }, &inputs)
}

/// From an amount before each of `axes` and then one after each, to those for all axes of `x`.
fn pads_of_all_axes(node: &Node, x: Value, pads: Value, axes: Value) -> Result<Value> {
    let all = node.count_to(node.rank_of(x)?)?;
    let listed = node.unsqueeze(node.gather(all, axes, 0)?, &[1])?;
    let places = node.cast(node.binary(Compare::Equal, listed, all)?, DType::I64)?;
    let sides = node.reshape_parts(pads, &[node.ints(&[2]), node.shape_of(axes)?])?;
    node.flat(node.matmul(sides, places)?)
}

fn pad(node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let mut pads =
        node.require_moved(if node.version() == 1 { "paddings" } else { "pads" }, 11, 1)?;
    if let Some(axes) = node.optional(3) {
        pads = pads_of_all_axes(node, x, pads, axes)?;
    }
    let modes = [
        ("constant", Pad::Constant),
        ("reflect", Pad::Reflect),
        ("edge", Pad::Edge),
        ("wrap", Pad::Wrap),
    ];
    let (mode, mut inputs) = (node.choice("mode", &modes)?, vec![x, pads]);
    let value = node.moved("value", 11, 2)?.filter(|&value| node.known_size(value, 0) != Some(0));
    if let (Pad::Constant, Some(value)) = (mode, value) {
        inputs.push(node.item(node.cast_like(value, x)?)?);
    }
    node.apply(mode, &inputs)
}

/// An odd element is added or cut at the end.
fn center_crop_pad(node: &Node) -> Result<Value> {
    let [x, sizes] = node.inputs()?;
    let axes = node.get("axes")?.map_or_else(|| node.count_to(node.rank_of(x)?), Ok)?;
    let growth =
        node.sub(node.cast(sizes, DType::I64)?, node.gather(node.shape_of(x)?, axes, 0)?)?;
    let before = node.div(growth, 2)?;
    let pads = node.concat(&[before, node.sub(growth, before)?], 0)?;
    node.apply(Pad::Constant, &[x, pads_of_all_axes(node, x, pads, axes)?])
}

pub fn keep_triangle(node: &Node) -> Result<Value> {
    let offset = node.optional(1).map_or_else(|| node.scalar(DType::I64, 0), |k| node.item(k))?;
    let side = if node.get_or("upper", true)? { Triangle::Upper } else { Triangle::Lower };
    triangle(node, node.input(0)?, side, offset)
}
