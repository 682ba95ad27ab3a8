use smallvec::SmallVec;

use super::*;

/// The shape of two operands together, by NumPy's rules.
pub fn broadcast_dims(left: &[Dim], right: &[Dim]) -> Result<Vec<Dim>> {
    const ONE: Dim = Dim::Known(1);
    let from_end = |dims: &[Dim], back: usize| dims.iter().rev().nth(back).copied().unwrap_or(ONE);
    let combine = |back| match (from_end(left, back), from_end(right, back)) {
        (ONE, dim) | (dim, ONE) => Some(dim),
        (a, b) => a.unify(b),
    };
    let dims: Option<_> = (0..left.len().max(right.len())).rev().map(combine).collect();
    dims.ok_or_else(|| invalid!("shapes {left:?} and {right:?} do not broadcast"))
}

/// A tensor of `dtype` in the shape of all `operands` together.
pub fn broadcast_facts<'a>(
    dtype: DType,
    operands: impl IntoIterator<Item = &'a Fact>,
) -> Result<Fact> {
    let mut dims = Vec::new();
    for operand in operands {
        let Some(next) = operand.dims() else { return Ok(Fact::unranked(dtype)) };
        dims = broadcast_dims(&dims, next)?;
    }
    Ok(Fact::new(dtype, dims))
}

/// Cuts a broadcast result into runs in which each of `N` operands is contiguous or constant.
pub struct Runs<const N: usize> {
    /// The elements in a run.
    pub len: usize,
    /// For each operand, 1 if it advances within a run, or else 0.
    pub steps: [usize; N],
    /// The size of each outer axis and the operands' strides along it, innermost first.
    outer: SmallVec<[(usize, [usize; N]); 4]>,
}

impl<const N: usize> Runs<N> {
    pub fn new(result: &[usize], operands: [&[usize]; N]) -> Self {
        let mut axes = SmallVec::<[(usize, [usize; N]); 4]>::new();
        let mut counts = [1; N];
        for (back, &size) in result.iter().rev().enumerate().filter(|&(_, &size)| size != 1) {
            let advances = operands.map(|shape| shape.iter().rev().nth(back) == Some(&size));
            let strides = std::array::from_fn(|i| if advances[i] { counts[i] } else { 0 });
            counts = std::array::from_fn(|i| counts[i] * if advances[i] { size } else { 1 });
            match axes.last_mut() {
                Some((merged, inner)) if inner.map(|step| step * *merged) == strides => {
                    *merged *= size
                }
                _ => axes.push((size, strides)),
            }
        }
        let (len, steps) = if axes.is_empty() { (1, [0; N]) } else { axes.remove(0) };
        Self { len, steps, outer: axes }
    }

    /// Where each operand's elements for a run begin.
    #[inline]
    pub fn starts(&self, mut run: usize) -> [usize; N] {
        let mut starts = [0; N];
        for (size, strides) in &self.outer {
            // Dividing takes longer than a short run does.
            let index;
            (index, run) = if run < *size { (run, 0) } else { (run % size, run / size) };
            starts = std::array::from_fn(|i| starts[i] + index * strides[i]);
        }
        starts
    }

    /// The operands' positions for one element of the result.
    pub fn positions(&self, element: usize) -> [usize; N] {
        let starts = self.starts(element / self.len);
        std::array::from_fn(|i| starts[i] + element % self.len * self.steps[i])
    }
}

/// Fills a non-empty `output` with `combine` of two broadcast operands, one element at a time.
pub fn zip_broadcast<T: Element, O: Element>(
    left: &Tensor,
    right: &Tensor,
    output: &mut Tensor,
    combine: impl Fn(&T, &T) -> O,
) -> Result<()> {
    let runs = Runs::new(output.shape(), [left.shape(), right.shape()]);
    let (left, right) = (left.as_slice::<T>()?, right.as_slice::<T>()?);
    Ok(in_pieces(output.as_mut_slice()?, |first, results| {
        for (element, result) in (first..).zip(results) {
            let [a, b] = runs.positions(element);
            *result = combine(&left[a], &right[b]);
        }
    })?)
}
