use crate::support::*;

/// Joins any number of tensors along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Concat {
    /// The axis that grows.
    pub axis: i64,
}

impl Operator for Concat {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let dtype = check_same_type(inputs.iter())?;
        let Some(first) = inputs.iter().find(|part| part.dims.is_some()) else {
            return Ok(vec![Fact::unranked(dtype)]);
        };
        let mut joined = first.dims.clone().unwrap_or_default();
        let axis = resolve_axis(self.axis, joined.len())?;
        joined[axis] = Dim::Known(0);
        for part in inputs.iter() {
            let mismatch = || invalid!("cannot join {first} and {part} along axis {axis}");
            ensure!(part.rank().is_none_or(|rank| rank == joined.len()), "{}", mismatch());
            for (position, total) in joined.iter_mut().enumerate() {
                let dim = part.dims().map_or(Dim::Unknown, |dims| dims[position]);
                *total = if position == axis {
                    *total + dim
                } else {
                    total.unify(dim).ok_or_else(mismatch)?
                };
            }
        }
        Ok(vec![Fact::new(dtype, joined)])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        (!axis.is(self.axis)).then(|| vec![Reach::Along(axis.position); inputs.len()])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let output = &mut outputs[0];
        let axis = resolve_axis(self.axis, output.rank())?;
        let mut start = 0;
        for part in inputs {
            copy_along(&context.cpu, axis, part, output, [0, start], part.shape()[axis])?;
            start += part.shape()[axis];
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn parts_interleave_along_an_inner_axis() {
        let parts =
            [tensor(&[2, 1], [1, 4]), tensor::<i32, 0>(&[2, 0], []), tensor(&[2, 2], [2, 3, 5, 6])];
        assert_eq!(run(Concat { axis: -1 }, &parts), tensor(&[2, 3], [1, 2, 3, 4, 5, 6]));
        assert_eq!(
            refusal(Concat { axis: 0 }, &parts),
            "cannot join int32[2, 1] and int32[2, 0] along axis 0"
        );
    }
}
