use tenrun_tensor::{Interrupt, match_real};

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
    /// No greater key can be among the least.
    cutoff: u64,
}

impl Shortlist<'_> {
    fn offer_all<T: Real>(&mut self, values: &[T], step: usize, flip: u64) {
        for (index, &value) in (0..).zip(values.iter().step_by(step)) {
            let key = sort_key(value) ^ flip;
            if key <= self.cutoff {
                self.push([key, index]);
            }
        }
    }

    fn push(&mut self, entry: [u64; 2]) {
        if self.len == self.entries.len() {
            self.weed();
        }
        self.entries[self.len] = entry;
        self.len += 1;
    }

    fn weed(&mut self) {
        self.cutoff = self.entries[..self.len].select_nth_unstable(self.k - 1).1[0];
        self.len = self.k;
    }

    fn winners(&mut self) -> &[[u64; 2]] {
        self.weed();
        self.entries[..self.k].sort_unstable();
        &self.entries[..self.k]
    }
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
        if x.dtype().bits() < 16 {
            return widened(self, inputs, outputs, context);
        }
        let flip = if self.extreme == Extreme::Max { u64::MAX } else { 0 };
        let mut scratch = context.allocate(DType::U64, &[len.min(2 * k + 32), 2].into())?;
        let entries = scratch.as_mut_slice()?.as_chunks_mut().0;
        let (values, indices) = outputs.split_at_mut(1);
        let indices = indices[0].as_mut_slice::<i64>()?;
        copy_runs(x, &mut values[0], |copy| {
            for line in 0..outer * inner {
                if line % 64 == 0 {
                    Interrupt::check()?;
                }
                let [from, to] = [len, k].map(|size| line / inner * size * inner + line % inner);
                let mut list = Shortlist { entries, len: 0, k, cutoff: u64::MAX };
                let reach = from..=from + (len - 1) * inner;
                match_real!(x.dtype(), T => list.offer_all::<T>(&x.as_slice()?[reach], inner, flip),
                    _ => return Err(unsupported!("cannot order {}", x.dtype())));
                for (rank, &[_, index]) in list.winners().iter().enumerate() {
                    indices[to + rank * inner] = index as i64;
                    copy(from + index as usize * inner, to + rank * inner, 1);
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
