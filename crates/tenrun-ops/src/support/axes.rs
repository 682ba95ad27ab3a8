use smallvec::{SmallVec, smallvec};
use tenrun_tensor::{LimitExceeded, Limits};

use super::*;

/// The position of an axis that may count from the end.
pub fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    let position = if axis < 0 { axis + rank as i64 } else { axis };
    let position = usize::try_from(position).ok().filter(|&position| position < rank);
    position.ok_or_else(|| invalid!("axis {axis} is out of range for rank {rank}"))
}

/// For each of `rank` axes, whether `axes` names it.
pub fn axis_flags(axes: &[i64], rank: usize) -> Result<SmallVec<[bool; 16]>> {
    let mut flags = smallvec![false; rank];
    for &axis in axes {
        flags[resolve_axis(axis, rank)?] = true;
    }
    Ok(flags)
}

/// `fact` with other axes in the place of one.
pub fn replace_axis(fact: &Fact, axis: i64, replacement: &[Dim]) -> Result<Fact> {
    let Some(dims) = fact.dims() else { return Ok(Fact::unranked(fact.dtype)) };
    let axis = resolve_axis(axis, dims.len())?;
    Ok(Fact::new(fact.dtype, [&dims[..axis], replacement, &dims[axis + 1..]].concat()))
}

/// A shape seen as `[outer, len, inner]` around one axis.
#[derive(Clone, Copy, Debug)]
pub struct AxisSplit {
    /// The product of the sizes before the axis.
    pub outer: usize,
    /// The size of the axis.
    pub len: usize,
    /// The product of the sizes after it.
    pub inner: usize,
}

impl AxisSplit {
    /// A negative `axis` counts from the end.
    pub fn new(shape: &[usize], axis: i64) -> Result<Self> {
        let axis = resolve_axis(axis, shape.len())?;
        Ok(Self::around(shape, axis..axis + 1))
    }

    /// Around several neighbouring axes.
    pub fn around(shape: &[usize], axes: std::ops::Range<usize>) -> Self {
        let count = |sizes: &[usize]| sizes.iter().product();
        let (outer, inner) = (count(&shape[..axes.start]), count(&shape[axes.end..]));
        Self { outer, len: count(&shape[axes]), inner }
    }

    /// The element positions of each line along the axis, in row-major order of the other axes.
    pub fn lines(
        self,
    ) -> impl Iterator<Item = impl DoubleEndedIterator<Item = usize> + ExactSizeIterator + Clone>
    {
        let Self { outer, len, inner } = self;
        (0..outer * inner).map(move |line| {
            let start = line / inner * len * inner + line % inner;
            (0..len).map(move |step| start + step * inner)
        })
    }
}

/// A tensor with as many axes as the vector `sizes` has elements.
pub fn ranked_by_length(dtype: DType, sizes: &Fact) -> Result<Fact> {
    Ok(Fact::ranked(dtype, axis_count(sizes)?))
}

/// The length of a vector with an entry for each of some axes, checked against the rank limit.
pub fn axis_count(vector: &Fact) -> Result<Option<usize>> {
    let count = vector.element_count().known();
    LimitExceeded::check("rank", Limits::current().rank, count.unwrap_or(0))?;
    Ok(count)
}

/// The size of one axis.
pub fn axis_size(fact: &Fact, axis: i64) -> Result<Dim> {
    fact.dims().map_or(Ok(Dim::Unknown), |dims| Ok(dims[resolve_axis(axis, dims.len())?]))
}
