//! An operator that does not fit what is known of its inputs.

use std::sync::Arc;

use tenrun_tensor::{DType, Tensor};

use crate::{Context, Fact, Facts, Memory, Operator, Result};

/// It may sit in a branch that is never taken, so it fails only if it runs. Meanwhile no pass or back
/// end may know it for what it is, since they rely on the checks of its shape rule.
#[derive(Debug)]
pub struct Misfit(pub Arc<dyn Operator>);

impl Operator for Misfit {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        self.0.infer(inputs)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.0.evaluate(inputs, outputs, context)
    }

    fn memory(&self, dtype: DType) -> Memory {
        match self.0.memory(dtype) {
            Memory::InPlace => Memory::Provided,
            other => other,
        }
    }

    fn is_stateful(&self) -> bool {
        self.0.is_stateful()
    }
}
