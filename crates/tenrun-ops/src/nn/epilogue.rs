//! What follows a convolution or a matrix product: `activation(product + bias + residual)`.
//!
//! The bias has one element for each index of the last axis. The residual broadcasts like any
//! addend, because fusion cannot know that its shape will be the product's.

use tenrun_kernels::Epilogue;

use crate::support::*;
use crate::{Binary, Unary};

/// The result for a `product` and the optional inputs `[bias, residual]`.
pub fn infer(product: Fact, addends: &[Fact]) -> Result<Vec<Fact>> {
    check_same_type(addends.iter().chain([&product]))?;
    if let Some(bias) = addends.first() {
        let [len] = bias.dims_of_rank("the bias")?;
        ensure!(
            len.may_equal(axis_size(&product, -1)?),
            "the bias {bias} does not match {product}"
        );
    }
    Ok(vec![broadcast_facts(product.dtype, addends.iter().skip(1).chain([&product]))?])
}

type Compute<'a> = &'a dyn Fn(&Epilogue, &mut [f32], &mut Context) -> Result<()>;

/// Has `compute` write a product of `shape`, in rows of `columns`, with as much of the epilogue as
/// a kernel can apply. The rest follows as separate operators.
pub fn fuse(
    (shape, columns): (&Shape, usize),
    addends: &[&Tensor],
    activation: Unary,
    output: &mut Tensor,
    context: &mut Context,
    compute: Compute,
) -> Result<()> {
    let len = shape.element_count()?;
    let fits = |(addend, expected): &(&&Tensor, usize)| addend.len() == *expected;
    let fitting = addends.iter().zip([columns, len]).take_while(fits).count();
    // A residual can have as many elements as the product, and still broadcast it.
    let (fused, rest) =
        addends.split_at(if output.len() == len { fitting } else { fitting.min(1) });
    let addend = |index: usize| fused.get(index).map(|addend| addend.as_slice()).transpose();
    let mut epilogue = Epilogue { bias: addend(0)?, residual: addend(1)?, ..Epilogue::default() };
    if let (Some(kernel), []) = (activation.kernel(), rest) {
        epilogue.activation = kernel;
        return compute(&epilogue, output.as_mut_slice()?, context);
    }
    let mut product = context.allocate(DType::F32, shape)?;
    compute(&epilogue, product.as_mut_slice()?, context)?;
    let stale = std::mem::replace(output, apply(product, rest, activation, context)?);
    context.recycle(stale);
    Ok(())
}

/// Applies the epilogue as separate operators.
pub fn apply(
    mut value: Tensor,
    addends: &[&Tensor],
    activation: Unary,
    context: &mut Context,
) -> Result<Tensor> {
    for addend in addends {
        let sum = tenrun_graph::evaluate(&Binary::Add, &[&value, addend], context)?.remove(0);
        context.recycle(std::mem::replace(&mut value, sum));
    }
    if activation != Unary::Identity {
        let result = tenrun_graph::evaluate(&activation, &[&value], context)?.remove(0);
        context.recycle(std::mem::replace(&mut value, result));
    }
    Ok(value)
}
