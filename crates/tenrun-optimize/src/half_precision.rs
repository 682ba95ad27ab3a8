//! Computes chains of 16-bit float operators in `float32`, and rounds only what leaves them.
//!
//! A value never has two roundings: if one of its readers sees it rounded, all do.

use std::collections::{HashMap, HashSet};

use tenrun_graph::ir::{Block, Node};
use tenrun_graph::rewrite::{Folding, Rewriter, rewrite};
use tenrun_graph::{Graph, Result, Role, Value};
use tenrun_ops::{Adapt, Build, Classify, Select, Unary};
use tenrun_tensor::DType;

/// A decoder's keys are unsqueezed, expanded, reshaped and transposed before they are multiplied.
const MOST_MOVES: usize = 4;

pub fn widen(graph: &mut Graph) -> Result<()> {
    let plan = Plan::new(graph);
    // The `float32` form of each constant, and of each result that need not be rounded.
    let mut wide = HashMap::<Value, Value>::new();
    rewrite(graph, Folding::All, &mut |graph, node| {
        let (Some(operator), Some(narrow)) = (node.operator(), plan.narrow_type(node)) else {
            let adapt = node.downcast().map(|&Adapt(dtype)| graph.cast(node.inputs[0], dtype));
            return Ok(adapt.transpose()?.map(|cast| vec![cast]));
        };
        let inputs = node.inputs.iter().map(|&input| match graph.dtype(input) {
            dtype if dtype == narrow => widened(graph, input, &mut wide, MOST_MOVES),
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
        let results = if node.is::<Adapt>() {
            inputs
        } else {
            graph.apply_shared(operator.clone(), &inputs)?
        };
        results.into_iter().zip(&node.outputs).map(round).collect::<Result<_>>().map(Some)
    })
}

#[derive(Default)]
struct Plan {
    /// The outputs of the nodes that compute in `float32`, with the type that this stands for.
    widened: HashMap<Value, DType>,
    /// The values whose elements one reader sees rounded, and another might not.
    rounded_for_all: HashSet<Value>,
}

impl Plan {
    fn new(graph: &Graph) -> Self {
        let (mut plan, mut nodes) = (Self::default(), Vec::new());
        graph.blocks().for_each(|block| block.visit(&mut |node| nodes.push(node)));
        let dtype = |value: Value| graph.values[value].fact.dtype;
        for node in &nodes {
            if let Some(narrow) = plan.type_to_widen(node, dtype) {
                plan.widened.extend(node.outputs.iter().map(|&output| (output, narrow)));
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
        for node in nodes.iter().rev().filter(|node| !ignores_rounding(node)) {
            let passes_on = node.operator().is_some_and(|operator| operator.may_pass_on())
                && node.outputs.iter().any(|output| seen_rounded.contains(output));
            for &input in &node.inputs {
                *reads.entry(input).or_default() += node.outputs.len().max(1);
                if passes_on || plan.narrow_type(node) != Some(dtype(input)) {
                    seen_rounded.insert(input);
                }
            }
        }
        plan.rounded_for_all = seen_rounded.into_iter().filter(|value| reads[value] > 1).collect();
        plan
    }

    fn type_to_widen(&self, node: &Node, dtype: impl Fn(Value) -> DType) -> Option<DType> {
        let wide_type =
            |value: &Value| self.widened.get(value).copied().filter(|&it| it == dtype(*value));
        let first = node.inputs.first()?;
        match node.downcast() {
            Some(Adapt(DType::F32)) => Some(dtype(*first)),
            Some(&Adapt(narrow)) => Some(narrow),
            _ if node.downcast().is_some_and(|&it| Unary::only_signs(it)) => wide_type(first),
            _ if node.role().is_arithmetic() => {
                Some(dtype(*first)).filter(|it| matches!(it, DType::F16 | DType::BF16))
            }
            _ if node.is::<Select>() => node.inputs[1..].iter().find_map(wide_type),
            _ => wide_type(first).filter(|_| follows(node)),
        }
    }

    /// The type that `float32` takes the place of in this node, if any.
    fn narrow_type(&self, node: &Node) -> Option<DType> {
        self.widened.get(node.outputs.first()?).copied()
    }
}

/// Widens before up to so many `moves` of the elements, so that later passes can see through those.
fn widened(
    graph: &Rewriter,
    value: Value,
    wide: &mut HashMap<Value, Value>,
    moves: usize,
) -> Result<Value> {
    if let Some(&known) = wide.get(&value) {
        return Ok(known);
    }
    if let Some(node) = graph.producer(value).filter(|_| moves > 0 && graph.read_count(value) == 1)
        && let (Some(operator), Role::Rearranges | Role::Repeats) = (node.operator(), node.role())
        && !wide.contains_key(&node.inputs[0])
    {
        let source = widened(graph, node.inputs[0], wide, moves - 1)?;
        let inputs = [&[source], &node.inputs[1..]].concat();
        return Ok(graph.apply_shared(operator.clone(), &inputs)?[0]);
    }
    let cast = graph.cast(value, DType::F32)?;
    // Any other cast belongs to the block that is open.
    wide.extend(graph.constant_of(cast).map(|_| (value, cast)));
    Ok(cast)
}

/// Whether `node` is worth widening only where its input is wide already.
fn follows(node: &Node) -> bool {
    node.role().only_moves() || node.role() == Role::Resamples || ignores_rounding(node)
}

fn ignores_rounding(node: &Node) -> bool {
    node.role() == Role::Measures || node.downcast() == Some(&Classify::IsNan)
}
