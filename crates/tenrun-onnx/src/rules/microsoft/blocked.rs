//! Weights of a few bits, with a scale for each block.

use super::*;

pub fn rules() -> Rules {
    vec![
        rule("GatherBlockQuantized", 1, gather),
        rule("MatMulBnb4", 1, matmul_by_table),
        rule("MatMulNBits", 1, matmul),
    ]
}

fn bits(node: &Node) -> Result<usize> {
    match node.get_or("bits", 4)? {
        bits @ (2 | 4 | 8) => Ok(bits),
        bits => Err(unsupported!("attribute \"bits\" is {bits}, not 2, 4 or 8")),
    }
}

/// Spreads each byte over the last axis as numbers of so many bits, the lowest first.
pub fn unpacked(node: &Node, bytes: Value, bits: usize) -> Result<Value> {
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

pub fn may_round_input(node: &Node) -> Result<bool> {
    const ROUNDS_TO_BYTES: i64 = 4;
    Ok(node.get_or("accuracy_level", 0i64)? == ROUNDS_TO_BYTES)
}

fn matmul(node: &Node) -> Result<Value> {
    refuse_flag(node, "weight_prepacked")?;
    let ([_, levels, scales], zero_points) = (node.inputs()?, node.optional(3));
    let matrix = BlockedMatrix {
        depth: node.require("K")?,
        columns: node.require("N")?,
        bits: bits(node)?,
        block_len: node.require("block_size")?,
        has_zero_points: zero_points.is_some(),
        is_signed: false,
        may_round_left: may_round_input(node)?,
    };
    ensure!(matrix.block_len > 0, "attribute \"block_size\" cannot be 0");
    let mut weights = vec![levels, node.cast(scales, DType::F32)?];
    if let Some(mut zero_points) = zero_points {
        if node.dtype(zero_points) == DType::U8 {
            if node.optional(4).is_some() && !are_all_in_the_middle(node, matrix, zero_points)? {
                return Err(unsupported!(
                    "g_idx with packed zero points is not supported: the operator's definition \
                     uses them, and ONNX Runtime's CPU kernel does not. Store them as floats"
                ));
            }
            // Each column's zero points start a new byte.
            let columns = node.reshape(zero_points, &[matrix.columns as i64, -1])?;
            zero_points =
                node.slice(unpacked(node, columns, matrix.bits)?, 1, 0, matrix.blocks() as i64)?;
        }
        weights.push(node.cast(zero_points, DType::F32)?);
    }
    node.widened(|x| {
        let product = match node.optional(4) {
            Some(blocks) => times_rows(node, x, regrouped(node, matrix, &weights, blocks)?)?,
            None => node.apply(BlockedMatMul::new(matrix), &[&[x], &weights[..]].concat())?,
        };
        plus_input(node, product, 5)
    })
}

/// Whether packed zero points are known to equal the default.
fn are_all_in_the_middle(node: &Node, matrix: BlockedMatrix, packed: Value) -> Result<bool> {
    let Some(packed) = node.constant_of(packed) else { return Ok(false) };
    let (packed, bits, blocks) = (packed.load()?, matrix.bits, matrix.blocks());
    let fields =
        |&byte: &u8| (0..8).step_by(bits).map(move |at| u32::from(byte) >> at & ((1 << bits) - 1));
    let is_default =
        |column: &[u8]| column.iter().flat_map(fields).take(blocks).all(|it| it == 1 << (bits - 1));
    Ok(packed.as_bytes()?.chunks(blocks.div_ceil(8 / bits).max(1)).all(is_default))
}

fn times_rows(node: &Node, x: Value, weights: Value) -> Result<Value> {
    node.apply(MatMul { transpose_b: true, ..MatMul::default() }, &[x, weights])
}

/// The weights as floats, where `blocks` names the block of each position along the depth.
fn regrouped(
    node: &Node,
    matrix: BlockedMatrix,
    weights: &[Value],
    blocks: Value,
) -> Result<Value> {
    let by_column = |x| node.reshape(x, &[matrix.columns as i64, -1]);
    let levels = unpacked(node, by_column(weights[0])?, matrix.bits)?;
    let levels = node.cast(node.slice(levels, 1, 0, matrix.depth as i64)?, DType::F32)?;
    let blocks = node.slice(blocks, 0, 0, matrix.depth as i64)?;
    let spread = |table| node.gather(by_column(table)?, blocks, 1);
    let middle = || node.scalar(DType::F32, 1 << (matrix.bits - 1));
    let zero_points = weights.get(2).map_or_else(middle, |&table| spread(table))?;
    node.mul(node.sub(levels, zero_points)?, spread(weights[1])?)
}

/// bitsandbytes' weights: four bits pick one of 16 numbers, and blocks run on from row to row.
fn matmul_by_table(node: &Node) -> Result<Value> {
    const FLOATS: [f32; 8] = [0.0, 1.0 / 192.0, 2.0 / 3.0, 1.0, 1.0 / 3.0, 0.5, 1.0 / 6.0, 0.25];
    const NORMAL_QUANTILES: [f32; 16] = [
        -1.0,
        -0.696_192_8,
        -0.525_073_05,
        -0.394_917_5,
        -0.284_441_38,
        -0.184_773_43,
        -0.091_050_036,
        0.0,
        0.079_580_3,
        0.160_930_2,
        0.246_112_3,
        0.337_915_24,
        0.440_709_83,
        0.562_617,
        0.722_956_84,
        1.0,
    ];
    node.ignore(&["training_mode"]);
    let numbers: Vec<f32> = match node.require::<i64>("quant_type")? {
        0 => [FLOATS, FLOATS.map(|number| -number)].concat(),
        1 => NORMAL_QUANTILES.into(),
        other => return Err(unsupported!("attribute \"quant_type\" is {other}, not 0 or 1")),
    };
    // The first weight of a byte is in its high half.
    let pairs =
        Tensor::from_fn([256, 2], |at| numbers[if at % 2 == 0 { at / 32 } else { at / 2 % 16 }])?;
    let ([_, bytes, scales], shape) = (node.inputs()?, [node.require("N")?, node.require("K")?]);
    let unscaled =
        node.flat(node.gather(node.constant(pairs), node.cast(bytes, DType::I32)?, 0)?)?;
    let scales = node.reshape(node.cast(scales, DType::F32)?, &[-1, 1])?;
    let scales = node.flat(node.expand(scales, node.ints(&[node.require("block_size")?]))?)?;
    let count = node.reduce(Reduction::Product, node.ints(&shape), &[0], true)?;
    let used = |x| node.reshape(node.slice_between(x, &[0], node.ints(&[0]), count)?, &shape);
    let weights = node.mul(used(unscaled)?, used(scales)?)?;
    match node.get_or("transB", true)? {
        true => node.widened(|x| times_rows(node, x, weights)),
        false => node.widened(|x| node.matmul(x, weights)),
    }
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
