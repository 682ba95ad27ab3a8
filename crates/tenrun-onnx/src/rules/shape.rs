//! Constants, shapes, and changes of shape and type.

use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        rule("Concat", 1.., concat),
        rule("Constant", 1.., constant),
        rule("ConstantOfShape", 9.., constant_of_shape),
        rule("Expand", 8.., |node| node.forward::<2>(Expand)),
        rule("EyeLike", 9.., eye_like),
        rule("Flatten", 1.., |node| node.forward::<1>(Flatten { axis: node.get_or("axis", 1)? })),
        rule("Identity", 1.., |node| node.input(0)),
        rule("Range", 11.., range),
        rule("Reshape", 1.., reshape),
        rule("Shape", 1.., shape),
        rule("Size", 1.., size),
        rule("Squeeze", 1.., squeeze),
        rule("Tile", 1..=5, tile_one_axis),
        rule("Tile", 6.., |node| node.forward::<2>(Tile)),
        rule("Transpose", 1.., transpose),
        rule("Unsqueeze", 1.., unsqueeze),
    ]
}

fn concat(node: &Node) -> Result<Value> {
    let axis = if node.version() < 4 { node.get_or("axis", 1)? } else { node.require("axis")? };
    node.concat(&node.inputs_from(0)?, axis)
}

fn constant(node: &Node) -> Result<Value> {
    let names = "value sparse_value value_float value_floats value_int value_ints value_string value_strings";
    let value = names.split(' ').find_map(|name| node.get(name).transpose());
    value.unwrap_or_else(|| node.require("value"))
}

fn constant_of_shape(node: &Node) -> Result<Value> {
    let value =
        node.get("value")?.map_or_else(|| node.scalar(DType::F32, 0), |it| node.item(it))?;
    node.expand(value, node.input(0)?)
}

fn eye_like(node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    node.fact(x).dims_of_rank::<2>("the input")?;
    let diagonals = diagonal_offsets(node, node.size_of_axis(x, 0)?, node.size_of_axis(x, 1)?)?;
    let ones = node.binary(Compare::Equal, diagonals, node.get_or("k", 0i64)?)?;
    node.cast(ones, node.dtype_or("dtype", node.dtype(x))?)
}

fn range(node: &Node) -> Result<Value> {
    let stash = node.dtype_or("stash_type", DType::F32)?;
    let first = node.input(0)?;
    let is_half = matches!(node.dtype(first), DType::F16 | DType::BF16);
    let [start, limit, step] =
        node.inputs()?.map(|it| node.item(if is_half { node.cast(it, stash)? } else { it }));
    node.cast_like(node.apply(Range, &[start?, limit?, step?])?, first)
}

fn reshape(node: &Node) -> Result<Value> {
    let inputs = [node.input(0)?, node.require_moved("shape", 5, 1)?];
    node.apply(Reshape { zero_copies: !node.get_or("allowzero", false)? }, &inputs)
}

fn shape(node: &Node) -> Result<Value> {
    node.sizes(node.input(0)?, node.get_or("start", 0)?, node.get_or("end", i64::MAX)?)
}

fn size(node: &Node) -> Result<Value> {
    node.reduce(Reduction::Product, node.shape_of(node.input(0)?)?, &[0], false)
}

fn squeeze(node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let Some(axes) = node.moved("axes", 13, 1)? else { return node.apply(Squeeze, &[x]) };
    // As in ONNX Runtime, an empty list is as good as none.
    let is_empty = node.is_empty(axes)?;
    node.either(is_empty, |is_empty| node.apply(Squeeze, &[x, axes][..2 - usize::from(is_empty)]))
}

fn unsqueeze(node: &Node) -> Result<Value> {
    node.apply(Unsqueeze, &[node.input(0)?, node.require_moved("axes", 13, 1)?])
}

fn tile_one_axis(node: &Node) -> Result<Value> {
    let [x, count, axis] = node.inputs()?;
    let rank = node.rank_of(x)?;
    let axis = node.binary(Binary::Mod, node.item(node.cast(axis, DType::I64)?)?, rank)?;
    let is_tiled = node.binary(Compare::Equal, node.count_to(rank)?, axis)?;
    node.apply(Tile, &[x, node.select(is_tiled, node.item(node.cast(count, DType::I64)?)?, 1)?])
}

fn transpose(node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    match node.get::<Vec<usize>>("perm")? {
        Some(permutation) => node.transpose(x, &permutation),
        None => {
            transpose_by(node, x, reverse(node, node.count_to(node.rank_of(x)?)?, node.ints(&[0]))?)
        }
    }
}
