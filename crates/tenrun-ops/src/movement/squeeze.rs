use crate::support::*;

/// Takes `[x, axes?]`, and removes those axes, or else all of size 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Squeeze;

impl Operator for Squeeze {
    has_role!(Rearranges);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.leading(2)?;
        let Some(dims) = x.dims() else { return Ok(vec![Fact::unranked(x.dtype)]) };
        let removed = match (inputs.get(1), inputs.integers(1)?) {
            (_, Some(axes)) => axis_flags(&axes, dims.len())?,
            (None, _) if x.shape().is_some() => dims.iter().map(|dim| dim.may_equal(1)).collect(),
            _ => return Ok(vec![Fact::unranked(x.dtype)]),
        };
        if let Some(axis) = (0..dims.len()).find(|&axis| removed[axis] && !dims[axis].may_equal(1))
        {
            return Err(invalid!("cannot squeeze axis {axis} of {x}"));
        }
        let kept = dims.iter().zip(removed).filter(|(_, removed)| !removed).map(|(dim, _)| dim);
        Ok(vec![Fact::new(x.dtype, kept)])
    }

    evaluated_as_view!();
}

/// Takes `[x, axes]`, and inserts an axis of size 1 at each of those positions in the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unsqueeze;

impl Operator for Unsqueeze {
    has_role!(Rearranges);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, axes] = inputs.exactly()?;
        let rank = x.rank().zip(axis_count(axes)?).map(|(rank, added)| rank + added);
        let (Some(dims), Some(axes)) = (x.dims(), inputs.integers(1)?) else {
            return Ok(vec![Fact::ranked(x.dtype, rank)]);
        };
        let inserted = axis_flags(&axes, dims.len() + axes.len())?;
        let mut own = dims.iter().copied();
        let dims = inserted.iter().map(|&new| if new { Some(Dim::Known(1)) } else { own.next() });
        let dims: Option<Vec<_>> = dims.collect();
        Ok(vec![Fact::new(x.dtype, dims.ok_or_else(|| invalid!("axes {axes:?} repeat"))?)])
    }

    evaluated_as_view!();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn only_axes_of_size_one_are_squeezed() {
        let x = counting(&[1, 2, 1]);
        assert_eq!(run(Squeeze, std::slice::from_ref(&x)), counting(&[2]));
        assert_eq!(run(Squeeze, &[x.clone(), ints([-1])]), counting(&[1, 2]));
        assert_eq!(refusal(Squeeze, &[x, ints([1])]), "cannot squeeze axis 1 of float32[1, 2, 1]");
    }

    #[test]
    fn new_axes_count_in_the_result() {
        assert_eq!(run(Unsqueeze, &[counting(&[2]), ints([-1, 0])]), counting(&[1, 2, 1]));
        assert_eq!(refusal(Unsqueeze, &[counting(&[2]), ints([0, -3])]), "axes [0, -3] repeat");
    }
}
