use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Result};
use tenrun_ops::Recurrent;
use tenrun_ops::internals::{FloatMatrices, RecurrentLevels, RecurrentWeights};
use tenrun_tensor::{DType, Tensor};

use super::{Weighted, quantized};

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
        if let [levels, _, scales, zero_points] = *weights {
            let weights = quantized::packed(
                &RecurrentLevels::PRODUCT,
                DType::U8,
                [levels, zero_points],
                store,
            )?;
            return Ok(Some(RecurrentWeights::Levels(RecurrentLevels {
                weights,
                scales: scales.load()?,
            })));
        }
        if weights[0].dtype() != DType::F32 {
            return Ok(None);
        }
        let pack = || {
            let (recurrent, projection) = (weights[0].load()?, weights[1].load()?);
            FloatMatrices::new(&self.cell, &recurrent, &projection, &mut Context::serial())?
                .into_tensors()
        };
        let tensors = store.tensors(weights, ("recurrent", self.cell), pack)?;
        Ok(Some(RecurrentWeights::Floats(FloatMatrices::from_tensors(tensors)?)))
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
