use tenrun_kernels::Cpu;

use crate::support::*;

/// Takes `[x, k]`, and gives the `k` most extreme elements along an axis and their `int64` indices.
///
/// They are in order, and the lower index comes first among equals. NaN is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TopK {
    /// The axis to choose along.
    pub axis: i64,
    /// Which end comes first.
    pub extreme: Extreme,
}

/// The `k` least pairs of key and index so far, among some that have yet to be weeded out.
struct Shortlist<'a> {
    entries: &'a mut [[u64; 2]],
    len: usize,
    k: usize,
    /// The index of the last of the `k` least at the latest weeding. Only what comes before it can win.
    last: Option<usize>,
}

/// The standard library's faster sorts cannot be interrupted, so they get only short lists.
const MOST_UNPACED: usize = 1 << 14;

impl Shortlist<'_> {
    fn offer_all<T: Real>(&mut self, values: &[T], step: usize, extreme: Extreme) -> Result<()> {
        const PIECE: usize = 32;
        let (flip, cpu) = (if extreme == Extreme::Max { u64::MAX } else { 0 }, Cpu::serial());
        for (first, piece) in (0..).step_by(PIECE).zip(values.chunks(PIECE * step)) {
            pace(PIECE)?;
            // A bit for each element that may win. NaN always may.
            let mut hopeful =
                match (self.last.map(|index| values[index * step]), piece.as_chunks::<PIECE>().0) {
                    (Some(last), [piece]) if step == 1 => !vectorized!(
                        cpu,
                        match extreme {
                            Extreme::Max => bit_for_each(piece, |x| x <= last),
                            Extreme::Min => bit_for_each(piece, |x| x >= last),
                        }
                    ),
                    (last, _) => bit_for_each(piece.iter().step_by(step), |x| {
                        last.is_none_or(|last| sort_key(x) ^ flip < sort_key(last) ^ flip)
                    }),
                };
            while hopeful != 0 {
                let at = hopeful.trailing_zeros() as usize;
                self.push([sort_key(piece[at * step]) ^ flip, (first + at) as u64])?;
                hopeful &= hopeful - 1;
            }
        }
        Ok(())
    }

    fn push(&mut self, entry: [u64; 2]) -> Result<()> {
        if self.len == self.entries.len() {
            self.weed()?;
        }
        self.entries[self.len] = entry;
        self.len += 1;
        Ok(())
    }

    fn weed(&mut self) -> Result<()> {
        match &mut self.entries[..self.len] {
            entries if self.k <= MOST_UNPACED => {
                _ = entries.select_nth_unstable_by_key(self.k - 1, as_one)
            }
            entries => sort_paced(entries, |a, b| Ok(as_one(a) < as_one(b)))?,
        }
        (self.last, self.len) = (Some(self.entries[self.k - 1][1] as usize), self.k);
        Ok(pace(self.k)?)
    }

    fn winners(&mut self) -> Result<&[[u64; 2]]> {
        self.weed()?;
        if self.k <= MOST_UNPACED {
            self.entries[..self.k].sort_unstable_by_key(as_one);
        }
        Ok(&self.entries[..self.k])
    }
}

/// An entry in a form that compares without a branch.
fn as_one(&[key, index]: &[u64; 2]) -> u128 {
    u128::from(key) << 64 | u128::from(index)
}

#[inline(always)]
fn bit_for_each<'a, T: Real>(
    values: impl IntoIterator<Item = &'a T>,
    test: impl Fn(T) -> bool,
) -> u32 {
    values.into_iter().enumerate().fold(0, |bits, (at, &x)| bits | u32::from(test(x)) << at)
}

impl Operator for TopK {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, _] = inputs.exactly()?;
        check_numbers([x])?;
        let k = known_integer(inputs, 1, "k")?.map(to_size).transpose()?;
        if let Some((k, size)) = k.zip(axis_size(x, self.axis)?.known()) {
            ensure!(k <= size, "cannot take {k} elements along axis {} of {x}", self.axis);
        }
        let values = replace_axis(x, self.axis, &[k.into()])?;
        Ok(vec![values.clone(), values.with_dtype(DType::I64)])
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
        let (x, k) = (inputs[0], to_size(integer(inputs[1])?)?);
        let AxisSplit { outer, len, inner } = AxisSplit::new(x.shape(), self.axis)?;
        if !is_number(x.dtype()) {
            return widened(self, inputs, outputs, context);
        }
        let mut scratch = context.allocate(DType::U64, &[len.min(2 * k + 32), 2].into())?;
        let entries = scratch.as_mut_slice()?.as_chunks_mut().0;
        let (values, indices) = outputs.split_at_mut(1);
        let indices = indices[0].as_mut_slice::<i64>()?;
        copy_runs(x, &mut values[0], |copy| {
            for line in 0..outer * inner {
                let [from, to] = [len, k].map(|size| line / inner * size * inner + line % inner);
                let mut list = Shortlist { entries, len: 0, k, last: None };
                let reach = from..=from + (len - 1) * inner;
                match_number!(x.dtype(), T => list.offer_all::<T>(&x.as_slice()?[reach], inner, self.extreme)?,
                    _ => return Err(unsupported!("cannot order {}", x.dtype())));
                for (rank, &[_, index]) in list.winners()?.iter().enumerate() {
                    indices[to + rank * inner] = index as i64;
                    copy(from + index as usize * inner, to + rank * inner, 1)?;
                }
            }
            Ok(())
        })?;
        context.recycle(scratch);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn equal_elements_keep_their_order() {
        let x = Tensor::from_fn([200], |at| (at % 50) as f32 - 25.0).unwrap();
        let found = run_all(TopK { axis: 0, extreme: Extreme::Max }, &[x, ints([5])]).unwrap();
        assert_eq!(found, [[24f32, 24.0, 24.0, 24.0, 23.0].into(), ints([49, 99, 149, 199, 48])]);
    }

    #[test]
    fn any_axis_can_be_chosen_along() {
        let (least, x) =
            (TopK { axis: 0, extreme: Extreme::Min }, tensor(&[2, 2], [3i8, -1, -2, 4]));
        let found = run_all(least, &[x.clone(), ints([1])]).unwrap();
        assert_eq!(found, [tensor(&[1, 2], [-2i8, -1]), tensor(&[1, 2], [1i64, 0])]);
        assert!(refusal(least, &[x, ints([3])]).contains("cannot take 3"));
    }
}
