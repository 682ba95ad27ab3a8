//! Einstein summation where an ellipsis stands for axes whose number is not known until run time.

use super::prelude::*;

/// Merges the axes under each operand's ellipsis into one, has `sum` work on those operands, and
/// gives the result those axes back.
pub(super) fn flattened(
    b: &Builder,
    operands: &[(&str, Value)],
    result: Option<&str>,
    sum: &dyn Fn(&[Value]) -> Result<Value>,
) -> Result<Value> {
    let sizes = |x, start, end| b.apply(ShapeOf { start, end }, &[x]);
    // The sizes before the ellipsis, under it, and after it.
    let parts = |text: &str, x: Value| {
        let Some((before, after)) = text.split_once("...") else { return Ok(None) };
        let (start, end) = (before.len() as i64, -(after.len() as i64));
        let end = if end == 0 { i64::MAX } else { end };
        let parts = [sizes(x, 0, start)?, sizes(x, start, end)?, sizes(x, end, i64::MAX)?];
        Ok::<_, tenrun_graph::Error>(Some((before.len(), after.len(), parts)))
    };
    let all = operands.iter().map(|&(text, x)| parts(text, x)).collect::<Result<Vec<_>>>()?;
    let mut shared = b.ints(&[]);
    for (_, _, [_, own, _]) in all.iter().flatten() {
        shared = broadcast_shapes(b, shared, *own)?;
    }
    let count = b.reduce(Reduction::Product, shared, &[0], true)?;

    let mut flat = Vec::new();
    for (&(_, x), parts) in operands.iter().zip(all) {
        let Some((leading, trailing, [before, own, after])) = parts else {
            flat.push(x);
            continue;
        };
        let missing = b.sub(b.shape_of(shared)?, b.shape_of(own)?)?;
        let ones = b.expand(b.scalar(DType::I64, 1)?, missing)?;
        let aligned = b.reshape_to(x, b.concat(&[before, ones, own, after], 0)?)?;
        let whole = b.expand(aligned, b.concat(&[before, shared, after], 0)?)?;
        // A shape of known length gives the operand a known rank.
        let shape =
            b.reshape(b.concat(&[before, count, after], 0)?, &[(leading + 1 + trailing) as i64])?;
        flat.push(b.reshape_to(whole, shape)?);
    }
    let y = sum(&flat)?;
    // Without a stated result, the ellipsis comes first.
    let Some(axis) = result.map_or(Some(0), |text| text.find("...")) else { return Ok(y) };
    let (before, after) = (sizes(y, 0, axis as i64)?, sizes(y, axis as i64 + 1, i64::MAX)?);
    b.reshape_to(y, b.concat(&[before, shared, after], 0)?)
}
