//! Recognizes rotary position embeddings in the form that Hugging Face's models have:
//! `x · cos + concat(−x[cut:], x[:cut]) · sin`, along the last axis.

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::Rewriter;
use tenrun_graph::{Dim, Graph, Result, Value};
use tenrun_ops::{Binary, Build, Concat, Rotary, Slice, Unary, Unsqueeze};
use tenrun_tensor::DType;

use crate::matching::{Matching, as_binary, either_order, replace_values};

pub fn recognize(graph: &mut Graph) -> Result<()> {
    replace_values(graph, |graph, node| {
        rotation(graph, node).map(|inputs| graph.apply(Rotary::Swapped, &inputs)).transpose()
    })
}

/// `[x, cos, sin, cut]`
fn rotation(graph: &Rewriter, node: &Node) -> Option<[Value; 4]> {
    let (Binary::Add, terms) = as_binary(node)? else { return None };
    let factors =
        |term| graph.binary_operands(Binary::Mul, term).filter(|_| graph.read_count(term) == 1);
    let found = either_order(terms, |straight, across| {
        either_order(factors(across)?, |swapped, sin| {
            let (x, cut) = swapped_parts(graph, swapped)?;
            either_order(factors(straight)?, |own, cos| (own == x).then_some([x, cos, sin, cut]))
        })
    });
    found.filter(|&[x, ..]| graph.dtype(x) == DType::F32)
}

/// `x` and `cut`, if `value` is `concat(−x[cut:], x[:cut])`.
fn swapped_parts(graph: &Rewriter, value: Value) -> Option<(Value, Value)> {
    let (&Concat { axis }, &[negated, front]) = graph.solely_made_by(value)? else { return None };
    let back =
        graph.unary_operand(Unary::Neg, negated).filter(|_| graph.read_count(negated) == 1)?;
    let ([x, start, cut], [same_x, same_cut, end]) = (slice(graph, front)?, slice(graph, back)?);
    let width = graph.fact(x).dims()?.last()?.known().map_or(i64::MAX, |width| width as i64);
    let fits = x == same_x
        && is_last_axis(graph, x, axis)
        && graph.known_ints(start)? == [0]
        && matches!(graph.known_ints(end)?[..], [end] if end >= width)
        && graph.fact(cut).element_count() == Dim::Known(1)
        && are_equal(graph, cut, same_cut);
    fits.then_some((x, cut))
}

/// `[x, start, end]`, if `value` is such a slice of the last axis and is read only once.
fn slice(graph: &Rewriter, value: Value) -> Option<[Value; 3]> {
    let (Slice, &[x, start, end, axes, steps]) = graph.solely_made_by(value)? else { return None };
    let fits = matches!(graph.known_ints(axes)?[..], [axis] if is_last_axis(graph, x, axis))
        && graph.known_ints(steps)? == [1];
    fits.then_some([x, start, end])
}

fn is_last_axis(graph: &Rewriter, x: Value, axis: i64) -> bool {
    axis == -1 || graph.fact(x).rank().is_some_and(|rank| axis == rank as i64 - 1)
}

/// Whether two bounds hold the same number. Exporters wrap a computed one anew for each slice.
fn are_equal(graph: &Rewriter, left: Value, right: Value) -> bool {
    let unwrapped = |it| graph.made_by::<Unsqueeze>(it).map_or(it, |(_, inputs)| inputs[0]);
    unwrapped(left) == unwrapped(right)
        || graph.known_ints(left).is_some_and(|it| Some(it) == graph.known_ints(right))
}
