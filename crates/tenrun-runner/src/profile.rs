use std::collections::BTreeMap;
use std::time::Duration;

use tenrun_tensor::{Shape, Tensor};

use crate::program::{Step, Work};

/// The time and work of one step, summed over its calls.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StepProfile {
    /// The name of the model's node that the step ends with.
    pub name: String,
    /// The operator that runs, after fusion.
    pub operator: String,
    /// The shapes of the first call's outputs.
    pub output_shapes: Vec<Shape>,
    /// How often it ran.
    pub calls: u64,
    /// How long that took.
    pub time: Duration,
    /// Floating-point operations, for the operators that count them.
    pub flops: u64,
    /// The size of the inputs and outputs, without packed weights.
    pub bytes: u64,
}

#[derive(Default)]
pub struct Profiler {
    steps: BTreeMap<usize, StepProfile>,
}

impl Profiler {
    pub fn record(&mut self, step: &Step, time: Duration, inputs: &[&Tensor], outputs: &[Tensor]) {
        let profile = self.steps.entry(step.id).or_insert_with(|| StepProfile {
            name: step.name.to_string(),
            operator: step.operator_name().into(),
            output_shapes: outputs.iter().map(|output| output.shape().clone()).collect(),
            ..StepProfile::default()
        });
        profile.calls += 1;
        profile.time += time;
        let tensors = inputs.iter().copied().chain(outputs);
        profile.bytes +=
            tensors.map(|it| (it.len() * it.dtype().size().unwrap_or(0)) as u64).sum::<u64>();
        if let Work::Compute(operator, _) | Work::Dispatch(operator, _) = &step.work {
            profile.flops += operator.flops(inputs, outputs);
        }
    }

    /// In running order: steps are numbered from the last.
    pub fn finish(self) -> Vec<StepProfile> {
        self.steps.into_values().rev().collect()
    }
}
