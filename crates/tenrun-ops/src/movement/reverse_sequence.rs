use crate::support::*;

/// Takes `[x, lengths]`, and reverses that many leading steps of each sequence of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReverseSequence {
    /// The axis that has one of the lengths for each index.
    pub batch_axis: i64,
    /// The axis that is reversed.
    pub time_axis: i64,
}

impl Operator for ReverseSequence {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, lengths] = inputs.exactly()?;
        check_indices(lengths)?;
        if let Some(rank) = x.rank() {
            let differ =
                resolve_axis(self.batch_axis, rank)? != resolve_axis(self.time_axis, rank)?;
            ensure!(differ, "axis {} cannot be both the batch and the time", self.time_axis);
        }
        let fits = axis_size(x, self.batch_axis)?.may_equal(lengths.element_count());
        ensure!(fits, "{lengths} is not one length for each sequence of {x}");
        Ok(vec![x.clone()])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let lengths = if axis.is(self.batch_axis) { Reach::Along(0) } else { Reach::Whole };
        let is_apart = !axis.is(self.time_axis) && inputs[1].rank() == Some(1);
        is_apart.then(|| vec![Reach::Along(axis.position), lengths])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let (x, lengths) = (inputs[0], Indices::of(inputs[1])?);
        let (batch, time) = (
            AxisSplit::new(x.shape(), self.batch_axis)?,
            AxisSplit::new(x.shape(), self.time_axis)?,
        );
        let run = batch.inner.min(time.inner);
        copy_runs(x, &mut outputs[0], |copy| {
            for to in (0..x.len()).step_by(run) {
                let (step, length) = (
                    to / time.inner % time.len,
                    to_size(lengths.get(to / batch.inner % batch.len))?,
                );
                ensure!(
                    length <= time.len,
                    "a sequence of {} steps cannot have length {length}",
                    time.len
                );
                let source = if step < length { length - 1 - step } else { step };
                copy(to - step * time.inner + source * time.inner, to, run);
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
    fn steps_past_the_length_stay() {
        let (rows, x) =
            (ReverseSequence { batch_axis: 0, time_axis: 1 }, tensor(&[2, 3], [1, 2, 3, 4, 5, 6]));
        assert_eq!(run(rows, &[x.clone(), ints([2, 3])]), tensor(&[2, 3], [2, 1, 3, 6, 5, 4]));
        let columns = ReverseSequence { batch_axis: 1, time_axis: 0 };
        assert_eq!(
            run(columns, &[x.clone(), ints([2, 0, 1])]),
            tensor(&[2, 3], [4, 2, 3, 1, 5, 6])
        );
        assert!(refusal(rows, &[x, ints([4, 0])]).contains("cannot have length 4"));
    }
}
