//! Operators that run other subgraphs.

use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        many("IF", branch),
        many("WHILE", repeat),
        many("STABLEHLO_CASE", |it| {
            choose(it, 0, &it.options::<options::StableHloCase>()?.branches)
        }),
        many("STABLEHLO_COMPOSITE", decompose),
        // Its subgraph is part of the initializer.
        many("CALL_ONCE", |_| Ok(Vec::new())),
    ]
}

fn branch(node: &Node) -> Result<Vec<Value>> {
    let options::If { then_subgraph, else_subgraph } = node.options()?;
    let (condition, inputs) = (node.raw(0)?, node.all_raw()?);
    node.conditional(condition, |holds| {
        node.scope.program.call(if holds { then_subgraph } else { else_subgraph }, &inputs[1..])
    })
}

/// Halves the `branches`, of which the first has the index `first`. An index out of range, on
/// either side, means the last.
fn choose(node: &Node, first: i64, branches: &[usize]) -> Result<Vec<Value>> {
    ensure!(!branches.is_empty(), "there is no branch");
    let index = node.raw(0)?;
    if let &[only] = branches {
        return node.scope.program.call(only, &node.all_raw()?[1..]);
    }
    let (lower, upper) = branches.split_at(branches.len() / 2);
    let (index, middle) = (node.cast(index, DType::U32)?, first + lower.len() as i64);
    node.conditional(node.binary(Compare::Less, index, middle)?, |is_lower| {
        if is_lower { choose(node, first, lower) } else { choose(node, middle, upper) }
    })
}

/// Values that the body only passes on are not carried: weights stay constants, and handles known.
fn repeat(node: &Node) -> Result<Vec<Value>> {
    let options::While { cond_subgraph, body_subgraph } = node.options()?;
    let (program, initial) = (node.scope.program, node.all_raw()?);
    let body = program.model.subgraph(body_subgraph)?;
    let (count, given) = (initial.len(), body.outputs.len());
    ensure!(count == given, "the loop has {count} values, but its body gives {given}");
    let changes = |&position: &usize| body.inputs.get(position) != body.outputs.get(position);
    let changing: Vec<_> = (0..count).filter(changes).collect();
    let carried_of = |all: &[Value]| Vec::from_iter(changing.iter().map(|&it| all[it]));
    let all_of = |carried: &[Value]| {
        let mut all = initial.clone();
        changing.iter().zip(carried).for_each(|(&position, &value)| all[position] = value);
        all
    };
    let condition = |all: &[Value]| match program.call(cond_subgraph, all)?[..] {
        [only] => Ok(only),
        ref other => Err(invalid!("the loop's condition has {} outputs", other.len())),
    };
    let last = node.repeat_while(condition(&initial)?, &carried_of(&initial), |carried| {
        let next = carried_of(&program.call(body_subgraph, &all_of(carried))?);
        Ok((condition(&all_of(&next))?, next))
    })?;
    Ok(all_of(&last))
}

fn decompose(node: &Node) -> Result<Vec<Value>> {
    let options::StableHloComposite { decomposition_subgraph, .. } = node.options()?;
    node.scope.program.call(decomposition_subgraph, &node.all_raw()?)
}
