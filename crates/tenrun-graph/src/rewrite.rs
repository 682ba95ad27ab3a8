//! One linear sweep over a graph that offers each node to a rule. For tenrun's own passes.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use tenrun_tensor::Interrupt;

pub use crate::folding::Folding;
use crate::ir::{Action, Block, Node, Place, Value};
use crate::misfit::Misfit;
use crate::{Builder, ErrorKind, Facts, Graph, Operator, Result, catching_panics};

/// Looks at a node and what feeds it. To replace the node, it builds new ones and returns their
/// values, one for each output; whatever it built is dropped if it returns `None`.
///
/// What it builds has the node's place, and it sees no producer in another.
pub type Rule<'a> = dyn FnMut(&Rewriter, &Node) -> Result<Option<Vec<Value>>> + 'a;

/// Applies `rule` to each operator node in order, and removes the nodes that replacements orphan.
pub fn rewrite(graph: &mut Graph, folding: Folding, rule: &mut Rule) -> Result<()> {
    let mut builder = Builder::new();
    builder.folding = folding;
    // Replacements are as lenient as the branches that they may sit in.
    builder.depth.set(1);
    builder.values.replace(std::mem::take(&mut graph.values));
    let mut rewriter = Rewriter { builder, focus: graph.focus, ..Rewriter::default() };
    graph.blocks().for_each(|block| rewriter.count_reads(block));
    let outcome = graph.blocks_mut().try_for_each(|block| rewriter.sweep(block, rule));
    graph.values = rewriter.builder.values.into_inner();
    outcome
}

/// A [`Builder`] that also knows who makes and who reads each value.
#[derive(Default)]
pub struct Rewriter {
    builder: Builder,
    focus: Option<Place>,
    reads: Vec<usize>,
    replacements: HashMap<Value, Value>,
    open: OpenBlock,
    blocks_begun: usize,
}

/// The part of the current block that has been swept.
#[derive(Default)]
struct OpenBlock {
    number: usize,
    nodes: Vec<Option<Node>>,
    producers: HashMap<Value, usize>,
}

impl Deref for Rewriter {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl Rewriter {
    /// The node that makes `value`, if it is in the current block and place.
    pub fn producer(&self, value: Value) -> Option<&Node> {
        self.producer_anywhere(value).filter(|node| node.place == self.place.get())
    }

    /// The operator that makes `value` and its inputs, if it is an `O`.
    pub fn made_by<O: Operator>(&self, value: Value) -> Option<(&O, &[Value])> {
        let node = self.producer(value)?;
        Some((node.downcast()?, &node.inputs))
    }

    /// [`made_by`](Self::made_by), if `value` is read just once and so can be fused away.
    pub fn solely_made_by<O: Operator>(&self, value: Value) -> Option<(&O, &[Value])> {
        self.made_by(value).filter(|_| self.read_count(value) == 1)
    }

    /// Tells the current block from the others, for a rule that remembers values.
    pub fn block_number(&self) -> usize {
        self.open.number
    }

    /// How often `value` is read, by nodes or as a block's output.
    pub fn read_count(&self, value: Value) -> usize {
        self.reads.get(value.index()).copied().unwrap_or(0)
    }

    fn producer_anywhere(&self, value: Value) -> Option<&Node> {
        self.open.nodes[*self.open.producers.get(&value)?].as_ref()
    }

    fn count_reads(&mut self, block: &Block) {
        block.outputs.iter().for_each(|&value| *self.reads_mut(value) += 1);
        for node in &block.nodes {
            node.inputs.iter().for_each(|&value| *self.reads_mut(value) += 1);
            node.blocks().iter().for_each(|nested| self.count_reads(nested));
        }
    }

    fn sweep(&mut self, block: &mut Block, rule: &mut Rule) -> Result<()> {
        self.blocks_begun += 1;
        let own = OpenBlock { number: self.blocks_begun, ..OpenBlock::default() };
        let outer = std::mem::replace(&mut self.open, own);
        for mut node in std::mem::take(&mut block.nodes) {
            Interrupt::check()?;
            self.update_inputs(&mut node);
            node.blocks_mut().iter_mut().try_for_each(|nested| self.sweep(nested, rule))?;
            self.builder.origin.replace(node.name.clone());
            self.builder.place.set(node.place);
            let is_offered =
                node.operator().is_some() && self.focus.is_none_or(|place| place == node.place);
            let outcome = if is_offered { rule(self, &node) } else { Ok(None) };
            let built = self.builder.nodes.take();
            match outcome.map_err(|error| error.in_node(&node.name, node.operator_name()))? {
                Some(outputs) => self.replace(node, built, &outputs),
                None => self.keep(node),
            }
        }
        self.update(&mut block.outputs);
        block.nodes =
            std::mem::replace(&mut self.open, outer).nodes.into_iter().flatten().collect();
        Ok(())
    }

    /// More may be known of a replacement's shape, and that may show that its reader is wrong.
    fn update_inputs(&self, node: &mut Node) {
        let values = self.builder.values.borrow();
        let is_refined = node.inputs.iter().any(|&old| {
            let new = &values[*self.replacements.get(&old).unwrap_or(&old)].fact;
            new.dtype == values[old].fact.dtype && new.dims != values[old].fact.dims
        });
        self.update(&mut node.inputs);
        if is_refined && let Action::Compute(operator) = &mut node.action {
            let facts = Vec::from_iter(node.inputs.iter().map(|&it| values[it].fact.clone()));
            let known =
                Vec::from_iter(node.inputs.iter().map(|&it| values[it].constant.as_ref()?.ready()));
            let outputs = catching_panics(|| operator.infer(&Facts::new(&facts, &known)));
            if outputs.is_err_and(|error| error.kind() == ErrorKind::Invalid) {
                *operator = Arc::new(Misfit(operator.clone()));
            }
        }
    }

    fn update(&self, values: &mut [Value]) {
        for value in values {
            *value = self.replacements.get(value).copied().unwrap_or(*value);
        }
    }

    fn keep(&mut self, node: Node) {
        let position = self.open.nodes.len();
        self.open.producers.extend(node.outputs.iter().map(|&value| (value, position)));
        self.open.nodes.push(Some(node));
    }

    fn replace(&mut self, old: Node, built: Vec<Node>, outputs: &[Value]) {
        for node in built {
            node.reads().for_each(|value| *self.reads_mut(value) += 1);
            self.keep(node);
        }
        for (&old, &new) in old.outputs.iter().zip(outputs) {
            *self.reads_mut(new) += std::mem::take(self.reads_mut(old));
            self.replacements.insert(old, new);
        }
        self.release(old.inputs);
    }

    /// Forgets one read of each value, and removes the nodes that nothing reads any more.
    fn release(&mut self, mut values: Vec<Value>) {
        while let Some(value) = values.pop() {
            *self.reads_mut(value) -= 1;
            let is_orphan = self.producer_anywhere(value).is_some_and(|node| {
                node.operator().is_some_and(|operator| !operator.is_stateful())
                    && node.outputs.iter().all(|&output| self.read_count(output) == 0)
            });
            if is_orphan && let Some(node) = self.open.nodes[self.open.producers[&value]].take() {
                values.extend(node.inputs);
            }
        }
    }

    fn reads_mut(&mut self, value: Value) -> &mut usize {
        if self.reads.len() <= value.index() {
            self.reads.resize(value.index() + 1, 0);
        }
        &mut self.reads[value.index()]
    }
}
