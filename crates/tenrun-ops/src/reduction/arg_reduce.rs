use std::hint::select_unpredictable;

use smallvec::SmallVec;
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

/// A contiguous line of this length fills the vectors by itself.
const LONG_LINE: usize = 64;
/// How many neighbouring lines of an outer axis are searched together.
const SIDE_BY_SIDE: usize = 256;
/// The steps between two looks at the stop condition.
const STINT: usize = 256;

impl ArgReduce {
    fn search<T: Number>(&self, cpu: &Cpu, split: AxisSplit, x: &[T], output: &mut [i64]) {
        match self.extreme {
            Extreme::Max => self.search_for(cpu, split, x, output, |a, b| a > b),
            Extreme::Min => self.search_for(cpu, split, x, output, |a, b| a < b),
        }
    }

    /// No loop branches on `beats`, which would often be mispredicted.
    fn search_for<T: Number>(
        &self,
        cpu: &Cpu,
        AxisSplit { len, inner, .. }: AxisSplit,
        x: &[T],
        output: &mut [i64],
        beats: impl Fn(T, T) -> bool + Copy + Sync,
    ) {
        if inner > 1 {
            return for_each_part(cpu, len, output, &|first, part| {
                for (block, columns, slots) in stretches(first, part, inner) {
                    for (first, slots) in
                        columns.step_by(SIDE_BY_SIDE).zip(slots.chunks_mut(SIDE_BY_SIDE))
                    {
                        let x = &x[block * len * inner + first..];
                        vectorized!(cpu, self.side_by_side(cpu, x, [len, inner], slots, beats));
                    }
                }
            });
        }
        let better = move |a: T, b: T| if beats(b, a) | b.is_unordered() { b } else { a };
        cpu.for_each_chunk(output, 1, len + 4, |first, slots| {
            let lines = slots.iter_mut().zip(x[first * len..].chunks_exact(len));
            vectorized!(
                cpu,
                for (slot, line) in lines {
                    let quick =
                        (len < LONG_LINE && !self.last_wins).then(|| first_best(line, beats));
                    *slot = match quick.flatten() {
                        Some(position) => position,
                        None => self.position(cpu, line, fold_row(cpu, line, line[0], better)),
                    } as i64;
                }
            );
        });
    }

    /// Where `extreme` is in a line.
    #[inline(always)]
    fn position<T: Number>(&self, cpu: &Cpu, line: &[T], extreme: T) -> usize {
        let (is_it, blocks) =
            (|&x: &T| (x == extreme) | x.is_unordered(), line.len().div_ceil(LONG_LINE));
        for turn in 0..blocks {
            let first = LONG_LINE * if self.last_wins { blocks - 1 - turn } else { turn };
            let mut block = line[first..line.len().min(first + LONG_LINE)].iter();
            let has_stopped = (turn + 1) % STINT == 0 && cpu.stop().holds();
            if block.clone().fold(has_stopped, |any, x| any | is_it(x)) {
                let within =
                    if self.last_wins { block.rposition(is_it) } else { block.position(is_it) };
                return first + within.unwrap_or(0);
            }
        }
        0
    }

    /// Searches a line for each slot, from the neighbours at the start of `x` on.
    #[inline(always)]
    fn side_by_side<T: Number>(
        &self,
        cpu: &Cpu,
        x: &[T],
        [len, stride]: [usize; 2],
        slots: &mut [i64],
        beats: impl Fn(T, T) -> bool,
    ) {
        let step_of = |turn: usize| if self.last_wins { len - 1 - turn } else { turn };
        let mut leaders =
            SmallVec::<[T; SIDE_BY_SIDE]>::from_slice(&x[step_of(0) * stride..][..slots.len()]);
        slots.fill(step_of(0) as i64);
        for step in
            (1..len).take_while(|turn| turn % STINT != 0 || !cpu.stop().holds()).map(step_of)
        {
            for ((leader, slot), &value) in
                leaders.iter_mut().zip(&mut *slots).zip(&x[step * stride..])
            {
                let wins = beats(value, *leader) | value.is_unordered() & !leader.is_unordered();
                *leader = select_unpredictable(wins, value, *leader);
                *slot = select_unpredictable(wins, step as i64, *slot);
            }
        }
    }
}

/// The first position of the best of a short line, unless that holds a NaN.
#[inline(always)]
fn first_best<T: Number>(line: &[T], beats: impl Fn(T, T) -> bool) -> Option<usize> {
    // With its position below it, a byte is one number, and a plain maximum finds both.
    if size_of::<T>() == 1 {
        let sign = if beats(T::from_f64(1.0), T::default()) { 1 } else { -1 };
        let keys = line.iter().zip(0..).map(|(value, at)| sign * value.to_i128() as i32 * 256 - at);
        return Some(usize::from(keys.fold(i32::MIN, i32::max).wrapping_neg() as u8));
    }
    let (mut leader, mut position, mut has_nan) = (line[0], 0, false);
    for (at, &value) in line.iter().enumerate() {
        position = select_unpredictable(beats(value, leader), at, position);
        leader = if beats(value, leader) { value } else { leader };
        has_nan |= value.is_unordered();
    }
    (!has_nan).then_some(position)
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
        match_types!(inputs[0].dtype(), [f32, f64, i8, u8, i32, i64, u64], T => {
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
    fn the_farthest_bytes_are_found_at_any_place() {
        for (extreme, best) in [(Extreme::Max, i8::MAX), (Extreme::Min, i8::MIN)] {
            for len in [21, 63, 200] {
                let value = |at| if at % len >= at / len { best } else { !best };
                let inputs = [Tensor::from_fn([len, len], value).unwrap(), ints([1])];
                let found = run(ArgReduce { extreme, last_wins: false, keep_axis: false }, &inputs);
                assert_eq!(found, Tensor::from_iter(0..len as i64));
            }
        }
    }

    #[test]
    fn nan_wins_and_an_empty_axis_is_refused() {
        let least = ArgReduce { extreme: Extreme::Min, last_wins: false, keep_axis: true };
        assert_eq!(run(least, &[[1.0, f32::NAN, 0.0].into(), ints([0])]), ints([1]));
        assert!(refusal(least, &[counting(&[0]), ints([0])]).contains("no element"));
    }
}
