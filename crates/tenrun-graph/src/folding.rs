//! Turns a node whose inputs are all constant into constants.

use std::sync::Arc;

use tenrun_tensor::Limits;

use crate::constant::{SMALL, evaluate_on};
use crate::{Constant, ErrorKind, Fact, Operator, Result};

/// Which nodes a builder folds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Folding {
    /// Those on small tensors, such as shapes and axes.
    #[default]
    Small,
    /// All within the growth limit. Large results are computed only when they are loaded, so that
    /// a chain of changes to a weight never holds more than that one weight in memory.
    All,
}

pub(crate) fn fold(
    operator: &Arc<dyn Operator>,
    inputs: Vec<Option<Constant>>,
    outputs: &[Fact],
    folding: Folding,
) -> Result<Option<Vec<Constant>>> {
    let Some(inputs) = inputs.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
    let input_facts: Vec<_> = inputs.iter().map(Constant::fact).collect();
    let is_small = |fact: &Fact| fact.element_count().known().is_some_and(|count| count <= SMALL);
    let worthwhile = match folding {
        Folding::Small => operator.folds_early() && input_facts.iter().chain(outputs).all(is_small),
        Folding::All => {
            let allowance = Limits::current().folding_growth;
            total_bytes(outputs) <= total_bytes(&input_facts).saturating_add(allowance)
        }
    };
    // A variant's content is known from its producer, and a constant would forget it.
    if !worthwhile || operator.is_stateful() || outputs.iter().any(|it| it.dtype.size().is_none()) {
        return Ok(None);
    }
    match constants(operator.clone(), inputs, outputs) {
        // The node may sit in a branch that is never taken, so it fails only if it runs.
        Err(error) if error.kind() == ErrorKind::Invalid => Ok(None),
        folded => folded.map(Some),
    }
}

/// Unknown sizes count as too large.
fn total_bytes(facts: &[Fact]) -> usize {
    let bytes = |fact: &Fact| fact.element_count() * fact.dtype.size().unwrap_or(1);
    facts.iter().map(bytes).sum::<crate::Dim>().known().unwrap_or(usize::MAX)
}

fn constants(
    operator: Arc<dyn Operator>,
    inputs: Vec<Constant>,
    outputs: &[Fact],
) -> Result<Vec<Constant>> {
    if let [only] = outputs
        && let Some(shape) = only.shape()
    {
        return Ok(vec![Constant::folded(only.dtype, shape, operator, inputs)?]);
    }
    Ok(evaluate_on(&*operator, &inputs)?.into_iter().map(Constant::from).collect())
}
