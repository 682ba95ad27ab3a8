//! What a step remembers of its last inputs, so that its shape rule runs only when they change.

use tenrun_graph::{Fact, Facts, Operator, Result, ensure};
use tenrun_tensor::{DType, Shape, Tensor};

use crate::program::{Program, Read, Step};

/// Comparing more elements than this costs as much as the shape rule.
const MOST_REMEMBERED: usize = 64;

#[derive(Default)]
pub struct Preparation {
    is_reusable: bool,
    inputs: Vec<(DType, Shape)>,
    /// The inputs whose elements the shape rule read, by position.
    consulted: Vec<(usize, Tensor)>,
    /// `None` where the operator decides the shape.
    pub outputs: Vec<Option<(DType, Shape)>>,
    /// Whether every output is empty, so that there is nothing to evaluate.
    pub is_idle: bool,
}

impl Preparation {
    /// Runs the shape rule, unless the inputs are like the last ones.
    #[inline(always)]
    pub fn update(
        &mut self,
        program: &Program,
        step: &Step,
        operator: &dyn Operator,
        inputs: &[&Tensor],
    ) -> Result<()> {
        if !self.fits(inputs) {
            *self = Self::new(program, step, operator, inputs)?;
        }
        Ok(())
    }

    #[inline]
    fn fits(&self, inputs: &[&Tensor]) -> bool {
        // Shapes are too short for a call to `memcmp` to pay.
        let is_same = |((dtype, shape), input): (&(DType, Shape), &&Tensor)| {
            let (shape, given) = (&shape[..], &input.shape()[..]);
            *dtype == input.dtype()
                && shape.len() == given.len()
                && shape.iter().zip(given).all(|(a, b)| a == b)
        };
        self.is_reusable
            && self.inputs.iter().zip(inputs).all(is_same)
            && self.consulted.iter().all(|(position, value)| inputs[*position] == value)
    }

    fn new(
        program: &Program,
        step: &Step,
        operator: &dyn Operator,
        inputs: &[&Tensor],
    ) -> Result<Self> {
        let fact = |(input, read): (&&Tensor, &Read)| match *read {
            Read::Constant(_) => Fact::of(input),
            Read::Shared(slot) | Read::Last(slot) => {
                Fact { content: program.slots[slot].content.clone(), ..Fact::of(input) }
            }
        };
        let facts: Vec<_> = inputs.iter().zip(&step.inputs).map(fact).collect();
        let values: Vec<_> = inputs.iter().copied().map(Some).collect();
        let facts = Facts::new(&facts, &values);
        let outputs = operator.infer(&facts)?;
        ensure!(outputs.len() == step.outputs.len(), "the number of outputs changed");
        let mut preparation = Self {
            is_reusable: true,
            inputs: inputs.iter().map(|input| (input.dtype(), input.shape().clone())).collect(),
            consulted: Vec::new(),
            outputs: outputs.iter().map(|fact| Some((fact.dtype, fact.shape()?))).collect(),
            is_idle: !operator.is_stateful()
                && outputs.iter().all(|fact| fact.element_count().known() == Some(0)),
        };
        for position in
            facts.consulted().filter(|&at| !matches!(step.inputs[at], Read::Constant(_)))
        {
            // A copy, because a clone would keep the input's memory from being reused.
            let input = inputs[position];
            match input.as_bytes() {
                Ok(bytes) if input.len() <= MOST_REMEMBERED => {
                    let copy = Tensor::from_bytes(input.dtype(), input.shape(), bytes)?;
                    preparation.consulted.push((position, copy));
                }
                _ => preparation.is_reusable = false,
            }
        }
        Ok(preparation)
    }
}
