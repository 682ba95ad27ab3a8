use crate::support::*;

/// Takes `[x, starts, sizes]`, and gives `sizes[i]` elements from `starts[i]` on along each of the
/// first axes. A size of -1 takes the rest, and a part that reaches outside is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceBySize;

/// The length of a part of an axis, if it lies inside.
fn span(len: usize, start: i64, size: i64) -> Result<usize> {
    let rest = usize::try_from(start).ok().and_then(|start| len.checked_sub(start));
    let size = if size == -1 {
        rest
    } else {
        usize::try_from(size).ok().filter(|&size| Some(size) <= rest)
    };
    size.ok_or_else(|| invalid!("the slice from {start} on reaches outside an axis of size {len}"))
}

impl SliceBySize {
    /// Where the result's elements are in `x`.
    #[doc(hidden)]
    pub fn view(inputs: &[&Tensor]) -> Result<View> {
        let (x, mut from) = (inputs[0], View::whole(inputs[0].shape()));
        for (axis, (start, size)) in
            integers(inputs[1])?.into_iter().zip(integers(inputs[2])?).enumerate()
        {
            from = from.narrowed(axis, start as usize, span(x.shape()[axis], start, size)?, 1);
        }
        Ok(from)
    }
}

impl Operator for SliceBySize {
    has_role!(Selects);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, starts, sizes] = inputs.exactly()?;
        [starts, sizes].into_iter().try_for_each(check_indices)?;
        let count = starts.element_count().unify(sizes.element_count());
        let count =
            count.ok_or_else(|| invalid!("the starts {starts} do not match the sizes {sizes}"))?;
        ensure!(
            x.rank().is_none_or(|rank| count.known() <= Some(rank)),
            "cannot slice {count} axes of {x}"
        );
        let (Some(mut dims), Some(sizes)) = (x.dims.clone(), inputs.integers(2)?) else {
            return Ok(vec![Fact::ranked(x.dtype, x.rank())]);
        };
        // The starts often change with each turn of a loop, so they are read only if they matter.
        let starts = if sizes.iter().any(|&size| size <= 0) { inputs.integers(1)? } else { None };
        for (axis, (dim, size)) in dims.iter_mut().zip(sizes).enumerate() {
            *dim = match (dim.known(), &starts) {
                (Some(len), Some(starts)) => span(len, starts[axis], size)?.into(),
                _ if size == -1 => Dim::Unknown,
                _ => to_size(size)?.into(),
            };
        }
        Ok(vec![Fact::new(x.dtype, dims)])
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        Some(vec![Reach::Along(axis.position), Reach::Whole, Reach::Sizes])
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
    fn a_size_may_take_the_rest_but_no_more() {
        let part = run(SliceBySize, &[counting(&[2, 3]), ints([1, 1]), ints([1, -1])]);
        assert_eq!(part, tensor(&[1, 2], [4f32, 5.0]));
        for start in [-1, 2] {
            let message = refusal(SliceBySize, &[counting(&[3]), ints([start]), ints([2])]);
            assert_eq!(
                message,
                format!("the slice from {start} on reaches outside an axis of size 3")
            );
        }
    }
}
