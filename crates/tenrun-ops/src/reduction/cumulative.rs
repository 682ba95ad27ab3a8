use crate::Reduction;
use crate::support::*;

/// Takes `[x, axis]`, and gives the running totals along that axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CumulativeReduce {
    /// `Sum` or `Product`.
    pub reduction: Reduction,
    /// Whether each total leaves its own element out.
    pub exclusive: bool,
    /// Whether the totals start at the end.
    pub reverse: bool,
}

impl CumulativeReduce {
    fn accumulate<T: Number>(&self, split: AxisSplit, x: &[T], output: &mut [T]) -> Result<()> {
        match self.reduction {
            Reduction::Sum => self.accumulate_by(split, x, output, T::default(), T::plus),
            _ => self.accumulate_by(split, x, output, T::from_i128(1), T::times),
        }
    }

    fn accumulate_by<T: Copy>(
        &self,
        AxisSplit { len, inner, .. }: AxisSplit,
        x: &[T],
        output: &mut [T],
        neutral: T,
        combine: impl Fn(T, T) -> T,
    ) -> Result<()> {
        /// The elements between two reports of the pace.
        const STINT: usize = 1024;
        let Self { exclusive, reverse, .. } = *self;
        let row = |step: usize| inner * if reverse { len - 1 - step } else { step };
        for (x, totals) in x.chunks_exact(len * inner).zip(output.chunks_exact_mut(len * inner)) {
            in_pieces(&mut totals[row(0)..][..inner], |first, piece| match exclusive {
                true => piece.fill(neutral),
                false => piece.copy_from_slice(&x[row(0) + first..][..piece.len()]),
            })?;
            let added = |step: usize| row(step - usize::from(exclusive));
            if inner == 1 {
                let mut total = totals[row(0)];
                for first in (1..len).step_by(STINT) {
                    let steps = first..len.min(first + STINT);
                    pace(steps.len())?;
                    for step in steps {
                        total = combine(total, x[added(step)]);
                        totals[row(step)] = total;
                    }
                }
                continue;
            }
            for step in 1..len {
                let (low, high) = totals.split_at_mut(row(step).max(row(step - 1)));
                let (low, high) = (&mut low[row(step).min(row(step - 1))..], &mut high[..inner]);
                let (previous, current) = if reverse { (high, low) } else { (low, high) };
                in_pieces(current, |first, piece| {
                    let operands = previous[first..].iter().zip(&x[added(step) + first..]);
                    piece.iter_mut().zip(operands).for_each(|(y, (&a, &b))| *y = combine(a, b));
                })?;
            }
        }
        Ok(())
    }
}

impl Operator for CumulativeReduce {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, _] = inputs.exactly()?;
        check_numbers([x])?;
        if !matches!(self.reduction, Reduction::Sum | Reduction::Product) {
            return Err(unsupported!("there is no cumulative {:?}", self.reduction));
        }
        known_integer(inputs, 1, "the axis")?.map(|axis| axis_size(x, axis)).transpose()?;
        Ok(vec![x.clone()])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        axis.kept_if(!axis.is(integer(inputs.value(1)?).ok()?))
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let split = AxisSplit::new(inputs[0].shape(), integer(inputs[1])?)?;
        match_number!(inputs[0].dtype(), T => {
            self.accumulate::<T>(split, inputs[0].as_slice()?, outputs[0].as_mut_slice()?)
        }, _ => widened(self, inputs, outputs, context))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn totals_run_either_way() {
        let cases = [
            (Reduction::Sum, false, false, 1, [1, 3, 6, 4, 9, 15]),
            (Reduction::Sum, true, true, -1, [5, 3, 0, 11, 6, 0]),
            (Reduction::Product, true, false, 1, [1, 1, 2, 1, 4, 20]),
            (Reduction::Product, false, true, 0, [4, 10, 18, 4, 5, 6]),
        ];
        for (reduction, exclusive, reverse, axis, expected) in cases {
            let inputs = [tensor(&[2, 3], [1, 2, 3, 4, 5, 6]), ints([axis])];
            assert_eq!(
                run(CumulativeReduce { reduction, exclusive, reverse }, &inputs),
                tensor(&[2, 3], expected)
            );
        }
    }
}
