use crate::support::*;

/// Joins any number of tensors along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Concat {
    /// The axis that grows.
    pub axis: i64,
}

impl Operator for Concat {
    has_role!(Joins);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let dtype = check_same_type(inputs.iter())?;
        let Some(first) = inputs.iter().find(|part| part.dims.is_some()) else {
            return Ok(vec![Fact::unranked(dtype)]);
        };
        let mut joined = first.dims.clone().unwrap_or_default();
        let axis = resolve_axis(self.axis, joined.len())?;
        let dim =
            |part: &Fact, position: usize| part.dims().map_or(Dim::Unknown, |dims| dims[position]);
        let mismatch = |part: &Fact| invalid!("cannot join {first} and {part} along axis {axis}");
        if let Some(part) =
            inputs.iter().find(|part| part.rank().is_some_and(|it| it != joined.len()))
        {
            return Err(mismatch(part));
        }
        // A part with nothing along the axis may have any other sizes, as an empty cache often does.
        let all_are_empty = inputs.iter().all(|part| dim(part, axis) == Dim::Known(0));
        let binds = |part: &&Fact| all_are_empty || !dim(part, axis).may_equal(0);
        for (position, total) in joined.iter_mut().enumerate() {
            let mut possible = inputs.iter().filter(|part| dim(part, axis) != Dim::Known(0));
            let shared = possible.next().map_or(Dim::Unknown, |part| dim(part, position));
            *total = match position == axis {
                true => inputs.iter().map(|part| dim(part, axis)).sum(),
                false if possible.all(|part| dim(part, position) == shared) => shared,
                false => Dim::Unknown,
            };
            for part in inputs.iter().filter(binds).filter(|_| position != axis) {
                *total = total.unify(dim(part, position)).ok_or_else(|| mismatch(part))?;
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
        for part in inputs.iter().filter(|part| !part.is_empty()) {
            copy_along(&context.cpu(), axis, part, output, [0, start], part.shape()[axis])?;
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
    fn a_part_with_nothing_along_the_axis_may_have_other_sizes() {
        assert_eq!(
            run(Concat { axis: 1 }, &[counting(&[1, 0]), counting(&[3, 2])]),
            counting(&[3, 2])
        );
    }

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
