//! Follows the rows through one operator.

use tenrun_graph::ir::Node;
use tenrun_graph::{Context, Fact, Facts, Memory, Operator, OutputAxis, Reach, evaluate};
use tenrun_tensor::Tensor;

use super::traced::{Batch, Place, Side, Traced, stride};

/// The most elements of a value that is computed from shapes, such as a table of positions.
pub const LARGEST_COMPUTED: usize = 1 << 18;

/// An operator on its inputs, as part of `node`.
pub struct Step<'s, 'a> {
    pub batch: Batch,
    pub node: &'a Node,
    pub operator: &'s dyn Operator,
    pub inputs: &'s [&'s Traced<'a>],
}

impl<'a> Step<'_, 'a> {
    /// `None` if the operator would fail, or its inputs are lost.
    pub fn outputs(&self) -> Option<Vec<Traced<'a>>> {
        let together = Call::new(self.inputs.iter().map(|it| &it.together));
        let results = together.results(self.operator)?;
        if self.inputs.iter().all(|it| it.is_shared()) {
            return Some(results.into_iter().map(Traced::shared).collect());
        }
        let alone = Call::new(self.inputs.iter().map(|it| &it.alone)).results(self.operator)?;
        let cause = self.inputs.iter().find_map(|it| it.cause()).unwrap_or(self.node);
        let trace = |(position, (own, alone))| {
            let output = Traced { together: own, alone, place: Place::Mixed(Some(cause)) };
            let place = self.place(&together.facts(), position, &output);
            let place = place.or_else(|| self.place_of_picks(&output)).unwrap_or(output.place);
            Traced { place, ..output }
        };
        Some(results.into_iter().zip(alone).enumerate().map(trace).collect())
    }

    fn place(&self, facts: &Facts, position: usize, output: &Traced) -> Option<Place<'a>> {
        if output.together.value.is_some() && output.together == output.alone {
            return Some(Place::Shared);
        }
        let (shape, single_shape) = output.shapes()?;
        if self.operator.memory(facts.first()?.dtype) == Memory::View {
            let place = self.inputs[0].place;
            let holds = matches!(place, Place::Rows { .. }) || shape == single_shape;
            return (holds && !matches!(place, Place::Mixed(_))).then_some(place);
        }
        (0..shape.len()).filter(|&axis| self.batch.could_run_along(output, axis, 1)).find_map(
            |axis| {
                let reach =
                    self.operator.reach(facts, OutputAxis::new(position, axis, shape.len()))?;
                let reach = reach.into_iter().chain(std::iter::repeat(Reach::Whole));
                let inputs = Vec::from_iter(self.inputs.iter().copied().zip(reach));
                // Where no input has rows, as when a constant is expanded, one round fills the axis.
                let mut turns =
                    inputs.iter().filter_map(turn).chain([shape[axis] / self.batch.rows]);
                let turn = turns.find(|&turn| {
                    self.batch.could_run_along(output, axis, turn)
                        && inputs.iter().all(|input| self.serves(input, shape[axis], turn))
                })?;
                Some(Place::Rows { run: stride(&shape, axis).saturating_mul(turn) })
            },
        )
    }

    /// Whether an input gives each row of an output axis of size `len` only what is its own.
    fn serves(&self, &(input, reach): &(&Traced, Reach), len: usize, turn: usize) -> bool {
        match reach {
            Reach::Along(axis) => {
                input.together.fact.dims().and_then(|dims| dims.get(axis)) == Some(&len.into())
                    && self.batch.runs_along(input, axis, turn)
            }
            // Their whole effect is on the output's shapes, which have been checked.
            Reach::Sizes => true,
            _ => input.is_shared(),
        }
    }
}

/// How many indices each row would have in turn along the axis that is reached.
fn turn(&(input, reach): &(&Traced, Reach)) -> Option<usize> {
    let (Place::Rows { run }, Reach::Along(axis)) = (input.place, reach) else { return None };
    run.checked_div(stride(&input.together.fact.shape()?, axis))
}

/// An operator's inputs in one of the two calls.
struct Call<'s> {
    facts: Vec<Fact>,
    values: Vec<Option<&'s Tensor>>,
}

impl<'s> Call<'s> {
    fn new(inputs: impl Iterator<Item = &'s Side>) -> Self {
        let (facts, values) = inputs.map(|it| (it.fact.clone(), it.value.as_ref())).unzip();
        Self { facts, values }
    }

    fn facts(&self) -> Facts<'_> {
        Facts::new(&self.facts, &self.values)
    }

    fn results(&self, operator: &dyn Operator) -> Option<Vec<Side>> {
        let facts = operator.infer(&self.facts()).ok()?;
        let sides = match self.compute(operator, &facts) {
            Some(tensors) => tensors
                .into_iter()
                .map(|it| Side { fact: Fact::of(&it), value: Some(it) })
                .collect(),
            None => facts.into_iter().map(|fact| Side { fact, value: None }).collect(),
        };
        Some(sides)
    }

    fn compute(&self, operator: &dyn Operator, outputs: &[Fact]) -> Option<Vec<Tensor>> {
        if let Some(value) = operator.value_from_shapes(&self.facts) {
            return Some(vec![value]);
        }
        let inputs = self.values.iter().copied().collect::<Option<Vec<_>>>()?;
        // A size that only evaluation tells, such as NonZero's, is bounded by the small inputs.
        let is_small = |fact: &Fact| {
            fact.content.is_none() && fact.element_count().known() <= Some(LARGEST_COMPUTED)
        };
        let is_worthwhile = !operator.is_stateful() && outputs.iter().all(is_small);
        is_worthwhile.then(|| evaluate(operator, &inputs, &mut Context::serial()).ok())?
    }
}
