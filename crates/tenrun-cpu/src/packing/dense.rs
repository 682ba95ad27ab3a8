use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Facts, Operator, Result, unsupported};
use tenrun_kernels::Matrix;
use tenrun_ops::MatMul;
use tenrun_ops::internals::{OnCpu, epilogue, float_slice, multiply_adds};
use tenrun_tensor::{DType, Shape, Tensor, match_types};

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
        let shape = product_shape(self, a, (&weights.shape, rows * columns), &outputs[0])?;
        if a.dtype() != DType::F32 {
            let mut product = context.allocate(a.dtype(), &shape)?;
            match_types!(a.dtype(), [f64, i32, i64], T => {
                let (left, packed) = (Matrix::row_major(a.as_slice::<T>()?, rows, depth), weights.matrix.values.as_slice()?);
                tenrun_kernels::multiply_numbers(&context.cpu(), left, packed, columns, product.as_mut_slice()?);
            }, _ => return Err(unsupported!("cannot multiply {}", a.dtype())));
            let result = epilogue::apply(product, &inputs[1..], self.activation, context)?;
            context.recycle(std::mem::replace(&mut outputs[0], result));
            return Ok(());
        }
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

/// The shape of `a` times weights of some shape, which has `len` elements.
fn product_shape(
    product: &MatMul,
    a: &Tensor,
    (weights, len): (&Shape, usize),
    output: &Tensor,
) -> Result<Shape> {
    // Only a residual that broadcasts makes the output's shape differ from the product's.
    if output.len() == len {
        return Ok(output.shape().clone());
    }
    let factors = [Fact::of(a), Fact::new(a.dtype(), weights.iter())];
    Ok(product.infer(&Facts::new(&factors, &[]))?[0].shape().unwrap_or_default())
}
