//! The operators that only move elements, of any type. Each thread fetches four for the output.

mod concat;
mod gather;
mod pad;
mod range;
mod strided;

use std::sync::Arc;

use tenrun_graph::{Context, Memory, Operator, Result, unsupported};
use tenrun_ops::{RepeatHeads, Require};

use super::{Call, Candidate, Choice, Kernel};

pub(super) fn choose(candidate: &Candidate) -> Option<Choice> {
    let operator = candidate.node.operator()?;
    if operator.memory(candidate.fact(0).dtype) == Memory::View || candidate.node.is::<Require>() {
        return Some(Ok(Box::new(Untouched(operator.clone()))));
    }
    if let Some(repeat) = candidate.operator::<RepeatHeads>() {
        return Some(Ok(Box::new(repeat)));
    }
    let families = [concat::choose, gather::choose, pad::choose, range::choose, strided::choose];
    families.iter().find_map(|choose| choose(candidate))
}

/// An operator that passes its first input on without looking at the elements.
struct Untouched(Arc<dyn Operator>);

impl Kernel for Untouched {
    fn host_inputs(&self) -> &[usize] {
        &[1]
    }

    fn record(&self, Call { inputs, outputs, .. }: Call) -> Result<()> {
        self.0.evaluate(inputs, outputs, &mut Context::serial())
    }
}

impl Kernel for RepeatHeads {
    fn host_inputs(&self) -> &[usize] {
        &[1, 2]
    }

    fn record(&self, Call { inputs, outputs, .. }: Call) -> Result<()> {
        let results = Self::without_copying(inputs)?;
        outputs.clone_from_slice(
            &results.ok_or_else(|| unsupported!("the heads are not just repeated"))?,
        );
        Ok(())
    }
}
