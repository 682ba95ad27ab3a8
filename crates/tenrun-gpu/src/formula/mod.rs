//! Elementwise operators of any types, joined so that they take one dispatch.
//!
//! The CPU's `Elementwise` has only `float32` arithmetic. On a GPU every step costs a dispatch, so
//! casts, comparisons and quantization are worth joining too.

mod code;

use std::sync::Arc;

pub use code::{Code, activation, number_type};
use tenrun_graph::{Context, Fact, Facts, Operator, Result, Role, evaluate, invalid};
use tenrun_tensor::Tensor;

/// Applies operators to its inputs and to each other's results, and gives the last result.
#[derive(Clone, Debug, Default)]
pub struct Formula {
    terms: Vec<Term>,
}

#[derive(Clone, Debug)]
struct Term {
    operator: Arc<dyn Operator>,
    operands: Vec<Operand>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Input(usize),
    /// The result of an earlier term.
    Term(usize),
}

impl Formula {
    /// One operator with so many inputs.
    pub fn of(operator: Arc<dyn Operator>, inputs: usize) -> Self {
        Self { terms: vec![Term { operator, operands: (0..inputs).map(Operand::Input).collect() }] }
    }

    /// Appends the terms of `other`, each of whose inputs stands for an operand, and gives its result.
    pub fn extend(&mut self, other: &Self, mut input: impl FnMut(usize) -> Operand) -> Operand {
        let first = self.terms.len();
        for Term { operator, operands } in &other.terms {
            let moved = |operand: &Operand| match *operand {
                Operand::Input(at) => input(at),
                Operand::Term(at) => Operand::Term(first + at),
            };
            self.terms.push(Term {
                operator: operator.clone(),
                operands: operands.iter().map(moved).collect(),
            });
        }
        Operand::Term(self.terms.len() - 1)
    }

    /// Gives `apply` each operator in turn, with what its operands have become.
    fn fold<T: Clone>(
        &self,
        inputs: &[T],
        mut apply: impl FnMut(&dyn Operator, &[T]) -> Result<T>,
    ) -> Result<T> {
        let mut results = Vec::new();
        for Term { operator, operands } in &self.terms {
            let value = |operand: &Operand| match *operand {
                Operand::Input(at) => inputs.get(at).cloned(),
                Operand::Term(at) => results.get(at).cloned(),
            };
            let operands = operands.iter().map(value).collect::<Option<Vec<T>>>();
            results.push(apply(
                &**operator,
                &operands.ok_or_else(|| invalid!("an input is missing"))?,
            )?);
        }
        results.pop().ok_or_else(|| invalid!("a formula needs a term"))
    }
}

fn only<T>(mut results: Vec<T>) -> Result<T> {
    results
        .pop()
        .filter(|_| results.is_empty())
        .ok_or_else(|| invalid!("a term must have one result"))
}

impl Operator for Formula {
    fn name(&self) -> &str {
        match &self.terms[..] {
            [only] => only.operator.name(),
            _ => "Formula",
        }
    }

    fn role(&self) -> Role {
        Role::Maps
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        Ok(vec![
            self.fold(inputs, |operator, facts| only(operator.infer(&Facts::new(facts, &[]))?))?,
        ])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let inputs = Vec::from_iter(inputs.iter().copied().cloned());
        outputs[0] = self.fold(&inputs, |operator, operands| {
            only(evaluate(operator, &Vec::from_iter(operands), context)?)
        })?;
        Ok(())
    }
}
