use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Result};
use tenrun_ops::Recurrent;
use tenrun_ops::internals::RecurrentWeights;
use tenrun_tensor::{DType, Tensor};

use super::Weighted;

impl Weighted for Recurrent {
    type Packed = RecurrentWeights;

    fn weights(&self, count: usize) -> Range<usize> {
        Self::MATRICES..count
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        _: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<RecurrentWeights>> {
        if weights[0].dtype() != DType::F32 {
            return Ok(None);
        }
        let pack = || {
            let (recurrent, projection) = (weights[0].load()?, weights[1].load()?);
            RecurrentWeights::new(&self.cell, &recurrent, &projection, &mut Context::serial())?
                .into_tensors()
        };
        RecurrentWeights::from_tensors(store.tensors(weights, ("recurrent", self.cell), pack)?)
            .map(Some)
    }

    fn evaluate_with(
        &self,
        weights: &RecurrentWeights,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.evaluate_packed(weights, inputs, outputs, context)
    }
}
