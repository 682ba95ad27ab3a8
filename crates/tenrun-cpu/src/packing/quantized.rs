use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Result};
use tenrun_ops::internals::{IntegerWeights, Product};
use tenrun_ops::{IntegerConv, IntegerMatMul, MatMul, QuantizedLayer};
use tenrun_tensor::{DType, Tensor};

use super::Weighted;

impl Weighted for QuantizedLayer {
    type Packed = IntegerWeights;

    fn weights(&self, _: usize) -> Range<usize> {
        0..Self::X
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        inputs: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<IntegerWeights>> {
        let x = if inputs[Self::X].dtype == DType::I16 { DType::I16 } else { DType::U8 };
        packed(&self.product, x, [weights[0], weights[1]], store).map(Some)
    }

    fn evaluate_with(
        &self,
        weights: &IntegerWeights,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.evaluate_packed(weights, inputs, None, outputs, context)
    }

    fn flops_with(&self, weights: &IntegerWeights, _: &[&Tensor], outputs: &[Tensor]) -> u64 {
        let depth = weights.shape.iter().product::<usize>() / weights.channels;
        2 * outputs[0].len() as u64 * depth as u64
    }
}

/// The operators that give exact sums, where all their inputs but the first are constant.
macro_rules! weighted_sums {
    ($operator:ty, $product:expr) => {
        impl Weighted for $operator {
            /// With the input's zero point.
            type Packed = (Product, IntegerWeights, Tensor);

            fn weights(&self, count: usize) -> Range<usize> {
                1..count
            }

            fn pack_weights(
                &self,
                weights: &[&Constant],
                inputs: &[Fact],
                store: &WeightStore,
            ) -> Result<Option<Self::Packed>> {
                let product: Product = $product(self);
                if !inputs
                    .try_into()
                    .is_ok_and(|inputs| IntegerWeights::suit_sums(&product, inputs))
                {
                    return Ok(None);
                }
                let packed = packed(&product, DType::U8, [weights[0], weights[2]], store)?;
                Ok(Some((product, packed, weights[1].load()?)))
            }

            fn evaluate_with(
                &self,
                (product, weights, zero_point): &Self::Packed,
                inputs: &[&Tensor],
                outputs: &mut [Tensor],
                context: &mut Context,
            ) -> Result<()> {
                weights.sum(product, [inputs[0], zero_point], &mut outputs[0], context)
            }
        }
    };
}
weighted_sums!(IntegerMatMul, |_| Product::Dense(MatMul::default()));
weighted_sums!(IntegerConv, |conv: &IntegerConv| Product::Conv(conv.plain()));

/// Packs weights and their zero points, for levels of bytes or of `int16`.
pub(super) fn packed(
    product: &Product,
    levels: DType,
    weights: [&Constant; 2],
    store: &WeightStore,
) -> Result<IntegerWeights> {
    let tensors = store.tensors(&weights, ("integer", product.layout(), levels), || {
        let weights = [&weights[0].load()?, &weights[1].load()?];
        Ok(IntegerWeights::pack(product, levels, weights, &mut Context::serial())?.into_tensors())
    })?;
    IntegerWeights::from_tensors(product, weights[0].shape(), tensors)
}
