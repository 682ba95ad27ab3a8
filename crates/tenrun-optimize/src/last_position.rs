//! Has a decoder compute the logits of its last position alone.
//!
//! Its last product, with the whole vocabulary, is a large part of reading a prompt, and all but one
//! row of the result is thrown away.

use std::collections::HashSet;

use tenrun_graph::ir::{Action, Block, Values};
use tenrun_graph::rewrite::{Folding, rewrite};
use tenrun_graph::{Facts, Graph, OutputAxis, Reach, Result, Role, Value};
use tenrun_ops::Build;

/// Of `[batch, positions, vocabulary]`.
const POSITIONS: usize = 1;

/// Shortens the output `logits` to its last position, where the graph shows that nothing else
/// changes. Otherwise it keeps all of them.
pub fn keep_last_position(graph: &mut Graph, logits: &str) -> Result<()> {
    let mut products = HashSet::new();
    for entry in &graph.entries {
        let position = entry.signature.outputs.iter().position(|port| port.name == logits);
        let output = position.map(|at| entry.block.outputs[at]);
        output.and_then(|it| find_products(&entry.block, &graph.values, it, &mut products));
    }
    rewrite(graph, Folding::Small, &mut |graph, node| {
        let Some(operator) =
            node.operator().filter(|_| node.outputs.iter().any(|it| products.contains(it)))
        else {
            return Ok(None);
        };
        let mut inputs = node.inputs.clone();
        inputs[0] = graph.slice(inputs[0], POSITIONS as i64, -1, i64::MAX)?;
        graph.apply_shared(operator.clone(), &inputs).map(Some)
    })
}

/// Goes back from `value` through steps that keep positions apart, and notes the first product.
fn find_products(
    block: &Block,
    values: &Values,
    mut value: Value,
    found: &mut HashSet<Value>,
) -> Option<()> {
    const MOST_STEPS: usize = 16;
    for _ in 0..MOST_STEPS {
        let reads = block.nodes.iter().flat_map(|node| node.reads()).chain(block.outputs.clone());
        let has_positions = values[value]
            .fact
            .dims()
            .is_some_and(|it| it.len() == 3 && it[POSITIONS].known().is_none());
        if !has_positions || reads.filter(|&read| read == value).count() != 1 {
            return None;
        }
        let node = block.nodes.iter().find(|node| node.outputs.contains(&value))?;
        if let Action::If(branches) = &node.action {
            let at = node.outputs.iter().position(|&output| output == value)?;
            branches.iter().for_each(|it| _ = find_products(it, values, it.outputs[at], found));
            return Some(());
        }
        let facts = Vec::from_iter(node.inputs.iter().map(|&input| values[input].fact.clone()));
        let operator = node.operator().filter(|_| node.outputs.len() == 1)?;
        let reach = operator.reach(&Facts::new(&facts, &[]), OutputAxis::new(0, POSITIONS, 3))?;
        let mut along = reach.iter().enumerate().filter(|(_, it)| matches!(it, Reach::Along(_)));
        let (Some((input, &Reach::Along(POSITIONS))), None) = (along.next(), along.next()) else {
            return None;
        };
        match node.role() {
            Role::Multiplies if input == 0 => return found.insert(value).then_some(()),
            Role::Maps | Role::Decides | Role::Converts => value = node.inputs[input],
            _ => return None,
        }
    }
    None
}
