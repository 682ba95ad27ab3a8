//! Computes each size once. Exporters repeat the same few steps for every reshape.

use std::collections::HashMap;

use tenrun_graph::rewrite::{Folding, Rewriter, rewrite};
use tenrun_graph::{Fact, Graph, Result, Role, Value};
use tenrun_ops::Build;

/// No shape is longer.
const LONGEST: usize = 8;

#[derive(PartialEq, Eq, Hash)]
enum Operand {
    Computed(Value),
    /// Equal constants are often separate values, so these go by type, shape and numbers.
    Constant(String, Vec<i64>),
}

pub fn merge(graph: &mut Graph) -> Result<()> {
    let mut seen = HashMap::new();
    rewrite(graph, Folding::All, &mut |graph, node| {
        let &[output] = &node.outputs[..] else { return Ok(None) };
        if node.role() == Role::Other || node.is_stateful() || !is_short(&graph.fact(output)) {
            return Ok(None);
        }
        let operands = Vec::from_iter(node.inputs.iter().map(|&input| operand(graph, input)));
        // The `Debug` text of an operator with a role shows all its settings.
        let earlier = seen.entry((format!("{:?}", node.action), operands)).or_insert(output);
        // One from another block, or one that has gone, is of no use.
        if graph.producer(*earlier).is_none() {
            *earlier = output;
        }
        Ok((*earlier != output).then(|| vec![*earlier]))
    })
}

fn operand(graph: &Rewriter, value: Value) -> Operand {
    let fact = graph.fact(value);
    let numbers = is_short(&fact).then(|| graph.known_ints(value)).flatten();
    numbers.map_or(Operand::Computed(value), |it| Operand::Constant(fact.to_string(), it))
}

fn is_short(fact: &Fact) -> bool {
    fact.dtype.is_integer() && fact.element_count().known().is_some_and(|count| count <= LONGEST)
}
