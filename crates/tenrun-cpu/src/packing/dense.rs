use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Facts, Operator, Result};
use tenrun_kernels::Matrix;
use tenrun_ops::MatMul;
use tenrun_ops::internals::{OnCpu, epilogue, float_slice, multiply_adds};
use tenrun_tensor::{DType, Shape, Tensor};

use super::Weighted;
use super::matrix::{PackedMatrix, Source};

#[derive(Debug)]
pub struct RightOperand {
    /// Before packing.
    shape: Shape,
    matrix: PackedMatrix,
}

impl Weighted for MatMul {
    type Packed = RightOperand;

    fn weights(&self, _: usize) -> Range<usize> {
        1..2
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        _: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<RightOperand>> {
        let Some(source) = Source::of_product(self, weights[0]) else { return Ok(None) };
        Ok(Some(RightOperand { shape: weights[0].shape().clone(), matrix: source.pack(store)? }))
    }

    fn evaluate_with(
        &self,
        weights: &RightOperand,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (a, &PackedMatrix { depth, columns, .. }) = (inputs[0], &weights.matrix);
        let rows = a.shape()[..a.rank() - 1].iter().product();
        // Only a residual that broadcasts makes the output's shape differ from the product's.
        let shape = if outputs[0].len() == rows * columns {
            outputs[0].shape().clone()
        } else {
            let factors = [Fact::of(a), Fact::new(DType::F32, weights.shape.iter())];
            self.infer(&Facts::new(&factors, &[]))?[0].shape().unwrap_or_default()
        };
        let left = Matrix::row_major(a.as_slice()?, rows, depth);
        let packed = float_slice(&weights.matrix.values)?;
        epilogue::fuse(
            (&shape, columns),
            &inputs[1..],
            self.activation,
            &mut outputs[0],
            context,
            &|epilogue, product, context| {
                let room = tenrun_kernels::gemm_scratch_len(
                    &context.cpu(),
                    [rows, depth, columns],
                    packed.format(),
                );
                context.with_scratch(room, |cpu, scratch| {
                    tenrun_kernels::gemm(cpu, left, packed, columns, epilogue, scratch, product);
                })
            },
        )
    }

    fn flops_with(&self, weights: &RightOperand, _: &[&Tensor], outputs: &[Tensor]) -> u64 {
        multiply_adds(&outputs[0], &[weights.matrix.depth])
    }
}
