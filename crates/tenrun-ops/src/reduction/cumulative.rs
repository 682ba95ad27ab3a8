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
    fn accumulate<T: Number>(&self, split: AxisSplit, x: &[T], output: &mut [T]) {
        let AxisSplit { len, inner, .. } = split;
        let is_sum = self.reduction == Reduction::Sum;
        let row = |step: usize| inner * if self.reverse { len - 1 - step } else { step };
        for (x, totals) in x.chunks_exact(len * inner).zip(output.chunks_exact_mut(len * inner)) {
            let first = row(0)..row(0) + inner;
            match self.exclusive {
                true => totals[first].fill(T::from_i128((!is_sum).into())),
                false => totals[first.clone()].copy_from_slice(&x[first]),
            }
            for step in 1..len {
                let (previous, current) = (row(step - 1), row(step));
                let added = if self.exclusive { previous } else { current };
                for at in 0..inner {
                    let (total, next) = (totals[previous + at], x[added + at]);
                    totals[current + at] =
                        if is_sum { total.plus(next) } else { total.times(next) };
                }
            }
        }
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
            self.accumulate::<T>(split, inputs[0].as_slice()?, outputs[0].as_mut_slice()?);
            Ok(())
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
