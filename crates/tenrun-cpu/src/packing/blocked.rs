use std::ops::Range;

use smallvec::SmallVec;
use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Result, invalid};
use tenrun_kernels::{BlockedLayout, BlockedProduct, Cpu, Epilogue, multiply_blocked};
use tenrun_ops::BlockedMatMul;
use tenrun_ops::internals::{BlockedWeights, OnCpu};
use tenrun_tensor::Tensor;

use super::{Weighted, gathered};
use crate::operators::BlockedSiblings;

impl Weighted for BlockedMatMul {
    type Packed = BlockedWeights;

    fn weights(&self, _: usize) -> Range<usize> {
        1..self.operand_count()
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        _: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<BlockedWeights>> {
        packed(self, weights, store).map(Some)
    }

    fn evaluate_with(
        &self,
        weights: &BlockedWeights,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.evaluate_packed(inputs[0], weights, &inputs[1..], &mut outputs[0], context)
    }
}

impl Weighted for BlockedSiblings {
    /// Each member's weights, and its bias.
    type Packed = Vec<(BlockedWeights, Option<Tensor>)>;

    fn weights(&self, count: usize) -> Range<usize> {
        1..count
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        _: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<Self::Packed>> {
        let pack = |(product, own): (&BlockedMatMul, &[&Constant])| {
            let (weights, bias) = own.split_at(product.operand_count() - 1);
            Ok((packed(product, weights, store)?, bias.first().map(|it| it.load()).transpose()?))
        };
        self.members(weights).map(pack).collect::<Result<_>>().map(Some)
    }

    fn evaluate_with(
        &self,
        members: &Self::Packed,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let mut products = SmallVec::<[_; 4]>::new();
        for (((weights, bias), member), output) in members.iter().zip(&self.0).zip(outputs) {
            let epilogue = Epilogue {
                bias: bias.as_ref().map(Tensor::as_slice).transpose()?,
                residual: None,
                activation: member.activation,
            };
            let (words, output) = (weights.words.as_slice()?, output.as_mut_slice()?);
            products.push(BlockedProduct::new(&weights.layout, words, &epilogue, output));
        }
        let (x, matrix) = (inputs[0].as_slice()?, self.0[0].product.matrix);
        let room = matrix.scratch_len(&context.cpu(), x.len() / matrix.depth);
        context.with_scratch(room, |cpu, scratch| multiply_blocked(cpu, x, &products, scratch))
    }
}

fn packed(
    product: &BlockedMatMul,
    weights: &[&Constant],
    store: &WeightStore,
) -> Result<BlockedWeights> {
    let [choices, words] = store.tensors(weights, product.matrix, || {
        let weights = weights.iter().map(|it| it.load()).collect::<Result<Vec<_>>>()?;
        let packed = product.pack(&Vec::from_iter(&weights), &Cpu::serial())?;
        Ok([packed.layout.choices().into(), gathered(packed.words, store)?])
    })?;
    let layout = BlockedLayout::with_choices(product.matrix, choices.as_slice()?);
    let layout = layout.ok_or_else(|| invalid!("blocked weights cannot be packed as {choices}"))?;
    Ok(BlockedWeights { layout, words })
}
