//! Finds the outputs' shapes without running the model.

use tenrun_graph::{Context, Fact, Facts, Operator, Result, catching_panics, evaluate};
use tenrun_tensor::Tensor;

use crate::program::{Program, Read, Routine, Work};

/// A fact, and the value too if it follows from shapes and constants.
type Knowledge = (Fact, Option<Tensor>);

/// What the shapes of `inputs` tell about the routine's outputs.
pub fn predict(program: &Program, routine: &Routine, inputs: &[Tensor]) -> Result<Vec<Fact>> {
    let mut slots: Vec<Knowledge> = program.slots.iter().map(|fact| (fact.clone(), None)).collect();
    for (&slot, input) in routine.inputs.iter().zip(inputs) {
        slots[slot].0.dims = Fact::of(input).dims;
    }
    Ok(walk(program, routine, &mut slots)?.into_iter().map(|(fact, _)| fact).collect())
}

fn walk(program: &Program, routine: &Routine, slots: &mut [Knowledge]) -> Result<Vec<Knowledge>> {
    let look_up = |slots: &[Knowledge], read: &Read| match *read {
        Read::Constant(at) => {
            (Fact::of(&program.constants[at]), Some(program.constants[at].clone()))
        }
        Read::Shared(slot) | Read::Last(slot) => slots[slot].clone(),
    };
    for step in &routine.steps {
        let inputs = Vec::from_iter(step.inputs.iter().map(|read| look_up(slots, read)));
        let outputs = match &step.work {
            Work::Compute(operator, _) | Work::Dispatch(operator, _) => {
                let is_on_host = matches!(step.work, Work::Compute(..));
                catching_panics(|| propagate(&**operator, inputs, is_on_host))
                    .map_err(|error| error.in_node(&step.name, operator.name()))?
            }
            Work::Download => inputs,
            Work::If(branches) => either(program, branches, inputs[0].1.as_ref(), slots),
            Work::While(_) => Vec::new(),
        };
        step.outputs.iter().zip(outputs).for_each(|(&slot, output)| slots[slot] = output);
    }
    Ok(routine.outputs.iter().map(|read| look_up(slots, read)).collect())
}

/// What holds for the outputs of each branch that may be taken. One that fails has none.
fn either(
    program: &Program,
    branches: &[Routine; 2],
    condition: Option<&Tensor>,
    slots: &mut [Knowledge],
) -> Vec<Knowledge> {
    let holds = condition.and_then(|it| it.item::<bool>().ok());
    let possible = branches.iter().zip([true, false]).filter(|(_, it)| holds != Some(&!it));
    let outcomes = possible.filter_map(|(branch, _)| walk(program, branch, slots).ok());
    let merge = |then: Vec<Knowledge>, otherwise: Vec<Knowledge>| {
        let pairs = then.iter().zip(&otherwise);
        pairs.map_while(|(a, b)| Some((a.0.either(&b.0).ok()?, None))).collect()
    };
    outcomes.reduce(merge).unwrap_or_default()
}

fn propagate(
    operator: &dyn Operator,
    inputs: Vec<Knowledge>,
    is_on_host: bool,
) -> Result<Vec<Knowledge>> {
    let (facts, values): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
    let values: Vec<_> = values.iter().map(Option::as_ref).collect();
    let outputs = operator.infer(&Facts::new(&facts, &values))?;
    let is_short = |fact: &Fact| fact.element_count().known().is_some_and(|count| count <= 64);
    let computable = values.into_iter().collect::<Option<Vec<_>>>().filter(|_| is_on_host);
    let results =
        match computable.filter(|_| !operator.is_stateful() && outputs.iter().all(is_short)) {
            Some(values) => evaluate(operator, &values, &mut Context::serial())?,
            None => Vec::from_iter(operator.value_from_shapes(&facts)),
        };
    let mut results = results.into_iter();
    Ok(outputs.into_iter().map(|fact| (fact, results.next())).collect())
}
