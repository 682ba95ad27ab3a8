use std::sync::Arc;

use tenrun_graph::{Bound, Constant};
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

    fn pack(&self, weights: &[&Tensor], cpu: &Cpu) -> Result<Packed> {
        let mut words = Tensor::zeros(DType::U32, [self.0.packed_len()])?;
        let zero_points = weights.get(2).map_or(Ok(&[][..]), |it| it.as_slice())?;
        self.0.pack(
            cpu,
            weights[0].as_slice()?,
            weights[1].as_slice()?,
            zero_points,
            words.as_mut_slice()?,
        );
        Ok(Packed { matrix: self.0, words })
    }
}

fn product_fact(matrix: &BlockedMatrix, x: &Fact) -> Result<Vec<Fact>> {
    let fits = x.dtype == DType::F32 && axis_size(x, -1)?.may_equal(matrix.depth);
    ensure!(fits, "the input must be rows of {} float32, but is {x}", matrix.depth);
    Ok(vec![replace_axis(x, -1, &[matrix.columns.into()])?])
}

impl Operator for BlockedMatMul {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.leading(4)?;
        self.check_weights(&inputs[1..])?;
        product_fact(&self.0, x)
    }

    keeps_apart!(all but the last axis);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.pack(&inputs[1..], &context.cpu)?.evaluate(inputs, outputs, context)
    }

    fn bind(
        &self,
        _: &[Fact],
        constants: &[Option<&Constant>],
        cpu: &Cpu,
    ) -> Result<Option<Bound>> {
        let Some(weights) = constants[1..].iter().copied().collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        self.check_weights(&Vec::from_iter(weights.iter().map(|it| it.fact())))?;
        let weights = weights.into_iter().map(Constant::load).collect::<Result<Vec<_>>>()?;
        Ok(Some(Bound {
            operator: Arc::new(self.pack(&Vec::from_iter(&weights), cpu)?),
            inputs: vec![0],
        }))
    }
}

#[derive(Debug)]
struct Packed {
    matrix: BlockedMatrix,
    words: Tensor,
}

impl Operator for Packed {
    fn name(&self) -> &str {
        "BlockedMatMul"
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        product_fact(&self.matrix, x)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (x, words, y) =
            (inputs[0].as_slice()?, self.words.as_slice()?, outputs[0].as_mut_slice()?);
        let room = self.matrix.scratch_len(&context.cpu, x.len() / self.matrix.depth);
        context.with_scratch(room, |cpu, scratch| self.matrix.multiply(cpu, x, words, scratch, y))
    }

    fn flops(&self, inputs: &[&Tensor], _: &[Tensor]) -> u64 {
        2 * inputs[0].len() as u64 * self.matrix.columns as u64
    }
}
