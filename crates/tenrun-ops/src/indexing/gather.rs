use tenrun_kernels::Cpu;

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

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (x, indices, output) = (inputs[0], Indices::of(inputs[1])?, &mut outputs[0]);
        let split @ AxisSplit { outer, len, inner } = AxisSplit::new(x.shape(), self.axis)?;
        let batches: usize = x.shape()[..self.batch_axes].iter().product();
        let picks =
            Picks { split, count: inputs[1].len() / batches, blocks_per_batch: outer / batches };
        indices.check_within(len)?;
        match_width!(x.dtype(), T => {
            let (cpu, x) = (&context.cpu(), bits::<T>(x)?);
            write_bits(output, |output| match indices {
                Indices::Narrow(indices) => picks.copy(cpu, x, indices, output),
                Indices::Wide(indices) => picks.copy(cpu, x, indices, output),
            })
        }, _ => copy_runs(x, output, |copy| (0..outer * picks.count).try_for_each(|at| {
            let (block, pick) = (at / picks.count, at % picks.count);
            let index = indices.within(picks.first_of(block) + pick, len)?;
            copy((block * len + index) * inner, at * inner, inner)
        })))
    }
}

/// A *block* is all of the tensor at one position of the axes before the one that is picked along.
struct Picks {
    split: AxisSplit,
    /// For each block.
    count: usize,
    blocks_per_batch: usize,
}

impl Picks {
    /// Where the indices for a block start.
    #[inline]
    fn first_of(&self, block: usize) -> usize {
        if block < self.blocks_per_batch { 0 } else { block / self.blocks_per_batch * self.count }
    }

    fn copy<T: Copy + Send + Sync>(
        &self,
        cpu: &Cpu,
        x: &[T],
        indices: &[impl Index],
        output: &mut [T],
    ) {
        let AxisSplit { len, inner, .. } = self.split;
        for_each_part(cpu, if inner < 8 { 4 } else { 1 }, output, &|first, part| {
            for (block, columns, results) in stretches(first, part, self.count * inner) {
                let (x, indices) =
                    (&x[block * len * inner..][..len * inner], &indices[self.first_of(block)..]);
                if inner == 1 {
                    results
                        .iter_mut()
                        .zip(&indices[columns])
                        .for_each(|(y, index)| *y = x[index.among(x.len())]);
                    continue;
                }
                for (pick, columns, results) in stretches(columns.start, results, inner) {
                    results.copy_from_slice(&x[indices[pick].among(len) * inner..][columns]);
                }
            }
        });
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
