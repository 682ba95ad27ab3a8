pub use tenrun_kernels::BlockedMatrix;
use tenrun_kernels::Cpu;

use crate::support::*;

/// Takes `[x, levels, scales, zero points?]`, and multiplies `x` by a matrix of narrow weights,
/// which is never expanded as a whole.
///
/// `x` is `float32`, and so are the scales and the zero points. The levels are `uint8`, as
/// [`BlockedMatrix::pack`] takes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockedMatMul(pub BlockedMatrix);

impl BlockedMatMul {
    fn check_weights(&self, weights: &[Fact]) -> Result<()> {
        let BlockedMatrix { depth, columns, bits, block_len, has_zero_points, .. } = self.0;
        ensure!(matches!(bits, 2 | 4 | 8), "a weight must have 2, 4 or 8 bits, not {bits}");
        ensure!(
            block_len.is_power_of_two() && block_len >= 16,
            "a block must be a power of two from 16 on, not {block_len}"
        );
        ensure!(
            !self.0.is_signed || bits == 8 && has_zero_points,
            "signed weights need 8 bits and zero points"
        );
        ensure!(depth > 0 && columns > 0, "the weights cannot be {depth} by {columns}");
        ensure!(weights.len() == 2 + usize::from(has_zero_points), "the inputs are not all there");
        let blocks = columns.saturating_mul(self.0.blocks());
        let expected = [
            ("levels", DType::U8, blocks.saturating_mul(block_len / 8 * bits)),
            ("scales", DType::F32, blocks),
            ("zero points", DType::F32, blocks),
        ];
        for (fact, (role, dtype, count)) in weights.iter().zip(expected) {
            let fits = fact.dtype == dtype && fact.element_count().may_equal(count);
            ensure!(fits, "the {role} must be {count} of {dtype}, but are {fact}");
        }
        Ok(())
    }

    /// Lays the inputs after `x` out for the kernel.
    #[doc(hidden)]
    pub fn pack(&self, weights: &[&Tensor], cpu: &Cpu) -> Result<Tensor> {
        let mut words = Tensor::zeros(DType::U32, [self.0.packed_len()])?;
        let zero_points = weights.get(2).map_or(Ok(&[][..]), |it| it.as_slice())?;
        self.0.pack(
            cpu,
            weights[0].as_slice()?,
            weights[1].as_slice()?,
            zero_points,
            words.as_mut_slice()?,
        );
        Ok(words)
    }

    /// Multiplies `x` by the result of [`pack`](Self::pack).
    #[doc(hidden)]
    pub fn evaluate_packed(
        &self,
        x: &Tensor,
        words: &Tensor,
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let (x, words, y) = (x.as_slice()?, words.as_slice()?, output.as_mut_slice()?);
        let room = self.0.scratch_len(&context.cpu(), x.len() / self.0.depth);
        context.with_scratch(room, |cpu, scratch| self.0.multiply(cpu, x, words, scratch, y))
    }
}

impl Operator for BlockedMatMul {
    has_role!(Multiplies);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.leading(4)?;
        self.check_weights(&inputs[1..])?;
        let BlockedMatrix { depth, columns, .. } = self.0;
        let fits = x.dtype == DType::F32 && axis_size(x, -1)?.may_equal(depth);
        ensure!(fits, "the input must be rows of {depth} float32, but is {x}");
        Ok(vec![replace_axis(x, -1, &[columns.into()])?])
    }

    keeps_apart!(all but the last axis);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let words = self.pack(&inputs[1..], &context.cpu())?;
        self.evaluate_packed(inputs[0], &words, &mut outputs[0], context)
    }

    fn flops(&self, inputs: &[&Tensor], _: &[Tensor]) -> u64 {
        multiply_adds(inputs[0], &[self.0.columns])
    }
}
