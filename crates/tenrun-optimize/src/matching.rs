//! The words in which passes describe patterns.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::{Folding, Rewriter, rewrite};
use tenrun_graph::{Fact, Graph, Result, Value};
use tenrun_ops::{Binary, Build, Unary};

/// Sweeps with a rule that replaces nodes of one output.
pub fn replace_values(
    graph: &mut Graph,
    rule: impl Fn(&Rewriter, &Node) -> Result<Option<Value>>,
) -> Result<()> {
    rewrite(graph, Folding::All, &mut |graph, node| {
        Ok(if node.outputs.len() == 1 { rule(graph, node)?.map(|value| vec![value]) } else { None })
    })
}

/// The function and operands of a node, if it is a [`Binary`].
pub fn as_binary(node: &Node) -> Option<(Binary, [Value; 2])> {
    Some((*node.downcast()?, node.inputs[..].try_into().ok()?))
}

/// Tries `test` on both orders of a commutative function's operands.
pub fn either_order<T>([a, b]: [Value; 2], test: impl Fn(Value, Value) -> Option<T>) -> Option<T> {
    test(a, b).or_else(|| test(b, a))
}

/// Whether a constant in a model, which an exporter has rounded, stands for `exact`.
pub fn is_about(constant: f64, exact: f64) -> bool {
    (constant - exact).abs() <= 1e-6 * exact.abs()
}

/// Whether a value has so few elements that it could be a shape.
pub fn is_short(fact: &Fact) -> bool {
    const LONGEST: usize = 8;
    fact.element_count().known().is_some_and(|count| count <= LONGEST)
}

/// Questions about how a value is made.
pub trait Matching {
    /// The operands, if `value` is `function` of two.
    fn binary_operands(&self, function: Binary, value: Value) -> Option<[Value; 2]>;

    /// The operand, if `value` is `function` of one.
    fn unary_operand(&self, function: Unary, value: Value) -> Option<Value>;

    /// The number in `constant`, if it is one that leaves the shape of `other` alone.
    fn scalar_beside(&self, constant: Value, other: Value) -> Option<f64>;

    /// The length of `constant`, if it varies along the last axis of `other` only.
    fn vector_beside(&self, constant: Value, other: Value) -> Option<usize>;

    /// [`vector_beside`](Self::vector_beside) for any value of known shape.
    fn length_beside(&self, vector: Value, other: Value) -> Option<usize>;

    /// Whether two values can have the same shape.
    fn may_match(&self, left: Value, right: Value) -> bool;
}

impl Matching for Rewriter {
    fn binary_operands(&self, function: Binary, value: Value) -> Option<[Value; 2]> {
        let (found, operands) = as_binary(self.producer(value)?)?;
        (found == function).then_some(operands)
    }

    fn unary_operand(&self, function: Unary, value: Value) -> Option<Value> {
        let (found, operands) = self.made_by::<Unary>(value)?;
        (*found == function).then_some(operands[0])
    }

    fn scalar_beside(&self, constant: Value, other: Value) -> Option<f64> {
        self.known_number(constant).filter(|_| self.vector_beside(constant, other).is_some())
    }

    fn vector_beside(&self, constant: Value, other: Value) -> Option<usize> {
        self.constant_of(constant).and_then(|_| self.length_beside(constant, other))
    }

    fn may_match(&self, left: Value, right: Value) -> bool {
        self.fact(left).dims().zip(self.fact(right).dims()).is_none_or(|(left, right)| {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| a.may_equal(b))
        })
    }

    fn length_beside(&self, vector: Value, other: Value) -> Option<usize> {
        let shape = self.fact(vector).shape()?;
        let Some((&len, leading)) = shape.split_last() else { return Some(1) };
        let adds_no_axis = shape.len() <= self.fact(other).rank()?;
        (adds_no_axis && leading.iter().all(|&size| size == 1)).then_some(len)
    }
}
