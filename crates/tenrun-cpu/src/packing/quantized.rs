use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Result};
use tenrun_ops::QuantizedLayer;
use tenrun_ops::internals::IntegerWeights;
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
        let x = inputs[Self::X].dtype;
        let pack =
            || self.pack(x, [&weights[0].load()?, &weights[1].load()?], &mut Context::serial());
        store.packed(weights, (self.product.layout(), x == DType::I16), pack).map(Some)
    }

    fn evaluate_with(
        &self,
        weights: &IntegerWeights,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.evaluate_packed(weights, inputs, outputs, context)
    }

    fn flops_with(&self, weights: &IntegerWeights, _: &[&Tensor], outputs: &[Tensor]) -> u64 {
        let depth = weights.shape.iter().product::<usize>() / weights.channels;
        2 * outputs[0].len() as u64 * depth as u64
    }
}
