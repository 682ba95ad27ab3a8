//! Follows sizes through a graph, to find those that are constant and those that are equal.
//!
//! Exporters measure a tensor, pick sizes out, and join them into the shape of each reshape. Where
//! that only keeps the leading axes, the shape becomes a constant, and the sizes after it are facts
//! for the other passes. There is no arithmetic here: a size is a number, or that of some axis.

use std::collections::{HashMap, HashSet};

use tenrun_graph::ir::Node;
use tenrun_graph::rewrite::{Folding, Rewriter, rewrite};
use tenrun_graph::{Context, Dim, Facts, Graph, OutputAxis, Reach, Result, Role, Value};
use tenrun_ops::{Build, Concat, Reshape, ShapeOf, Split};
use tenrun_tensor::{DType, Shape, Tensor};

use crate::matching::is_short;

/// Following each part of a long split would take quadratic time.
const MOST_PARTS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Size {
    Number(i64),
    /// That of an axis of a value: the first that is known to have it.
    Axis(Value, usize),
}

#[derive(Default)]
struct Tracer {
    /// The axes of the values that took some from their inputs.
    axes: HashMap<Value, Vec<Size>>,
    /// The elements of short `int64` tensors.
    elements: HashMap<Value, Vec<Size>>,
    /// The value of a block that holds these elements in this shape.
    holders: HashMap<(usize, Shape, Vec<Size>), Value>,
    /// The values of which more is known than when their readers were built.
    sharpened: HashSet<Value>,
}

pub fn trace(graph: &mut Graph) -> Result<()> {
    let mut tracer = Tracer::default();
    rewrite(graph, Folding::Small, &mut |graph, node| {
        let replacements = tracer.improve(graph, node)?;
        let results = replacements.as_ref().unwrap_or(&node.outputs);
        for (position, (&old, &new)) in node.outputs.iter().zip(results).enumerate() {
            let is_constant = graph.constant_of(new).is_some();
            if old != new && (is_constant || graph.fact(old) != graph.fact(new)) {
                tracer.sharpened.insert(new);
            }
            let axes = tracer.axes_from_inputs(graph, node, position, new);
            tracer.axes.extend(axes.map(|axes| (new, axes)));
        }
        Ok(replacements)
    })
}

impl Tracer {
    fn improve(&mut self, graph: &Rewriter, node: &Node) -> Result<Option<Vec<Value>>> {
        if let Some((shape, elements)) = self.elements_from_inputs(graph, node) {
            return Ok(Some(vec![self.holder(graph, node, shape, elements)?]));
        }
        if let Some(sizes) = self.constant_shape(graph, node) {
            return Ok(Some(vec![graph.reshape(node.inputs[0], &sizes)?]));
        }
        let is_stale = node.inputs.iter().any(|input| self.sharpened.contains(input));
        is_stale.then(|| rebuilt(graph, node)).transpose()
    }

    /// A constant, an earlier value with the same elements, or else the node's own result.
    fn holder(
        &mut self,
        graph: &Rewriter,
        node: &Node,
        shape: Shape,
        elements: Vec<Size>,
    ) -> Result<Value> {
        if let Some(numbers) = elements.iter().map(|it| it.number()).collect::<Option<Vec<_>>>() {
            return Ok(graph.constant(Tensor::new(shape, numbers)?));
        }
        let key = (graph.block_number(), shape, elements);
        // It may have gone, along with its readers.
        if let Some(&earlier) = self.holders.get(&key).filter(|&&it| graph.producer(it).is_some()) {
            return Ok(earlier);
        }
        let own = rebuilt(graph, node)?[0];
        self.elements.insert(own, key.2.clone());
        self.holders.insert(key, own);
        Ok(own)
    }

    /// A reshape's sizes, if each is a number or that of the same axis of the input, which 0 stands for.
    fn constant_shape(&self, graph: &Rewriter, node: &Node) -> Option<Vec<i64>> {
        let Reshape { zero_copies } = *node.downcast()?;
        let (asked, own) = (self.elements.get(&node.inputs[1])?, self.axes(graph, node.inputs[0])?);
        let size = |(axis, &size): (usize, &Size)| match size {
            Size::Number(number) => (number != 0 || zero_copies).then_some(number),
            _ => (own.get(axis) == Some(&size)).then_some(0),
        };
        asked.iter().enumerate().map(size).collect()
    }

    fn axes(&self, graph: &Rewriter, value: Value) -> Option<Vec<Size>> {
        self.axes.get(&value).cloned().or_else(|| axes_with(graph, value, |_| None))
    }

    fn elements(&self, graph: &Rewriter, value: Value) -> Option<Vec<Size>> {
        let numbers =
            || graph.known_ints(value).map(|it| it.into_iter().map(Size::Number).collect());
        is_short(&graph.fact(value)).then(|| self.elements.get(&value).cloned().or_else(numbers))?
    }

    /// What a node gives that measures, or that moves sizes about.
    fn elements_from_inputs(&self, graph: &Rewriter, node: &Node) -> Option<(Shape, Vec<Size>)> {
        if let Some(measure) = node.downcast::<ShapeOf>() {
            let sizes = measure.pick(&self.axes(graph, node.inputs[0])?).to_vec();
            return Some(([sizes.len()].into(), sizes));
        }
        let is_concat = node.is::<Concat>();
        let moves = is_concat || matches!(node.role(), Role::Rearranges | Role::Selects);
        let &[output] = &node.outputs[..] else { return None };
        let fact = Some(graph.fact(output)).filter(|it| it.dtype == DType::I64 && is_short(it));
        fact.filter(|_| moves)?;

        // The operator itself shows where each element goes, if it is given their numbers.
        let (data, settings) = node.inputs.split_at(if is_concat { node.inputs.len() } else { 1 });
        let (mut all, mut inputs) = (Vec::new(), Vec::new());
        for &input in data {
            let first = all.len() as i64;
            all.extend(self.elements(graph, input)?);
            inputs.push(Tensor::from_fn(graph.fact(input).shape()?, |at| first + at as i64).ok()?);
        }
        for &setting in settings {
            inputs.push(graph.known(setting)?);
        }
        let (operator, inputs) = (&**node.operator()?, Vec::from_iter(&inputs));
        let moved =
            tenrun_graph::evaluate(operator, &inputs, &mut Context::serial()).ok()?.pop()?;
        let chosen = moved.as_slice::<i64>().ok()?.iter().map(|&at| all.get(at as usize).copied());
        Some((moved.shape().clone(), chosen.collect::<Option<_>>()?))
    }

    /// The axes of `result`, which stands for the node's `output`.
    fn axes_from_inputs(
        &self,
        graph: &Rewriter,
        node: &Node,
        output: usize,
        result: Value,
    ) -> Option<Vec<Size>> {
        let rank = graph.fact(result).rank()?;
        axes_with(graph, result, |position| {
            if let Some(&reshape) = node.downcast() {
                return self.after_reshape(graph, reshape, &node.inputs, position);
            }
            let sources = sources(graph, node, OutputAxis::new(output, position, rank))?;
            let size = |(input, axis): (usize, usize)| {
                self.axes(graph, node.inputs[input])?.get(axis).copied()
            };
            let mut sizes = sources.into_iter().map(size).filter(|it| *it != Some(Size::Number(1)));
            let first = sizes.next()?;
            sizes.all(|other| other == first).then_some(first)?
        })
    }

    fn after_reshape(
        &self,
        graph: &Rewriter,
        Reshape { zero_copies }: Reshape,
        inputs: &[Value],
        axis: usize,
    ) -> Option<Size> {
        let own = self.axes(graph, inputs[0]).and_then(|axes| axes.get(axis).copied());
        match *self.elements(graph, inputs[1])?.get(axis)? {
            Size::Number(0) if zero_copies => own,
            Size::Number(_) => None,
            // A size that turns out to be 0 would stand for the input's own.
            asked => (!zero_copies || own == Some(asked)).then_some(asked),
        }
    }
}

/// The inputs, each with one of its axes, that are broadcast to an axis of an output.
fn sources(graph: &Rewriter, node: &Node, axis: OutputAxis) -> Option<Vec<(usize, usize)>> {
    // Other operators may cut or pad an axis whose indices they keep apart.
    let role = node.role();
    let keeps_sizes = role.is_arithmetic()
        || matches!(role, Role::Decides | Role::Converts | Role::Rearranges)
        || node.is::<Split>() && node.outputs.len() <= MOST_PARTS;
    let facts = Vec::from_iter(node.inputs.iter().map(|&input| graph.fact(input)));
    let is_sound = keeps_sizes && facts.iter().all(|it| it.rank().is_some());
    let known = Vec::from_iter(node.inputs.iter().map(|&input| graph.known(input)));
    let known = Vec::from_iter(known.iter().map(Option::as_ref));
    let (operator, facts) = (node.operator().filter(|_| is_sound)?, Facts::new(&facts, &known));
    // A branch that is never taken may have inputs that do not fit.
    let inferred = operator.infer(&facts).ok()?;
    inferred.get(axis.output).filter(|it| it.rank() == Some(axis.rank))?;
    let along = |(input, reach)| match reach {
        Reach::Along(axis) => Some((input, axis)),
        _ => None,
    };
    Some(operator.reach(&facts, axis)?.into_iter().enumerate().filter_map(along).collect())
}

impl Size {
    fn number(self) -> Option<i64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Axis(..) => None,
        }
    }
}

/// The axes of `value`. `traced` may know where an unknown one comes from.
fn axes_with(
    graph: &Rewriter,
    value: Value,
    traced: impl Fn(usize) -> Option<Size>,
) -> Option<Vec<Size>> {
    let size = |(axis, dim): (usize, &Dim)| match dim.known().and_then(|it| it.try_into().ok()) {
        Some(number) => Size::Number(number),
        None => traced(axis).unwrap_or(Size::Axis(value, axis)),
    };
    Some(graph.fact(value).dims()?.iter().enumerate().map(size).collect())
}

fn rebuilt(graph: &Rewriter, node: &Node) -> Result<Vec<Value>> {
    let operator = node.operator().expect("a rule is offered only operators");
    graph.apply_shared(operator.clone(), &node.inputs)
}
