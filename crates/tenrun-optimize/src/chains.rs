//! Joins the elementwise `float32` nodes that no other fusion took, so that they share one pass
//! over memory. Only a value that is read once is joined to its reader, so a chain is a formula.

use std::collections::HashMap;

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::{Folding, Rewriter, rewrite};
use tenrun_graph::{Dim, Graph, Result, Value};
use tenrun_ops::{Elementwise, Step};
use tenrun_tensor::DType;

use crate::matching::Matching;

pub fn join(graph: &mut Graph) -> Result<()> {
    // A stretch is a run of elementwise nodes with no other node between them.
    let (mut stretch, mut stretch_of) = (0usize, HashMap::new());
    rewrite(graph, Folding::All, &mut |graph, node| {
        let Some(own) = Formula::of(graph, node) else {
            stretch += 1;
            return Ok(None);
        };
        let is_near = |value: Value| stretch_of.get(&value) == Some(&stretch);
        let joined = own
            .extended(graph, node.outputs[0], is_near)
            .map(|it| it.build(graph, node.outputs[0]));
        let joined = joined.transpose()?.flatten();
        stretch_of.insert(joined.unwrap_or(node.outputs[0]), stretch);
        Ok(joined.map(|value| vec![value]))
    })
}

/// A step whose inputs are not yet numbered.
#[derive(Clone, Copy, PartialEq)]
enum Term {
    Value(Value),
    Step(Step),
}

/// In postfix order.
#[derive(Clone)]
struct Formula(Vec<Term>);

impl Formula {
    /// What `node` computes, if it can be part of a program.
    fn of(graph: &Rewriter, node: &Node) -> Option<Self> {
        let term = |step: &Step| match *step {
            Step::Input(input) => Term::Value(node.inputs[input]),
            step => Term::Step(step),
        };
        if let Some(program) = node.downcast::<Elementwise>() {
            return Some(Self(program.steps().iter().map(term).collect()));
        }
        let function = node.downcast().copied().map(Step::Unary);
        let function = function.or(node.downcast().copied().map(Step::Binary))?;
        let operand = |(at, &value): (usize, &Value)| {
            let other = node.inputs.get(1 - at).filter(|&&it| graph.constant_of(it).is_none());
            let number = other.and_then(|&other| graph.scalar_beside(value, other));
            number.map_or(Term::Value(value), |it| Term::Step(Step::Number(it as f32)))
        };
        let formula = Self(
            node.inputs.iter().enumerate().map(operand).chain([Term::Step(function)]).collect(),
        );
        (graph.dtype(node.inputs[0]) == DType::F32 && formula.program(&formula.values()).is_some())
            .then_some(formula)
    }

    /// The formula of `result` with those of its operands written in, if any is worth it.
    fn extended(
        mut self,
        graph: &Rewriter,
        result: Value,
        is_near: impl Fn(Value) -> bool,
    ) -> Option<Self> {
        let mut has_grown = false;
        for value in self.values() {
            let node = graph
                .producer(value)
                .filter(|_| graph.read_count(value) == 1 && self.reads(value) == 1);
            let Some(inner) = node.and_then(|node| Self::of(graph, node)) else { continue };
            // Putting a node off keeps its operands alive in place of its result.
            let computed = inner.values().into_iter().filter(|&it| graph.constant_of(it).is_none());
            if (computed.count() > 1 && !is_near(value)) || !may_fill(graph, value, result) {
                continue;
            }
            let expand = |term| match term == &Term::Value(value) {
                true => &inner.0[..],
                false => std::slice::from_ref(term),
            };
            let longer = Self(self.0.iter().flat_map(expand).copied().collect());
            if longer.program(&longer.values()).is_some() {
                (self, has_grown) = (longer, true);
            }
        }
        has_grown.then_some(self)
    }

    /// The values that it reads, each once.
    fn values(&self) -> Vec<Value> {
        let mut values = Vec::new();
        for term in &self.0 {
            match term {
                Term::Value(value) if !values.contains(value) => values.push(*value),
                _ => {}
            }
        }
        values
    }

    fn reads(&self, value: Value) -> usize {
        self.0.iter().filter(|&&term| term == Term::Value(value)).count()
    }

    fn program(&self, inputs: &[Value]) -> Option<Elementwise> {
        let step = |term: &Term| match *term {
            Term::Value(value) => inputs.iter().position(|&it| it == value).map(Step::Input),
            Term::Step(step) => Some(step),
        };
        Elementwise::new(self.0.iter().map(step).collect::<Option<_>>()?)
    }

    /// Puts first the input that is most likely to be overwritten: one that is as large as the
    /// result, and that nothing else reads.
    fn build(&self, graph: &Rewriter, result: Value) -> Result<Option<Value>> {
        let mut inputs = self.values();
        inputs.sort_by_key(|&value| {
            let is_writable = graph.constant_of(value).is_none() && may_fill(graph, value, result);
            (!is_writable, graph.read_count(value) > self.reads(value))
        });
        self.program(&inputs).map(|program| graph.apply(program, &inputs)).transpose()
    }
}

/// Whether `value` may be as large as the `result` that it is broadcast to. If a run shows that it
/// is not, the program computes each step apart.
fn may_fill(graph: &Rewriter, value: Value, result: Value) -> bool {
    let (own, whole) = (graph.fact(value), graph.fact(result));
    own.dims().zip(whole.dims()).is_none_or(|(own, whole)| {
        let padded = own.iter().rev().chain(std::iter::repeat(&Dim::Known(1)));
        padded.zip(whole.iter().rev()).all(|(own, whole)| *own != Dim::Known(1) || own == whole)
    })
}
