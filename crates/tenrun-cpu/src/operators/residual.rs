use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Facts, Operator, Result, invalid};
use tenrun_ops::QuantizedLayer;
use tenrun_ops::internals::{IntegerWeights, level_type};
use tenrun_tensor::Tensor;

use super::QuantizedBinary;
use crate::packing::Weighted;

/// Takes a [`QuantizedLayer`]'s inputs and then a residual, which it adds to the layer's bytes while
/// they are in the cache. The layer still rounds to its own levels first, as the file says.
#[derive(Clone, Debug, PartialEq)]
pub struct QuantizedResidual {
    /// It gives bytes, which are the sum's first operand.
    pub layer: QuantizedLayer,
    /// The addition.
    pub sum: QuantizedBinary,
}

impl Operator for QuantizedResidual {
    fn name(&self) -> &str {
        self.layer.name()
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let (residual, own) = inputs.split_last().ok_or_else(|| invalid!("needs inputs"))?;
        let result = self.layer.infer(&Facts::new(own, &[]))?.remove(0);
        self.sum.infer(&Facts::new(&[result, residual.clone()], &[]))
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (own, residual) = inputs.split_at(inputs.len() - 1);
        let result = tenrun_graph::evaluate(&self.layer, own, context)?;
        self.sum.evaluate(&[&result[0], residual[0]], outputs, context)
    }
}

impl Weighted for QuantizedResidual {
    type Packed = IntegerWeights;

    fn weights(&self, count: usize) -> Range<usize> {
        self.layer.weights(count - 1)
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        inputs: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<IntegerWeights>> {
        self.layer.pack_weights(weights, inputs, store)
    }

    fn evaluate_with(
        &self,
        weights: &IntegerWeights,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (own, residual) = (&inputs[..inputs.len() - 1], inputs[inputs.len() - 1]);
        let shape = self.layer.product.course(own[0].shape(), &weights.shape)?.1;
        if shape == *residual.shape() {
            let residual = Some((&self.sum.0, residual.as_bytes()?));
            return self.layer.evaluate_packed(weights, own, residual, outputs, context);
        }
        let mut result = [context.allocate(level_type(self.sum.0.inputs[0]), &shape)?];
        self.layer.evaluate_packed(weights, own, None, &mut result, context)?;
        self.sum.evaluate(&[&result[0], residual], outputs, context)?;
        result.into_iter().for_each(|dead| context.recycle(dead));
        Ok(())
    }

    fn flops_with(&self, weights: &IntegerWeights, inputs: &[&Tensor], outputs: &[Tensor]) -> u64 {
        self.layer.flops_with(weights, inputs, outputs)
    }
}
