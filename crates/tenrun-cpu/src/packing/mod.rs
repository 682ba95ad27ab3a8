//! Lays constant weights out for the kernels once, when a model is loaded.

pub mod bf16;
mod blocked;
pub mod conv;
mod dense;
#[cfg(target_os = "linux")]
mod huge_pages;
pub mod matrix;
mod quantized;
mod recurrent;
mod width;

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use tenrun_graph::backend::{Bound, WeightStore};
use tenrun_graph::ir::{Node, Values};
use tenrun_graph::{Constant, Context, Fact, Facts, Operator, Result};
use tenrun_ops::{
    BlockedMatMul, Conv, ConvTranspose, IntegerConv, IntegerMatMul, MatMul, QuantizedLayer,
    Recurrent,
};
use tenrun_tensor::Tensor;

#[cfg(target_os = "linux")]
use self::huge_pages::gathered;
use crate::operators::{BlockedSiblings, ConvChain, QuantizedResidual, SeparableConv, TiedGather};

/// An operator whose kernel takes some of its inputs packed.
pub trait Weighted: Operator + Clone {
    type Packed: Debug + Send + Sync;

    /// Which of `count` inputs are the weights.
    fn weights(&self, count: usize) -> Range<usize>;

    /// The packed `weights`, unless no kernel suits them. `inputs` describes all inputs.
    fn pack_weights(
        &self,
        weights: &[&Constant],
        inputs: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<Self::Packed>>;

    /// The evaluation, given the other inputs.
    fn evaluate_with(
        &self,
        weights: &Self::Packed,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()>;

    /// The floating-point operations of one evaluation, given the other inputs.
    fn flops_with(&self, _: &Self::Packed, inputs: &[&Tensor], outputs: &[Tensor]) -> u64 {
        self.flops(inputs, outputs)
    }
}

/// Only Linux has huge pages on request.
#[cfg(not(target_os = "linux"))]
fn gathered(packed: Tensor, _: &WeightStore) -> Result<Tensor> {
    Ok(packed)
}

pub fn bind(node: &Node, values: &Values, store: &WeightStore) -> Result<Option<Bound>> {
    let table = [
        bind_as::<BlockedMatMul>,
        bind_as::<BlockedSiblings>,
        bind_as::<Conv>,
        bind_as::<ConvChain>,
        bind_as::<ConvTranspose>,
        bind_as::<IntegerConv>,
        bind_as::<IntegerMatMul>,
        bind_as::<MatMul>,
        bind_as::<QuantizedLayer>,
        bind_as::<QuantizedResidual>,
        bind_as::<Recurrent>,
        bind_as::<SeparableConv>,
        bind_as::<TiedGather>,
    ];
    table.iter().find_map(|bind| bind(node, values, store).transpose()).transpose()
}

fn bind_as<O: Weighted>(
    node: &Node,
    values: &Values,
    store: &WeightStore,
) -> Result<Option<Bound>> {
    let Some(operator) = node.downcast::<O>() else { return Ok(None) };
    bind_operator(operator, node, values, store, |weights| Ok(weights.clone()))
}

/// Binds `operator` in the node's place, with its weights as `prepare` makes them.
fn bind_operator<O: Weighted>(
    operator: &O,
    node: &Node,
    values: &Values,
    store: &WeightStore,
    prepare: fn(&Constant) -> Result<Constant>,
) -> Result<Option<Bound>> {
    let facts = Vec::from_iter(node.inputs.iter().map(|&input| values[input].fact.clone()));
    let absorbed = operator.weights(facts.len());
    let weights = node.inputs[absorbed.clone()].iter().map(|&it| values[it].constant.as_ref());
    let Some(weights) = weights.collect::<Option<Vec<_>>>() else { return Ok(None) };
    // A branch that is never taken may have weights of the wrong shape.
    if operator.infer(&Facts::new(&facts, &[])).is_err() {
        return Ok(None);
    }
    let weights = weights.into_iter().map(prepare).collect::<Result<Vec<_>>>()?;
    let Some(packed) = operator.pack_weights(&Vec::from_iter(&weights), &facts, store)? else {
        return Ok(None);
    };
    let operator = WithWeights {
        operator: operator.clone(),
        packed,
        position: absorbed.start,
        facts: facts[absorbed.clone()].to_vec(),
    };
    let inputs = (0..facts.len()).filter(|input| !absorbed.contains(input)).collect();
    Ok(Some(Bound { operator: Arc::new(operator), inputs }))
}

/// An operator that holds its weights, and takes only its other inputs.
#[derive(Debug)]
struct WithWeights<O: Weighted> {
    operator: O,
    packed: O::Packed,
    /// Where the weights were among the inputs, and what they were.
    position: usize,
    facts: Vec<Fact>,
}

impl<O: Weighted> Operator for WithWeights<O> {
    fn name(&self) -> &str {
        self.operator.name()
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        inputs.with_inserted(self.position, &self.facts, |all| self.operator.infer(all))
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.operator.evaluate_with(&self.packed, inputs, outputs, context)
    }

    fn flops(&self, inputs: &[&Tensor], outputs: &[Tensor]) -> u64 {
        self.operator.flops_with(&self.packed, inputs, outputs)
    }
}
