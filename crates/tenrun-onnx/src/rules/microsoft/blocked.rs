//! Weights of a few bits, with a scale for each block.

use super::*;

pub fn rules() -> Rules {
    vec![rule("GatherBlockQuantized", 1, gather), rule("MatMulNBits", 1, matmul)]
}

fn bits(node: &Node) -> Result<usize> {
    match node.get_or("bits", 4)? {
        bits @ (2 | 4 | 8) => Ok(bits),
        bits => Err(unsupported!("attribute \"bits\" is {bits}, not 2, 4 or 8")),
    }
}

/// Spreads each byte over the last axis as numbers of so many bits, the lowest first.
fn unpacked(node: &Node, bytes: Value, bits: usize) -> Result<Value> {
    if bits == 8 {
        return Ok(bytes);
    }
    let field = |shift| {
        node.binary(Binary::And, node.binary(Binary::ShiftRight, bytes, shift)?, (1 << bits) - 1)
    };
    let fields = (0..8).step_by(bits).map(field).collect::<Result<Vec<_>>>()?;
    let length = node.mul(node.size_of_axis(bytes, -1)?, fields.len() as i64)?;
    node.reshape_parts(compose::stack(node, &fields, -1)?, &[node.sizes(bytes, 0, -1)?, length])
}

fn matmul(node: &Node) -> Result<Value> {
    const ROUNDS_TO_BYTES: i64 = 4;
    refuse_flag(node, "weight_prepacked")?;
    if node.optional(4).is_some() {
        return Err(unsupported!("input g_idx is not supported; quantize without reordering"));
    }
    let ([_, levels, scales], zero_points) = (node.inputs()?, node.optional(3));
    let matrix = BlockedMatrix {
        depth: node.require("K")?,
        columns: node.require("N")?,
        bits: bits(node)?,
        block_len: node.require("block_size")?,
        has_zero_points: zero_points.is_some(),
        is_signed: false,
        may_round_left: node.get_or("accuracy_level", 0i64)? == ROUNDS_TO_BYTES,
    };
    ensure!(matrix.block_len > 0, "attribute \"block_size\" cannot be 0");
    let mut weights = vec![levels, node.cast(scales, DType::F32)?];
    if let Some(mut zero_points) = zero_points {
        if node.dtype(zero_points) == DType::U8 {
            // Each column's zero points start a new byte.
            let columns = node.reshape(zero_points, &[matrix.columns as i64, -1])?;
            zero_points =
                node.slice(unpacked(node, columns, matrix.bits)?, 1, 0, matrix.blocks() as i64)?;
        }
        weights.push(node.cast(zero_points, DType::F32)?);
    }
    node.widened(|x| {
        plus_input(node, node.apply(BlockedMatMul(matrix), &[&[x], &weights[..]].concat())?, 5)
    })
}

/// Only the slices that are picked are dequantized. An index that is out of range picks zeros.
fn gather(node: &Node) -> Result<Value> {
    let [data, given, scales] = node.inputs()?;
    let (rank, is_bytes) = (node.rank(data)?, node.dtype(data) == DType::U8);
    let axis = resolve_axis(node.get_or("gather_axis", 0)?, rank)? as i64;
    let blocked = resolve_axis(node.get_or("quantize_axis", 1)?, rank)? as i64;
    node.ignore(&["bits"]);
    let bits = if is_bytes { bits(node)? } else { 8 };
    if bits < 8 && (axis == blocked || blocked + 1 != rank as i64) {
        return Err(unsupported!(
            "packed bytes must have their blocks along the last axis, and be picked along another"
        ));
    }
    let block_len = match node.get_or("block_size", 128usize)? {
        0 => i64::MAX,
        length => length as i64,
    };
    let (indices, is_inside) = wrapped_indices(node, given, node.size_of_axis(data, axis)?)?;
    let levels = unpacked(node, node.gather(data, indices, axis)?, bits)?;
    let per_element = |table: Value, bits: usize| {
        if axis == blocked {
            return node.cast(node.gather(table, node.div(indices, block_len)?, axis)?, DType::F32);
        }
        let picked = if node.known_size(table, axis) == Some(1) {
            table
        } else {
            node.gather(table, indices, axis)?
        };
        let blocks = node.div(node.count_to(node.size_of_axis(levels, blocked)?)?, block_len)?;
        node.gather(node.cast(unpacked(node, picked, bits)?, DType::F32)?, blocks, blocked)
    };
    let zero_points = match node.optional(3) {
        Some(table) => per_element(table, bits)?,
        None => node.scalar(DType::F32, if is_bytes { 1 << (bits - 1) } else { 0 })?,
    };
    let values =
        node.mul(node.sub(node.cast(levels, DType::F32)?, zero_points)?, per_element(scales, 8)?)?;
    let values =
        node.select(node.with_trailing_axes(is_inside, rank - 1 - axis as usize)?, values, 0)?;
    let shape = [
        node.sizes(values, 0, axis)?,
        node.shape_of(given)?,
        node.sizes(values, axis + 1, i64::MAX)?,
    ];
    node.cast_like(node.reshape_parts(values, &shape)?, scales)
}

/// The indices as a vector within `0..size`, and which of them were in range.
fn wrapped_indices(node: &Node, indices: Value, size: Value) -> Result<(Value, Value)> {
    let indices = node.cast(node.flat(indices)?, DType::I64)?;
    let wrapped = node.binary(Binary::Mod, indices, size)?;
    let unwrapped =
        node.select(node.binary(Compare::Less, indices, 0)?, node.sub(wrapped, size)?, wrapped)?;
    Ok((wrapped, node.binary(Compare::Equal, unwrapped, indices)?))
}
