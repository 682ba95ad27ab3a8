use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Result};
use tenrun_kernels::Cpu;
use tenrun_ops::BlockedMatMul;
use tenrun_tensor::Tensor;

use super::{Weighted, gathered};

impl Weighted for BlockedMatMul {
    type Packed = Tensor;

    fn weights(&self, count: usize) -> Range<usize> {
        1..count
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        _: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<Tensor>> {
        let pack = || {
            let weights = weights.iter().map(|it| it.load()).collect::<Result<Vec<_>>>()?;
            gathered(self.pack(&Vec::from_iter(&weights), &Cpu::serial())?, store)
        };
        store.packed(weights, self, pack).map(Some)
    }

    fn evaluate_with(
        &self,
        weights: &Tensor,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.evaluate_packed(inputs[0], weights, &mut outputs[0], context)
    }
}
