//! Operators that only move elements, and so work on quantized integers as they are.

use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        one("CONCATENATION", concatenate),
        one("PACK", pack),
        many("UNPACK", unpack),
        many("SPLIT", split_evenly),
        many("SPLIT_V", split),
        one("SLICE", |it| compose::slice_by_size(it, it.raw(0)?, it.raw(1)?, it.raw(2)?)),
        one("STRIDED_SLICE", strided_slice),
        one("DYNAMIC_UPDATE_SLICE", |it| {
            it.apply(UpdateSlice, &[it.raw(0)?, it.raw(1)?, it.vector(2)?])
        }),
        one("PAD", pad),
        one("PADV2", pad),
        one("MIRROR_PAD", mirror),
        one("DILATE", |it| dilate(it, it.raw(0)?, it.vector(1)?, it.reshape(it.raw(2)?, &[])?)),
        one("TILE", |it| it.apply(Tile, &[it.raw(0)?, it.vector(1)?])),
        one("TRANSPOSE", transpose),
        one("REVERSE_V2", |it| compose::reverse(it, it.raw(0)?, it.vector(1)?)),
        one("REVERSE_SEQUENCE", reverse_sequences),
        one("SPACE_TO_DEPTH", space_to_depth),
        one("DEPTH_TO_SPACE", depth_to_space),
        one("SPACE_TO_BATCH_ND", space_to_batch),
        one("BATCH_TO_SPACE_ND", |it| {
            compose::batch_to_space(it, it.raw(0)?, it.raw(1)?, it.raw(2)?)
        }),
        one("MATRIX_DIAG", |it| compose::diagonal_matrix(it, it.raw(0)?)),
        one("MATRIX_SET_DIAG", |it| compose::set_diagonal(it, it.raw(0)?, it.raw(1)?)),
        one("BITCAST", |it| it.apply(Bitcast(it.output(0)?.dtype), &[it.raw(0)?])),
    ]
}

/// All inputs, each brought to the quantization of the output if it has another.
fn requantized_inputs(node: &Node) -> Result<Vec<Value>> {
    let output = node.output(0)?;
    let requantized = |input| match node.tensor(input)?.levels().zip(output.levels()) {
        Some((from, to)) if from != to => node.to_stored(node.real(input)?, output),
        _ => node.raw(input),
    };
    (0..node.input_count()).map(requantized).collect()
}

fn concatenate(node: &Node) -> Result<Value> {
    let options::Concatenation { axis, activation } = node.options()?;
    let joined = node.concat(&requantized_inputs(node)?, axis.into())?;
    if activation.0 == Unary::Identity {
        return Ok(joined);
    }
    node.activate(node.to_real(joined, node.output(0)?)?, activation)
}

fn pack(node: &Node) -> Result<Value> {
    let options::Pack { axis, .. } = node.options()?;
    compose::stack(node, &requantized_inputs(node)?, axis.into())
}

fn unpack(node: &Node) -> Result<Vec<Value>> {
    let options::Unpack { axis, .. } = node.options()?;
    compose::unstack(node, node.raw(0)?, axis.into(), node.output_count())
}

fn split_evenly(node: &Node) -> Result<Vec<Value>> {
    let (axis, parts, x) = (node.constant_int(0, "the axis")?, node.output_count(), node.raw(1)?);
    // With explicit sizes, an axis that does not divide is an error.
    let size = node.div(node.size_of_axis(x, axis)?, parts.max(1) as i64)?;
    node.apply_many(Split { axis, parts }, &[x, node.expand(size, node.ints(&[parts as i64]))?])
}

fn split(node: &Node) -> Result<Vec<Value>> {
    let split = Split { axis: node.constant_int(2, "the axis")?, parts: node.output_count() };
    node.apply_many(split, &[node.raw(0)?, node.vector(1)?])
}

fn strided_slice(node: &Node) -> Result<Value> {
    let it: options::StridedSlice = node.options()?;
    let masks = compose::SliceMasks {
        begin: it.begin_mask.into(),
        end: it.end_mask.into(),
        ellipsis: it.ellipsis_mask.into(),
        new_axis: it.new_axis_mask.into(),
        shrink: it.shrink_axis_mask.into(),
    };
    let (begin, end) = (node.vector(1)?, node.vector(2)?);
    let end = if it.offset { node.add(begin, end)? } else { end };
    compose::strided_slice(node, node.raw(0)?, [begin, end, node.vector(3)?], masks)
}

fn pad(node: &Node) -> Result<Value> {
    let value = if node.has(2) {
        node.reshape(node.raw(2)?, &[])?
    } else {
        node.constant(node.output(0)?.zero()?)
    };
    compose::pad_by_pairs(node, node.raw(0)?, node.raw(1)?, Pad::Constant, Some(value))
}

fn mirror(node: &Node) -> Result<Value> {
    let mode = match node.options::<options::MirrorPad>()?.mode {
        0 => Pad::Reflect,
        1 => Pad::Symmetric,
        other => return Err(unsupported!("option mode: {other} is not supported")),
    };
    compose::pad_by_pairs(node, node.raw(0)?, node.raw(1)?, mode, None)
}

/// Follows each element with a gap, on an axis of its own, and drops the last gap.
pub fn dilate(node: &Node, x: Value, factors: Value, value: Value) -> Result<Value> {
    let rank = node.rank_of(0)? as i64;
    let (gaps, zeros) = (node.sub(factors, 1)?, node.mul(factors, 0)?);
    let spread = node.unsqueeze(x, &Vec::from_iter((0..rank).map(|axis| 2 * axis + 1)))?;
    let pairs = node.reshape(compose::stack(node, &[zeros, zeros, zeros, gaps], 1)?, &[-1, 2])?;
    let padded = compose::pad_by_pairs(node, spread, pairs, Pad::Constant, Some(value))?;
    let sizes = node.mul(node.shape_of(x)?, factors)?;
    let kept = node.max(node.sub(sizes, gaps)?, 0)?;
    compose::slice_by_size(node, node.reshape_to(padded, sizes)?, zeros, kept)
}

fn transpose(node: &Node) -> Result<Value> {
    let order = node.vector(1)?;
    let from_end = node.add(order, node.shape_of(order)?)?;
    let order = node.select(node.binary(Compare::Less, order, 0)?, from_end, order)?;
    compose::transpose_by(node, node.raw(0)?, order)
}

fn reverse_sequences(node: &Node) -> Result<Value> {
    let options::ReverseSequence { seq_dim, batch_dim } = node.options()?;
    let reverse = ReverseSequence { time_axis: seq_dim.into(), batch_axis: batch_dim.into() };
    node.apply(reverse, &node.raws::<2>()?)
}

fn space_to_depth(node: &Node) -> Result<Value> {
    let options::SpaceToDepth { block_size } = node.options()?;
    compose::space_to_depth(
        node,
        node.raw(0)?,
        block_size as i64,
        compose::DepthOrder::ChannelsInnermost,
    )
}

fn depth_to_space(node: &Node) -> Result<Value> {
    let options::DepthToSpace { block_size } = node.options()?;
    compose::depth_to_space(
        node,
        node.raw(0)?,
        block_size as i64,
        compose::DepthOrder::ChannelsInnermost,
    )
}

/// The padding must be the zero point, so quantized images go through floats.
fn space_to_batch(node: &Node) -> Result<Value> {
    compose::space_to_batch(node, node.real(0)?, node.raw(1)?, node.raw(2)?)
}
