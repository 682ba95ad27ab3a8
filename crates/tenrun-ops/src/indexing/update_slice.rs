use crate::support::*;

/// Takes `[x, update, starts]`, and overwrites a box of `x`. Each start is clamped so that it fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UpdateSlice;

impl Operator for UpdateSlice {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, update, starts] = inputs.exactly()?;
        check_same_type([x, update])?;
        check_indices(starts)?;
        if let (Some(outer), Some(inner)) = (x.dims(), update.dims()) {
            let fits = |(a, b): (&Dim, &Dim)| a.known().zip(b.known()).is_none_or(|(a, b)| b <= a);
            let is_inside = outer.len() == inner.len() && outer.iter().zip(inner).all(fits);
            ensure!(is_inside, "the update {update} does not fit in {x}");
            let has_all = starts.element_count().may_equal(outer.len());
            ensure!(has_all, "the starts {starts} do not match the axes of {x}");
        }
        Ok(vec![x.clone()])
    }

    fn evaluate_in_place(&self, x: &mut Tensor, inputs: &[&Tensor], _: &mut Context) -> Result<()> {
        let (update, starts) = (inputs[0], integers(inputs[1])?);
        let (outer, inner, strides) = (x.shape().clone(), update.shape(), x.shape().strides());
        let start =
            |axis: usize| starts[axis].clamp(0, (outer[axis] - inner[axis]) as i64) as usize;
        // The axes after the last one that is cut are copied in one run.
        let cut = (0..outer.len()).rfind(|&axis| inner[axis] < outer[axis]).unwrap_or(0);
        let corner: usize = (0..outer.len()).map(|axis| start(axis) * strides[axis]).sum();
        let len: usize = inner[cut..].iter().product();
        copy_runs(update, x, |copy| {
            for run in 0..update.len() / len.max(1) {
                let step = |(rest, at), axis: usize| {
                    (rest / inner[axis], at + rest % inner[axis] * strides[axis])
                };
                let (_, at) = (0..cut).rev().fold((run, corner), step);
                copy(run * len, at, len)?;
            }
            Ok(())
        })
    }

    evaluated_in_place!();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn starts_are_clamped_and_a_larger_update_is_refused() {
        let update = tensor(&[2, 1], [8f32, 9.0]);
        let updated = run(UpdateSlice, &[counting(&[3, 2]), update.clone(), ints([7, -1])]);
        assert_eq!(updated, tensor(&[3, 2], [0f32, 1.0, 8.0, 3.0, 9.0, 5.0]));
        let message = refusal(UpdateSlice, &[counting(&[1, 2]), update, ints([0, 0])]);
        assert_eq!(message, "the update float32[2, 1] does not fit in float32[1, 2]");
    }
}
