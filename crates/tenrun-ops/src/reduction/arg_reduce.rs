use tenrun_kernels::Cpu;

use crate::support::*;

/// Takes `[x, axis]`, and gives the `int64` index of the extreme along that axis. NaN is extreme.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArgReduce {
    /// Which end is sought.
    pub extreme: Extreme,
    /// Whether the last of equal elements wins, and not the first.
    pub last_wins: bool,
    /// Whether the axis stays, with size 1.
    pub keep_axis: bool,
}

/// The first position of the best of `values`, which `beats` says of two.
fn best<'a, T: Number>(
    mut values: impl Iterator<Item = &'a T>,
    beats: impl Fn(T, T) -> bool,
) -> usize {
    let (mut leader, mut position) = (values.next().copied().unwrap_or_default(), 0);
    if leader.is_unordered() {
        return 0;
    }
    for (at, &value) in (1..).zip(values) {
        if beats(value, leader) {
            (leader, position) = (value, at);
        } else if value.is_unordered() {
            return at;
        }
    }
    position
}

impl ArgReduce {
    fn search<T: Number>(&self, cpu: &Cpu, split: AxisSplit, x: &[T], output: &mut [i64]) {
        let AxisSplit { len, inner, .. } = split;
        let is_max = self.extreme == Extreme::Max;
        let beats = |a: T, b: T| if is_max { a > b } else { a < b };
        cpu.for_each_chunk(output, 1, len, |first, chunk| {
            for (line, slot) in (first..).zip(chunk) {
                let start = line / inner * len * inner + line % inner;
                let values = x[start..=start + (len - 1) * inner].iter();
                *slot = match (self.last_wins, inner) {
                    (false, 1) => best(values, beats),
                    (false, _) => best(values.step_by(inner), beats),
                    (true, _) => len - 1 - best(values.rev().step_by(inner), beats),
                } as i64;
            }
        });
    }
}

impl Operator for ArgReduce {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, _] = inputs.exactly()?;
        if x.dtype != DType::Bool {
            check_numbers([x])?;
        }
        let kept = &[Dim::Known(1)][..self.keep_axis.into()];
        let Some(axis) = known_integer(inputs, 1, "the axis")? else {
            let rank = x.rank().map(|rank| rank.saturating_sub(1) + kept.len());
            return Ok(vec![Fact::ranked(DType::I64, rank)]);
        };
        let result = replace_axis(&x.with_dtype(DType::I64), axis, kept)?;
        let is_defined =
            axis_size(x, axis)? != Dim::Known(0) || result.element_count().may_equal(0);
        ensure!(is_defined, "axis {axis} of {x} has no element to choose");
        Ok(vec![result])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let reduced = resolve_axis(integer(inputs.value(1)?).ok()?, inputs[0].rank()?).ok()?;
        let at = axis.position + usize::from(!self.keep_axis && axis.position >= reduced);
        (at != reduced).then(|| vec![Reach::Along(at)])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let split = AxisSplit::new(inputs[0].shape(), integer(inputs[1])?)?;
        match_number!(inputs[0].dtype(), T => {
            self.search::<T>(&context.cpu(), split, inputs[0].as_slice()?, outputs[0].as_mut_slice()?);
            Ok(())
        }, _ => widened(self, inputs, outputs, context))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn ties_go_to_the_chosen_end() {
        let cases: [(Extreme, bool, i64, &[i64]); 4] = [
            (Extreme::Max, false, 1, &[1, 0]),
            (Extreme::Max, true, -1, &[2, 0]),
            (Extreme::Min, false, 0, &[0, 0, 1]),
            (Extreme::Min, true, 0, &[0, 1, 1]),
        ];
        for (extreme, last_wins, axis, expected) in cases {
            let inputs = [tensor(&[2, 3], [1u8, 5, 5, 7, 5, 0]), ints([axis])];
            assert_eq!(
                run(ArgReduce { extreme, last_wins, keep_axis: false }, &inputs),
                expected.into()
            );
        }
    }

    #[test]
    fn nan_wins_and_an_empty_axis_is_refused() {
        let least = ArgReduce { extreme: Extreme::Min, last_wins: false, keep_axis: true };
        assert_eq!(run(least, &[[1.0, f32::NAN, 0.0].into(), ints([0])]), ints([1]));
        assert!(refusal(least, &[counting(&[0]), ints([0])]).contains("no element"));
    }
}
