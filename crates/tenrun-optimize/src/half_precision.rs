//! Computes chains of 16-bit float operators in `float32`, and rounds only what leaves them.
//!
//! A value never has two roundings: if one of its readers sees it rounded, all do.

use std::collections::{HashMap, HashSet};

use tenrun_graph::ir::{Block, Node};
use tenrun_graph::rewrite::{Folding, Rewriter, rewrite};
use tenrun_graph::{Graph, Result, Role, Value};
use tenrun_ops::Build;
use tenrun_tensor::DType;

pub fn widen(graph: &mut Graph) -> Result<()> {
    let plan = Plan::new(graph);
    // The `float32` form of each constant, and of each result that need not be rounded.
    let mut wide = HashMap::<Value, Value>::new();
    rewrite(graph, Folding::All, &mut |graph, node| {
        let Some(operator) = node.operator().filter(|_| plan.widens(node)) else {
            return Ok(None);
        };
        let narrow = graph.dtype(node.inputs[0]);
        let inputs = node.inputs.iter().map(|&input| match graph.dtype(input) {
            dtype if dtype == narrow => widened(graph, input, &mut wide),
            _ => Ok(input),
        });
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let round = |(result, &declared)| {
            let rounded = graph.cast(result, graph.dtype(declared))?;
            if rounded != result {
                let is_rounded = plan.rounded_for_all.contains(&declared);
                let seen = if is_rounded { graph.cast(rounded, DType::F32)? } else { result };
                wide.insert(rounded, seen);
            }
            Ok(rounded)
        };
        let results = graph.apply_shared(operator.clone(), &inputs)?;
        results.into_iter().zip(&node.outputs).map(round).collect::<Result<_>>().map(Some)
    })
}

#[derive(Default)]
struct Plan {
    /// The outputs of the nodes that compute in `float32`.
    widened: HashSet<Value>,
    /// The values whose elements one reader sees rounded, and another might not.
    rounded_for_all: HashSet<Value>,
}

impl Plan {
    fn new(graph: &Graph) -> Self {
        let (mut plan, mut nodes) = (Self::default(), Vec::new());
        graph.blocks().for_each(|block| block.visit(&mut |node| nodes.push(node)));
        let dtype = |value: Value| graph.values[value].fact.dtype;
        for node in &nodes {
            let Some(&first) = node.inputs.first() else { continue };
            if matches!(dtype(first), DType::F16 | DType::BF16)
                && (node.role().is_arithmetic() || follows(node) && plan.widened.contains(&first))
            {
                plan.widened.extend(&node.outputs);
            }
        }
        if plan.widened.is_empty() {
            return plan;
        }

        let blocks = graph.blocks().chain(nodes.iter().flat_map(|node| node.blocks()));
        let mut seen_rounded = HashSet::<Value>::new();
        let mut reads = HashMap::<Value, usize>::new();
        for &output in blocks.flat_map(|block: &Block| &block.outputs) {
            seen_rounded.insert(output);
            *reads.entry(output).or_default() += 1;
        }
        for node in nodes.iter().rev().filter(|node| node.role() != Role::Measures) {
            let passes_on = node.operator().is_some_and(|operator| operator.may_pass_on())
                && node.outputs.iter().any(|output| seen_rounded.contains(output));
            for &input in &node.inputs {
                *reads.entry(input).or_default() += node.outputs.len().max(1);
                if passes_on || !plan.widens(node) || dtype(input) != dtype(node.inputs[0]) {
                    seen_rounded.insert(input);
                }
            }
        }
        plan.rounded_for_all = seen_rounded.into_iter().filter(|value| reads[value] > 1).collect();
        plan
    }

    fn widens(&self, node: &Node) -> bool {
        node.outputs.first().is_some_and(|output| self.widened.contains(output))
    }
}

fn widened(graph: &Rewriter, value: Value, wide: &mut HashMap<Value, Value>) -> Result<Value> {
    if let Some(&known) = wide.get(&value) {
        return Ok(known);
    }
    let cast = graph.cast(value, DType::F32)?;
    // Any other cast belongs to the block that is open.
    wide.extend(graph.constant_of(cast).map(|_| (value, cast)));
    Ok(cast)
}

/// Whether `node` is worth widening only where its input is wide already.
fn follows(node: &Node) -> bool {
    node.role().only_moves() || matches!(node.role(), Role::Measures | Role::Resamples)
}
