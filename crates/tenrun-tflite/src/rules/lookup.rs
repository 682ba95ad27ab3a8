//! Operators that pick or place elements by index.

use tenrun_tensor::Quantization;

use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        one("GATHER", gather),
        one("GATHER_ND", |it| it.apply(GatherNd { batch_axes: 0 }, &it.raws::<2>()?)),
        one("SCATTER_ND", scatter),
        one("SPARSE_TO_DENSE", sparse_to_dense),
        one("ONE_HOT", one_hot),
        one("WHERE", |it| it.as_output(it.apply(NonZero, &[it.raw(0)?])?, 0)),
        many("UNIQUE", unique),
        one("EMBEDDING_LOOKUP", look_up_rows),
        one("EMBEDDING_LOOKUP_SPARSE", combine_rows),
        many("HASHTABLE_LOOKUP", look_up_keys),
    ]
}

fn gather(node: &Node) -> Result<Value> {
    let options::Gather { axis, batch_dims } = node.options()?;
    let from_end = |_| axes_from_end(batch_dims, node.rank_of(1)?);
    let batch_axes = usize::try_from(batch_dims).or_else(from_end)?;
    let picked = node.apply(Gather { axis: axis.into(), batch_axes }, &node.raws::<2>()?)?;
    // Four-bit tables give eight-bit rows.
    if node.dtype(picked).bits() < 8 { node.as_output(picked, 0) } else { Ok(picked) }
}

fn axes_from_end(count: i32, rank: usize) -> Result<usize> {
    rank.checked_add_signed(count as isize)
        .ok_or_else(|| invalid!("option batch_dims is {count}, but the indices have rank {rank}"))
}

fn scatter(node: &Node) -> Result<Value> {
    let [indices, updates] = node.raws()?;
    let zeros = node.expand(node.scalar(node.dtype(updates), 0)?, node.vector(2)?)?;
    let reduction =
        if node.dtype(updates) == DType::Bool { Reduction::Max } else { Reduction::Sum };
    node.apply(ScatterNd { reduction: Some(reduction) }, &[zeros, indices, updates])
}

fn sparse_to_dense(node: &Node) -> Result<Value> {
    let [mut indices, _, values, default] = node.raws()?;
    if node.rank_of(0)? < 2 {
        indices = node.reshape(indices, &[-1, 1])?;
    }
    let values = node.expand(values, node.size_of_axis(indices, 0)?)?;
    let background = node.expand(node.reshape(default, &[])?, node.vector(1)?)?;
    node.apply(ScatterNd { reduction: None }, &[background, indices, values])
}

fn one_hot(node: &Node) -> Result<Value> {
    let options::OneHot { axis } = node.options()?;
    let scalar = |input| node.reshape(node.raw(input)?, &[]);
    let (depth, on, off) = (scalar(1)?, scalar(2)?, scalar(3)?);
    let encoding = compose::OneHot { depth, on, off, axis: axis.into(), wraps: false };
    compose::one_hot(node, node.raw(0)?, encoding)
}

fn unique(node: &Node) -> Result<Vec<Value>> {
    let found = node.apply_many(Unique { axis: None, sorted: false }, &[node.raw(0)?])?;
    Ok(vec![found[0], node.as_output(found[2], 1)?])
}

/// Only the rows that are picked get dequantized.
fn look_up_rows(node: &Node) -> Result<Value> {
    let ([ids, stored], table) = (node.raws()?, node.tensor(1)?);
    if table.blocks.is_some() {
        return node.gather(node.real(1)?, ids, 0);
    }
    let rows = node.gather(stored, ids, 0)?;
    match table.levels().map(AsRef::as_ref) {
        _ if node.output(0)?.dtype == table.dtype => Ok(rows),
        Some(levels @ Quantization { axis: 0, scales, .. }) if scales.len() > 1 => {
            let [scales, zero_points] = node.parameters(levels, table.dtype)?;
            let inputs = [rows, node.gather(scales, ids, 0)?, node.gather(zero_points, ids, 0)?];
            node.apply(Dequantize { granularity: Granularity::along(0) }, &inputs)
        }
        _ => node.to_real(rows, table),
    }
}

/// Sums weighted rows over the last axis of a sparse tensor of ids.
fn combine_rows(node: &Node) -> Result<Value> {
    let options::EmbeddingLookupSparse { combiner } = node.options()?;
    let [ids, indices, _, weights, table] = node.raws()?;
    let (bags, shape) = (node.slice(indices, 1, 0, -1)?, node.slice(node.vector(2)?, 0, 0, -1)?);
    let total = |terms: Value| {
        let shape = node.concat(&[shape, node.slice(node.shape_of(terms)?, 0, 1, i64::MAX)?], 0)?;
        let zeros = node.expand(node.scalar(DType::F32, 0)?, shape)?;
        node.apply(ScatterNd { reduction: Some(Reduction::Sum) }, &[zeros, bags, terms])
    };
    let weights = node.unsqueeze(weights, &Vec::from_iter(1..node.rank_of(4)? as i64))?;
    let sums = total(node.mul(node.gather(table, ids, 0)?, weights)?)?;
    let divisor = match combiner {
        0 => return Ok(sums),
        1 => total(weights)?,
        2 => node.unary(Unary::Sqrt, total(node.unary(Unary::Square, weights)?)?)?,
        other => return Err(unsupported!("option combiner: {other} is not supported")),
    };
    node.select(node.binary(Compare::Equal, divisor, 0)?, sums, node.div(sums, divisor)?)
}

/// Gives the row of each key, or zeros, and whether it was found.
fn look_up_keys(node: &Node) -> Result<Vec<Value>> {
    let ([wanted, keys, rows], state) = (node.raws()?, node.new_state());
    let [zero, one] = [0i64, 1].map(|number| node.constant(Tensor::scalar(number)));
    let count = node.squeeze(node.size_of_axis(keys, 0)?, &[0])?;
    let import = TableImport { state, replaces: node.constant_of(keys).is_none() };
    node.apply_many(import, &[keys, node.apply(Range, &[zero, count, one])?])?;
    let positions = node.apply(TableFind { state }, &[wanted, node.scalar(DType::I64, -1)?])?;
    let hits = node.binary(Compare::GreaterOrEqual, positions, 0)?;
    let row_hits = node.unsqueeze(hits, &Vec::from_iter(1..node.rank_of(2)? as i64))?;
    let nothing = node.constant(Tensor::zeros(node.dtype(rows), [])?);
    let found = node.select(row_hits, node.gather(rows, positions, 0)?, nothing)?;
    Ok(vec![found, node.as_output(hits, 1)?])
}
