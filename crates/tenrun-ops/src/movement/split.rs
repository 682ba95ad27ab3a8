use crate::support::*;

/// Takes `[x, sizes?]`, and cuts `x` along an axis. One of the sizes may be -1, for the rest.
///
/// Without sizes the parts are equal, and the last is shorter if the axis does not divide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Split {
    /// The axis to cut.
    pub axis: i64,
    /// The number of outputs.
    pub parts: usize,
}

impl Split {
    fn sizes(&self, inputs: &Facts, total: Dim) -> Result<Vec<Dim>> {
        let mut sizes = tenrun_tensor::try_vec(Some(Dim::Unknown), self.parts)?;
        match inputs.integers(1)? {
            Some(given) => {
                ensure!(given.len() == self.parts, "{given:?} are not {} sizes", self.parts);
                for (slot, &size) in sizes.iter_mut().zip(&given) {
                    *slot = if size == -1 { None } else { Some(to_size(size)?.into()) };
                }
            }
            None if inputs.len() == 1 => {
                sizes.fill(Some(total.map(|total| total.div_ceil(self.parts))));
                sizes[self.parts - 1] = None;
            }
            None => {}
        }
        let given: Dim = sizes.iter().flatten().sum();
        let rest =
            total.known().zip(given.known()).map(|(total, given)| total.saturating_sub(given));
        Ok(sizes.into_iter().map(|size| size.unwrap_or(rest.into())).collect())
    }
}

impl Operator for Split {
    has_role!(Selects);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.leading(2)?;
        ensure!(self.parts > 0, "cannot split into no parts");
        let total = axis_size(x, self.axis)?;
        let sizes = self.sizes(inputs, total)?;
        ensure!(
            total.may_equal(sizes.iter().sum::<Dim>()),
            "cannot split an axis of {total} into {sizes:?}"
        );
        sizes.into_iter().map(|size| replace_axis(x, self.axis, &[size])).collect()
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        axis.kept_if(!axis.is(self.axis))
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let axis = resolve_axis(self.axis, inputs[0].rank())?;
        let mut start = 0;
        for part in outputs {
            let len = part.shape()[axis];
            copy_along(&context.cpu(), axis, inputs[0], part, [start, 0], len)?;
            start += len;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn the_last_or_free_part_takes_the_rest() {
        let (split, x) = (Split { axis: 0, parts: 2 }, || ints([1, 2, 3]));
        assert_eq!(run_all(split, &[x()]).unwrap(), [ints([1, 2]), ints([3])]);
        assert_eq!(run_all(split, &[x(), ints([-1, 2])]).unwrap(), [ints([1]), ints([2, 3])]);
        assert_eq!(refusal(split, &[x(), ints([2, 2])]), "cannot split an axis of 3 into [2, 2]");
    }
}
