pub use tenrun_kernels::BlockedMatrix;
use tenrun_kernels::{BlockedLayout, BlockedProduct, Cpu, Epilogue, multiply_blocked};

use crate::Unary;
use crate::nn::epilogue;
use crate::support::*;

/// Takes `[x, levels, scales, zero points?, bias?, residual?]`, and multiplies `x` by a matrix of
/// narrow weights, which is never expanded as a whole. The last two are added before the activation.
///
/// The levels are `uint8`, as [`BlockedLayout::pack`] takes them. All else is `float32`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BlockedMatMul {
    /// The sizes of the weights.
    pub matrix: BlockedMatrix,
    /// Applied last.
    pub activation: Unary,
}

/// A [`BlockedMatMul`]'s weights, as the CPU's kernel reads them.
#[derive(Clone, Debug)]
pub struct BlockedWeights {
    /// What the words mean.
    pub layout: BlockedLayout,
    /// Of `uint32`.
    pub words: Tensor,
}

impl BlockedMatMul {
    /// The product alone.
    pub fn new(matrix: BlockedMatrix) -> Self {
        Self { matrix, activation: Unary::Identity }
    }

    /// How many inputs come before the bias.
    pub fn operand_count(&self) -> usize {
        3 + usize::from(self.matrix.has_zero_points)
    }

    fn check_weights(&self, weights: &[Fact]) -> Result<()> {
        let BlockedMatrix { depth, columns, bits, block_len, has_zero_points, .. } = self.matrix;
        ensure!(matches!(bits, 2 | 4 | 8), "a weight must have 2, 4 or 8 bits, not {bits}");
        ensure!(
            block_len.is_power_of_two() && block_len >= 16,
            "a block must be a power of two from 16 on, not {block_len}"
        );
        ensure!(
            !self.matrix.is_signed || bits == 8 && has_zero_points,
            "signed weights need 8 bits and zero points"
        );
        ensure!(depth > 0 && columns > 0, "the weights cannot be {depth} by {columns}");
        let blocks = columns.saturating_mul(self.matrix.blocks());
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

    /// Lays the levels, the scales and any zero points out for the kernel.
    #[doc(hidden)]
    pub fn pack(&self, weights: &[&Tensor], cpu: &Cpu) -> Result<BlockedWeights> {
        let (levels, scales) = (weights[0].as_slice()?, weights[1].as_slice()?);
        let zero_points = weights.get(2).map_or(Ok(&[][..]), |it| it.as_slice())?;
        let layout = BlockedLayout::new(self.matrix, scales, zero_points);
        let mut words = Tensor::zeros(DType::U32, [layout.packed_len()])?;
        layout.pack(cpu, levels, scales, zero_points, words.as_mut_slice()?);
        Ok(BlockedWeights { layout, words })
    }

    /// Multiplies `x` by the result of [`pack`](Self::pack). `addends` are the bias and the residual.
    #[doc(hidden)]
    pub fn evaluate_packed(
        &self,
        x: &Tensor,
        BlockedWeights { layout, words }: &BlockedWeights,
        addends: &[&Tensor],
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let (BlockedMatrix { depth, columns, .. }, mut shape) = (self.matrix, x.shape().clone());
        shape[x.rank() - 1] = columns;
        let (x, words) = (x.as_slice()?, words.as_slice()?);
        let multiply = |epilogue: &Epilogue, y: &mut [f32], context: &mut Context| {
            let room = self.matrix.scratch_len(&context.cpu(), x.len() / depth);
            context.with_scratch(room, |cpu, scratch| {
                let product = BlockedProduct::new(layout, words, epilogue, y);
                multiply_blocked(cpu, x, &[product], scratch);
            })
        };
        epilogue::fuse((&shape, columns), addends, self.activation, output, context, &multiply)
    }
}

impl Operator for BlockedMatMul {
    has_role!(Multiplies);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let (count, BlockedMatrix { depth, columns, .. }) = (self.operand_count(), self.matrix);
        let [x] = inputs.leading(count + 2)?;
        ensure!(inputs.len() >= count, "the inputs are not all there");
        self.check_weights(&inputs[1..count])?;
        let fits = x.dtype == DType::F32 && axis_size(x, -1)?.may_equal(depth);
        ensure!(fits, "the input must be rows of {depth} float32, but is {x}");
        epilogue::infer(replace_axis(x, -1, &[columns.into()])?, &inputs[count..])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let has_residual = inputs.len() == self.operand_count() + 2;
        axis.kept_if(!axis.is(-1) && !has_residual)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (operands, addends) = inputs.split_at(self.operand_count());
        let weights = self.pack(&operands[1..], &context.cpu())?;
        self.evaluate_packed(inputs[0], &weights, addends, &mut outputs[0], context)
    }

    fn flops(&self, inputs: &[&Tensor], _: &[Tensor]) -> u64 {
        multiply_adds(inputs[0], &[self.matrix.columns])
    }
}
