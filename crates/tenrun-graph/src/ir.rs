//! The inside of a [`Graph`](crate::Graph), for tenrun's own passes and executor. It may change
//! in any release.
//!
//! All blocks of a graph share one numbering of values. A nested block therefore reads outer values
//! directly, and every branch and signature shares each weight.

use std::any::Any;
use std::collections::HashSet;
use std::ops::Index;
use std::sync::Arc;

use tenrun_tensor::DType;

pub use crate::graph::Entry;
use crate::{Constant, Fact, Operator, Role};

/// No list of sizes or of paddings is longer.
pub const MOST_SIZES: usize = 16;

/// A tensor in a graph: an input, a constant, or a node's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(usize);

impl Value {
    /// The value's number, for tables that have an entry for each.
    #[doc(hidden)]
    pub fn index(self) -> usize {
        self.0
    }
}

/// What is known of a value.
#[derive(Clone, Debug)]
pub struct ValueInfo {
    pub fact: Fact,
    pub constant: Option<Constant>,
}

/// Every value of a graph.
#[derive(Clone, Debug, Default)]
pub struct Values(Vec<ValueInfo>);

impl Values {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn add(&mut self, fact: Fact, constant: Option<Constant>) -> Value {
        self.0.push(ValueInfo { fact, constant });
        Value(self.0.len() - 1)
    }
}

impl Index<Value> for Values {
    type Output = ValueInfo;

    fn index(&self, value: Value) -> &ValueInfo {
        &self.0[value.0]
    }
}

/// Nodes in an order in which they can run.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub inputs: Vec<Value>,
    pub nodes: Vec<Node>,
    pub outputs: Vec<Value>,
}

/// One step of a block.
#[derive(Clone, Debug)]
pub struct Node {
    /// The name of the model's node that this was lowered from.
    pub name: Arc<str>,
    pub action: Action,
    pub place: Place,
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
}

/// Where a node runs, and so where its outputs are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Place {
    #[default]
    Host,
    Device,
}

/// What a node does.
#[derive(Clone, Debug)]
pub enum Action {
    Compute(Arc<dyn Operator>),
    /// The only input chooses the first block if it is true, and else the second.
    If(Box<[Block; 2]>),
    /// The inputs are a condition and the carried values. The body takes the carried values, and
    /// gives the next condition and carried values. The outputs are the last carried values.
    While(Box<Block>),
}

impl Node {
    /// The operator, unless the node is control flow.
    pub fn operator(&self) -> Option<&Arc<dyn Operator>> {
        match &self.action {
            Action::Compute(operator) => Some(operator),
            Action::If(_) | Action::While(_) => None,
        }
    }

    /// The operator, if it is an `O`.
    pub fn downcast<O: Operator>(&self) -> Option<&O> {
        (&**self.operator()? as &dyn Any).downcast_ref()
    }

    pub fn is<O: Operator>(&self) -> bool {
        self.downcast::<O>().is_some()
    }

    pub fn role(&self) -> Role {
        self.operator().map_or(Role::Other, |operator| operator.role())
    }

    pub fn operator_name(&self) -> &str {
        match &self.action {
            Action::Compute(operator) => operator.name(),
            Action::If(_) => "If",
            Action::While(_) => "While",
        }
    }

    pub fn blocks(&self) -> &[Block] {
        match &self.action {
            Action::Compute(_) => &[],
            Action::If(branches) => &branches[..],
            Action::While(body) => std::slice::from_ref(body),
        }
    }

    pub fn blocks_mut(&mut self) -> &mut [Block] {
        match &mut self.action {
            Action::Compute(_) => &mut [],
            Action::If(branches) => &mut branches[..],
            Action::While(body) => std::slice::from_mut(body),
        }
    }

    pub fn is_stateful(&self) -> bool {
        self.operator().is_some_and(|operator| operator.is_stateful())
            || self.blocks().iter().flat_map(|block| &block.nodes).any(Node::is_stateful)
    }

    /// Whether all that it gives could be sizes, positions or conditions.
    pub fn works_out_sizes(&self, values: &Values) -> bool {
        self.outputs.iter().map(|&output| &values[output].fact).all(|fact| {
            let is_short = fact.rank().is_some_and(|rank| rank <= 1)
                || fact.element_count().known().is_some_and(|count| count <= MOST_SIZES);
            is_short && (fact.dtype.is_integer() || fact.dtype == DType::Bool)
        })
    }

    /// The outer values that the node's blocks read, once for each read.
    pub fn captures(&self) -> Vec<Value> {
        let mut captures = Vec::new();
        for block in self.blocks() {
            let results = block.nodes.iter().flat_map(|node| &node.outputs);
            let own: HashSet<_> = block.inputs.iter().chain(results).collect();
            let reads = block.nodes.iter().flat_map(Node::reads).chain(block.outputs.clone());
            captures.extend(reads.filter(|value| !own.contains(value)));
        }
        captures
    }

    /// The inputs, then the captures.
    pub fn reads(&self) -> impl Iterator<Item = Value> {
        self.inputs.iter().copied().chain(self.captures())
    }
}

impl Block {
    /// Visits every node, those of nested blocks included.
    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Node)) {
        for node in &self.nodes {
            node.blocks().iter().for_each(|block| block.visit(visitor));
            visitor(node);
        }
    }

    /// [`visit`](Self::visit) for changing nodes, in the same order.
    pub fn visit_mut(&mut self, visitor: &mut impl FnMut(&mut Node)) {
        for node in &mut self.nodes {
            node.blocks_mut().iter_mut().for_each(|block| block.visit_mut(visitor));
            visitor(node);
        }
    }
}
