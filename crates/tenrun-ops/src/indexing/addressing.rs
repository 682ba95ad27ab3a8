//! The two ways in which indices pick from a tensor. Gathering and scattering share them.

use crate::support::*;

/// Is told of each run of picked elements: `(in the tensor, among the picked, length)`.
pub(super) type Visit<'a> = dyn FnMut(usize, usize, usize) -> Result<()> + 'a;

/// What the tuples along the last axis of `indices` pick, after `batch_axes` shared axes.
pub(super) fn picked_slices(x: &Fact, indices: &Fact, batch_axes: usize) -> Result<Fact> {
    check_indices(indices)?;
    let depth = axis_size(indices, -1)?.known();
    let (Some(dims), Some([leading @ .., _]), Some(depth)) = (x.dims(), indices.dims(), depth)
    else {
        return Ok(Fact::unranked(x.dtype));
    };
    let rest = dims.get(batch_axes.saturating_add(depth)..).filter(|_| batch_axes <= leading.len());
    let rest = rest.filter(|_| (0..batch_axes).all(|axis| dims[axis].may_equal(leading[axis])));
    let rest =
        rest.ok_or_else(|| invalid!("{indices} cannot index {x} after {batch_axes} shared axes"))?;
    Ok(Fact::new(x.dtype, [leading, rest].concat()))
}

pub(super) fn visit_slices(
    shape: &[usize],
    indices: &Tensor,
    batch_axes: usize,
    visit: &mut Visit,
) -> Result<()> {
    let AxisSplit { outer: count, len: depth, .. } = AxisSplit::new(indices.shape(), -1)?;
    let indexed = batch_axes..batch_axes + depth;
    let AxisSplit { outer: batches, inner, .. } = AxisSplit::around(shape, indexed.clone());
    let indices = Indices::of(indices)?;
    for tuple in 0..count {
        let mut slice = tuple / (count / batches);
        for (at, &size) in (tuple * depth..).zip(&shape[indexed.clone()]) {
            slice = slice * size + indices.within(at, size)?;
        }
        visit(slice * inner, tuple * inner, inner)?;
    }
    Ok(())
}

/// What `indices` picks if each replaces its own position along `axis`.
pub(super) fn picked_elements(x: &Fact, indices: &Fact, axis: i64) -> Result<Fact> {
    check_indices(indices)?;
    if let (Some(dims), Some(index_dims)) = (x.dims(), indices.dims()) {
        let along = resolve_axis(axis, dims.len())?;
        let overhangs =
            |at: usize| dims[at].known().is_some_and(|size| index_dims[at].known() > Some(size));
        let fits = dims.len() == index_dims.len()
            && (0..dims.len()).all(|at| at == along || !overhangs(at));
        ensure!(fits, "{indices} cannot index {x} along axis {axis}");
    }
    Ok(indices.with_dtype(x.dtype))
}

pub(super) fn visit_elements(
    shape: &Shape,
    indices: &Tensor,
    axis: i64,
    visit: &mut Visit,
) -> Result<()> {
    let (axis, last) = (resolve_axis(axis, shape.len())?, shape.len() - 1);
    let (extent, values) = (indices.shape(), Indices::of(indices)?);
    let mut strides = shape.strides();
    let picked_stride = std::mem::take(&mut strides[axis]);
    for row in 0..indices.len() / extent[last] {
        let (mut start, mut rest) = (0, row);
        for outer in (0..last).rev() {
            start += rest % extent[outer] * strides[outer];
            rest /= extent[outer];
        }
        for column in 0..extent[last] {
            let at = row * extent[last] + column;
            visit(
                start + column * strides[last] + values.within(at, shape[axis])? * picked_stride,
                at,
                1,
            )?;
        }
    }
    Ok(())
}
