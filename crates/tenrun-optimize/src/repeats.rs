//! Computes each size once, and each position, mask and table row that follows from sizes. Exporters
//! repeat the same few steps for every reshape and in every layer.

use std::collections::HashMap;

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::{Folding, Rewriter, rewrite};
use tenrun_graph::{Graph, Result, Role, Value};
use tenrun_ops::Range;

use crate::matching::is_short;

#[derive(PartialEq, Eq, Hash)]
enum Operand {
    Computed(Value),
    /// Equal constants are often separate values, so short ones go by type, shape and bytes.
    Constant(String, Vec<u8>),
}

pub fn merge(graph: &mut Graph) -> Result<()> {
    let mut seen = HashMap::new();
    rewrite(graph, Folding::All, &mut |graph, node| {
        let &[output] = &node.outputs[..] else { return Ok(None) };
        if !is_bookkeeping(graph, node) {
            return Ok(None);
        }
        let operands = Vec::from_iter(node.inputs.iter().map(|&input| operand(graph, input)));
        // The `Debug` text of an operator with a role shows all its settings.
        let key = (graph.block_number(), format!("{:?}", node.action), operands);
        let earlier = seen.entry(key).or_insert(output);
        // One that has gone, or is in another place, is of no use.
        if graph.producer(*earlier).is_none() {
            *earlier = output;
        }
        Ok((*earlier != output).then(|| vec![*earlier]))
    })
}

/// Whether the node reads no elements of the floats that the model computes.
fn is_bookkeeping(graph: &Rewriter, node: &Node) -> bool {
    let is_activation = |&it: &Value| graph.dtype(it).is_float() && graph.constant_of(it).is_none();
    match node.role() {
        _ if node.is_stateful() => false,
        Role::Other => node.is::<Range>(),
        Role::Multiplies => false,
        Role::Measures => true,
        _ => !node.inputs.iter().any(is_activation),
    }
}

fn operand(graph: &Rewriter, value: Value) -> Operand {
    let fact = graph.fact(value);
    let known = graph.known(value).filter(|it| is_short(&fact) && it.quantization().is_none());
    let bytes = known.and_then(|it| it.as_bytes().ok().map(<[u8]>::to_vec));
    bytes.map_or(Operand::Computed(value), |it| Operand::Constant(fact.to_string(), it))
}
