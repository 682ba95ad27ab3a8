use crate::support::*;

/// Takes `[x, starts, ends, axes, steps]`, and slices those axes as NumPy does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice;

/// The first index and the number of indices in `start:end:step` on an axis of `size`.
fn span(size: usize, start: i64, end: i64, step: i64) -> (usize, usize) {
    let (size, backwards) = (size as i128, i128::from(step < 0));
    let bound = |index: i64| {
        let position = i128::from(index) + if index < 0 { size } else { 0 };
        position.clamp(-backwards, size - backwards)
    };
    let distance = ((bound(end) - bound(start)) * i128::from(step.signum())).max(0) as u64;
    (bound(start).max(0) as usize, distance.div_ceil(step.unsigned_abs()) as usize)
}

impl Slice {
    /// Where the result's elements are in `x`.
    #[doc(hidden)]
    pub fn view(inputs: &[&Tensor]) -> Result<View> {
        let (x, starts, ends) = (inputs[0], integers(inputs[1])?, integers(inputs[2])?);
        let mut from = View::whole(x.shape());
        for (i, (axis, step)) in
            integers(inputs[3])?.into_iter().zip(integers(inputs[4])?).enumerate()
        {
            let axis = resolve_axis(axis, x.rank())?;
            let (start, len) = span(x.shape()[axis], starts[i], ends[i], step);
            from = from.narrowed(axis, start, len, step as isize);
        }
        Ok(from)
    }
}

impl Operator for Slice {
    has_role!(Selects);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, ..] = inputs.exactly::<5>()?;
        let [starts, ends, axes, steps] = [1, 2, 3, 4].map(|input| inputs.integers(input));
        let (starts, ends, steps) = (starts?, ends?, steps?);
        let (Some(mut dims), Some(axes)) = (x.dims.clone(), axes?) else {
            return Ok(vec![Fact::ranked(x.dtype, x.rank())]);
        };
        let agree = inputs[1..].iter().all(|list| list.element_count().may_equal(axes.len()));
        ensure!(agree, "needs a start, an end and a step for each of the axes {axes:?}");
        let distinct = axis_flags(&axes, dims.len())?.into_iter().filter(|&flag| flag).count();
        ensure!(distinct == axes.len(), "axes {axes:?} repeat");
        ensure!(!steps.iter().flatten().any(|&step| step == 0), "a step cannot be 0");
        for (i, &axis) in axes.iter().enumerate() {
            let axis = resolve_axis(axis, dims.len())?;
            dims[axis] = match (&starts, &ends, &steps) {
                (Some(starts), Some(ends), Some(steps)) => {
                    dims[axis].map(|size| span(size, starts[i], ends[i], steps[i]).1)
                }
                _ => Dim::Unknown,
            };
        }
        Ok(vec![Fact::new(x.dtype, dims)])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let (axes, steps) = (inputs.integers(3).ok()??, inputs.integers(4).ok()??);
        // A forward slice that is as long as its axis is all of it.
        let is_reversed = axes.iter().zip(steps).any(|(&own, step)| axis.is(own) && step < 0);
        (!is_reversed).then(|| vec![Reach::Along(axis.position), Reach::Whole, Reach::Sizes])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (x, from) = (inputs[0], Self::view(inputs)?);
        copy_view(&context.cpu(), x, &from, &mut outputs[0], &View::whole(&from.shape))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn bounds_follow_numpy() {
        let cases: [([i64; 3], &[i64]); 6] = [
            ([1, -1, 1], &[1, 2, 3]),
            ([0, i64::MAX, 2], &[0, 2, 4]),
            ([-1, i64::MIN, -2], &[4, 2, 0]),
            ([9, 2, -1], &[4, 3]),
            ([3, 1, 1], &[]),
            ([4, i64::MIN, i64::MIN], &[4]),
        ];
        for ([start, end, step], expected) in cases {
            let inputs =
                [ints([0, 1, 2, 3, 4]), ints([start]), ints([end]), ints([0]), ints([step])];
            assert_eq!(run(Slice, &inputs), expected.into(), "{start}:{end}:{step}");
        }
    }
}
