use crate::support::*;

/// Takes `[x, indices]`, and replaces an axis of `x` by the slices that `indices` picks along it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gather {
    /// The axis to pick along.
    pub axis: i64,
    /// The number of leading axes that `x` and `indices` share.
    pub batch_axes: usize,
}

impl Operator for Gather {
    has_role!(Selects);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, indices] = inputs.exactly()?;
        check_indices(indices)?;
        let (Some(dims), Some(index_dims)) = (x.dims(), indices.dims()) else {
            return Ok(vec![Fact::unranked(x.dtype)]);
        };
        let (axis, shared) = (resolve_axis(self.axis, dims.len())?, self.batch_axes);
        let is_shared = shared <= axis.min(index_dims.len())
            && (0..shared).all(|batch| dims[batch].may_equal(index_dims[batch]));
        ensure!(is_shared, "{x} and {indices} do not share {shared} axes before axis {axis}");
        Ok(vec![replace_axis(x, self.axis, &index_dims[shared..])?])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let picked = resolve_axis(self.axis, inputs[0].rank()?).ok()?;
        let added = inputs[1].rank()? - self.batch_axes;
        Some(match axis.position {
            at if at < self.batch_axes => vec![Reach::Along(at); 2],
            at if at < picked => vec![Reach::Along(at)],
            at if at < picked + added => {
                vec![Reach::Whole, Reach::Along(at - picked + self.batch_axes)]
            }
            at => vec![Reach::Along(at + 1 - added)],
        })
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let (x, indices) = (inputs[0], Indices::of(inputs[1])?);
        let AxisSplit { outer, len, inner } = AxisSplit::new(x.shape(), self.axis)?;
        let batches: usize = x.shape()[..self.batch_axes].iter().product();
        let picks = inputs[1].len() / batches;
        copy_runs(x, &mut outputs[0], |copy| {
            for block in 0..outer {
                let first_pick = block / (outer / batches) * picks;
                for pick in 0..picks {
                    let index = indices.within(first_pick + pick, len)?;
                    copy((block * len + index) * inner, (block * picks + pick) * inner, inner)?;
                }
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn batch_axes_pair_rows_with_their_own_indices() {
        let inputs = [tensor(&[2, 3], [1, 2, 3, 4, 5, 6]), tensor(&[2, 1], [-1, 0])];
        assert_eq!(
            run(Gather { axis: 1, batch_axes: 0 }, &inputs),
            tensor(&[2, 2, 1], [3, 1, 6, 4])
        );
        assert_eq!(run(Gather { axis: 1, batch_axes: 1 }, &inputs), tensor(&[2, 1], [3, 4]));
    }

    #[test]
    fn an_index_out_of_range_is_named() {
        let message = refusal(Gather { axis: 0, batch_axes: 0 }, &[counting(&[2]), ints([-3])]);
        assert_eq!(message, "index -3 is out of range for an axis of size 2");
    }
}
