//! The two ways in which indices pick from a tensor. Gathering and scattering share them.

use crate::support::*;

/// How many picks are worked out before they are visited.
const BATCH: usize = 256;

/// Some runs of picked elements, which follow each other among the picked.
pub(super) struct Picked<'a> {
    /// Where each starts in the tensor.
    pub starts: &'a [usize],
    /// Where the first starts among the picked.
    pub first: usize,
    /// The elements in each.
    pub len: usize,
}

impl Picked<'_> {
    /// Each run's start in the tensor, and among the picked.
    pub fn runs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.starts.iter().enumerate().map(|(run, &start)| (start, self.first + run * self.len))
    }
}

pub(super) type Visit<'a> = dyn FnMut(Picked) -> Result<()> + 'a;

/// Copies the runs that `plan` visits from the tensor to the picked, or else the other way.
pub(super) fn copy_picked(
    is_gathering: bool,
    source: &Tensor,
    target: &mut Tensor,
    plan: &dyn Fn(&mut Visit) -> Result<()>,
) -> Result<()> {
    let ends = |(own, picked)| if is_gathering { (own, picked) } else { (picked, own) };
    match_width!(source.dtype(), T => {
        let source = bits::<T>(source)?;
        write_bits(target, |target: &mut [T]| plan(&mut |picked| {
            if picked.len == 1 {
                copy_elements(is_gathering, picked, source, target);
                return Ok(());
            }
            let mut runs = picked.runs().map(ends);
            Ok(runs.try_for_each(|(from, to)| in_pieces(&mut target[to..to + picked.len], |first, piece| {
                piece.copy_from_slice(&source[from + first..][..piece.len()]);
            }))?)
        }))?
    }, _ => copy_runs(source, target, |copy| {
        plan(&mut |picked| picked.runs().map(ends).try_for_each(|(from, to)| copy(from, to, picked.len)))
    }))
}

fn copy_elements<T: Copy>(is_gathering: bool, picked: Picked, source: &[T], target: &mut [T]) {
    let Picked { starts, first, .. } = picked;
    match is_gathering {
        true => target[first..].iter_mut().zip(starts).for_each(|(to, &at)| *to = source[at]),
        false => source[first..].iter().zip(starts).for_each(|(&from, &at)| target[at] = from),
    }
}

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
    let (sizes, mut starts) = (&shape[indexed], [0; BATCH]);
    for first in (0..count).step_by(BATCH) {
        let starts = &mut starts[..BATCH.min(count - first)];
        pace(starts.len() * (1 + depth))?;
        for (tuple, start) in (first..).zip(&mut *starts) {
            let mut slice = if batches == 1 { 0 } else { tuple / (count / batches) };
            for (at, &size) in (tuple * depth..).zip(sizes) {
                slice = slice * size + indices.within(at, size)?;
            }
            *start = slice * inner;
        }
        visit(Picked { starts, first: first * inner, len: inner })?;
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

/// Where in a tensor the indices of [`picked_elements`] point. They come in rows, along their last axis.
pub(super) struct ElementPlaces<'a> {
    extent: &'a Shape,
    /// The tensor's, with none for the axis that is picked along.
    strides: Shape,
    picked_stride: usize,
    picked_size: usize,
}

impl<'a> ElementPlaces<'a> {
    /// Fails if an index is out of range.
    pub fn new(shape: &Shape, indices: &'a Tensor, axis: i64) -> Result<Self> {
        let (axis, mut strides) = (resolve_axis(axis, shape.len())?, shape.strides());
        Indices::of(indices)?.check_within(shape[axis])?;
        let picked_stride = std::mem::take(&mut strides[axis]);
        Ok(Self { extent: indices.shape(), strides, picked_stride, picked_size: shape[axis] })
    }

    /// Calls `set` with each of `slots` and the place that its index points at. The first slot is for
    /// the index at `first`.
    #[inline]
    pub fn locate<Y>(
        &self,
        indices: &[impl Index],
        first: usize,
        slots: &mut [Y],
        set: impl Fn(&mut Y, usize),
    ) {
        let Self { extent, ref strides, picked_stride, picked_size } = *self;
        let last = extent.len() - 1;
        let (width, step) = (extent[last], strides[last]);
        for (row, columns, slots) in stretches(first, slots, width) {
            let (mut start, mut rest) = (columns.start * step, row);
            for outer in (0..last).rev() {
                start += rest % extent[outer] * strides[outer];
                rest /= extent[outer];
            }
            let pairs = slots.iter_mut().zip(&indices[row * width..][columns]);
            if step == 0 {
                pairs.for_each(|(slot, index)| set(slot, start + index.among(picked_size)));
                continue;
            }
            for (own, (slot, index)) in (start..).zip(pairs) {
                set(slot, own + index.among(picked_size) * picked_stride);
            }
        }
    }
}

pub(super) fn visit_elements(
    shape: &Shape,
    indices: &Tensor,
    axis: i64,
    visit: &mut Visit,
) -> Result<()> {
    let (places, values) = (ElementPlaces::new(shape, indices, axis)?, Indices::of(indices)?);
    let (mut starts, set) = ([0; BATCH], |start: &mut usize, place| *start = place);
    (0..indices.len()).step_by(BATCH).try_for_each(|first| {
        let starts = &mut starts[..BATCH.min(indices.len() - first)];
        pace(starts.len())?;
        match values {
            Indices::Narrow(values) => places.locate(values, first, starts, set),
            Indices::Wide(values) => places.locate(values, first, starts, set),
        }
        visit(Picked { starts, first, len: 1 })
    })
}
