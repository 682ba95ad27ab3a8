use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Facts, Operator, Result};
use tenrun_kernels::{Cpu, FloatSlice, Matrix};
use tenrun_ops::MatMul;
use tenrun_ops::internals::{OnCpu, epilogue, multiply_adds};
use tenrun_tensor::{DType, Shape, Tensor};

use super::Weighted;

/// The right operand of a product.
#[derive(Debug)]
pub struct PackedMatrix {
    /// Before packing.
    shape: Shape,
    depth: usize,
    columns: usize,
    values: Tensor,
}

/// The depth and the columns of a right operand, if it is one matrix or a vector.
fn sizes(shape: &[usize], is_transposed: bool) -> Option<[usize; 2]> {
    match *shape {
        [depth] => Some([depth, 1]),
        [ref batch @ .., first, second] if batch.iter().all(|&len| len == 1) => {
            Some(if is_transposed { [second, first] } else { [first, second] })
        }
        _ => None,
    }
}

impl Weighted for MatMul {
    type Packed = PackedMatrix;

    fn weights(&self, _: usize) -> Range<usize> {
        1..2
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        _: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<PackedMatrix>> {
        let (b, cpu) = (weights[0], Cpu::serial());
        let (Some([depth, columns]), DType::F32) = (sizes(b.shape(), self.transpose_b), b.dtype())
        else {
            return Ok(None);
        };
        let values = store.packed(weights, self.transpose_b, || {
            let (b, len) = (b.load()?, tenrun_kernels::packed_len(&cpu, depth, columns));
            let strides = if self.transpose_b { [1, depth] } else { [columns, 1] };
            let matrix = Matrix::<f32> { values: b.as_slice()?, shape: [depth, columns], strides };
            let mut packed = Tensor::zeros(DType::F32, [len])?;
            tenrun_kernels::pack(&cpu, matrix, packed.as_mut_slice()?);
            Ok(packed)
        })?;
        Ok(Some(PackedMatrix { shape: b.shape().clone(), depth, columns, values }))
    }

    fn evaluate_with(
        &self,
        weights: &PackedMatrix,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (a, &PackedMatrix { depth, columns, .. }) = (inputs[0], weights);
        let rows = a.shape()[..a.rank() - 1].iter().product();
        // Only a residual that broadcasts makes the output's shape differ from the product's.
        let shape = if outputs[0].len() == rows * columns {
            outputs[0].shape().clone()
        } else {
            let factors = [Fact::of(a), Fact::new(DType::F32, weights.shape.iter())];
            self.infer(&Facts::new(&factors, &[]))?[0].shape().unwrap_or_default()
        };
        let left = Matrix::row_major(a.as_slice()?, rows, depth);
        let packed = FloatSlice::F32(weights.values.as_slice()?);
        epilogue::fuse(
            (&shape, columns),
            &inputs[1..],
            self.activation,
            &mut outputs[0],
            context,
            &|epilogue, product, context| {
                let cpu = &context.cpu();
                tenrun_kernels::gemm(cpu, left, packed, columns, epilogue, &mut [], product);
                Ok(())
            },
        )
    }

    fn flops_with(&self, weights: &PackedMatrix, _: &[&Tensor], outputs: &[Tensor]) -> u64 {
        multiply_adds(&outputs[0], &[weights.depth])
    }
}
