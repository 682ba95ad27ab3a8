//! Branches and loops.

use tenrun_graph::Content;

use super::prelude::*;
use crate::attribute::Subgraph;

pub fn rules() -> Rules {
    vec![
        many("If", 1.., branch),
        many("Loop", 1.., repeat),
        many("Scan", 8, scan_batch),
        many("Scan", 9.., |node| scan(node, &node.inputs_from(0)?, "scan_input_directions")),
        many("SequenceMap", 17.., map_sequences),
    ]
}

fn branch(node: &Node) -> Result<Vec<Value>> {
    let (then, otherwise) = (node.require("then_branch")?, node.require("else_branch")?);
    node.conditional(node.input(0)?, |holds| node.call(if holds { then } else { otherwise }, &[]))
}

/// A loop that numbers its turns, and collects some of each turn's results in lists.
pub struct Turns<'a> {
    /// The most turns to take.
    pub limit: Option<Value>,
    /// Whether to take the first turn. If it is given, so is a turn's first result for the next.
    pub condition: Option<Value>,
    pub carried: &'a [Value],
    /// The number of results that are collected.
    pub collected: usize,
}

impl Turns<'_> {
    /// `turn` gets its number and the carried values, and gives the next carried values and then
    /// those to collect. The results are the last carried values, and the lists.
    pub fn run(
        &self,
        node: &Node,
        turn: impl Fn(Value, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<(Vec<Value>, Vec<Value>)> {
        let (flags, count) = (usize::from(self.condition.is_some()), self.carried.len());
        let checked_turn = |number: Value, carried: &[Value]| {
            let (results, expected) = (turn(number, carried)?, flags + count + self.collected);
            ensure!(
                results.len() == expected,
                "the body must have {expected} outputs, not {}",
                results.len()
            );
            Ok(results)
        };
        let proceeds = |number: Value, condition: Option<Value>| {
            let within =
                self.limit.map(|limit| node.binary(Compare::Less, number, node.item(limit)?));
            match (within.transpose()?, condition.map(|it| node.item(it)).transpose()?) {
                (Some(within), Some(condition)) => node.binary(Binary::And, within, condition),
                (within, condition) => {
                    within.or(condition).map_or_else(|| node.scalar(DType::Bool, 1), Ok)
                }
            }
        };

        let zero = node.scalar(DType::I64, 0)?;
        let last = node.repeat_and_collect(
            proceeds(zero, self.condition)?,
            &[&[zero], self.carried].concat(),
            &mut |state| {
                let (results, number) =
                    (checked_turn(state[0], &state[1..])?, node.add(state[0], 1)?);
                let next = [&[number], &results[flags..]].concat();
                Ok((proceeds(number, results[..flags].first().copied())?, next))
            },
            &|row| empty_list(node, row),
            &|list, row| node.apply(ListEdit::Insert, &[list, row]),
        )?;
        Ok((last[1..=count].to_vec(), last[count + 1..].to_vec()))
    }
}

/// A list that knows its rows' shape, which is all there is to go by if it stays empty.
fn empty_list(node: &Node, row: &Fact) -> Result<Value> {
    let mut inputs = vec![node.scalar(DType::I64, 0)?];
    if let Some(dims) = row.dims() {
        let sizes = dims.iter().map(|dim| dim.known().map_or(-1, |size| size as i64));
        inputs.push(node.constant(sizes.collect::<Tensor>()));
    }
    node.apply(ListNew { dtype: row.dtype, max_len: None }, &inputs)
}

pub fn stacked(node: &Node, list: Value, axis: i64) -> Result<Value> {
    node.apply(ListJoin { dtype: element_of(&node.fact(list))?.dtype, axis, stacks: true }, &[list])
}

pub fn is_optional(fact: &Fact) -> bool {
    matches!(fact.content.as_deref(), Some(Content::Optional(_)))
}

fn repeat(node: &Node) -> Result<Vec<Value>> {
    let (body, carried) = (node.require::<Subgraph>("body")?, node.inputs_from(2)?);
    let yes = node.scalar(DType::Bool, 1)?;
    // Some exporters declare the turn's number and the condition as vectors.
    let as_declared = |position: usize, scalar: Value| {
        let declared = body.graph.input.get(position).and_then(|it| it.declared.extents());
        if declared.is_some_and(|axes| axes.len() == 1) { node.flat(scalar) } else { Ok(scalar) }
    };
    // A body may take an optional and give a plain value, which is then also the loop's.
    let became_plain = vec![std::cell::Cell::new(false); carried.len()];
    let turns = Turns {
        limit: node.optional(0),
        condition: node.optional(1).or(Some(yes)),
        carried: &carried,
        collected: body.graph.output.len().saturating_sub(1 + carried.len()),
    };
    let (mut outputs, lists) = turns.run(node, |number, carried| {
        let counters = [as_declared(0, number)?, as_declared(1, yes)?];
        let mut results = node.call(body, &[&counters, carried].concat())?;
        for ((next, &last), mark) in results.iter_mut().skip(1).zip(carried).zip(&became_plain) {
            if is_optional(&node.fact(last)) && !is_optional(&node.fact(*next)) {
                mark.set(true);
                *next = node.apply(OptionalOf, &[*next])?;
            }
        }
        Ok(results)
    })?;
    for (output, _) in outputs.iter_mut().zip(became_plain).filter(|(_, mark)| mark.get()) {
        *output = super::container::content(node, *output)?;
    }
    let rows = lists.into_iter().map(|list| stacked(node, list, 0));
    outputs.into_iter().map(Ok).chain(rows).collect()
}

/// An attribute with an entry for each scanned value, which is 0 by default.
fn per_scanned(node: &Node, name: &str, count: usize) -> Result<Vec<i64>> {
    let list = node.get::<&[i64]>(name)?.map_or_else(|| vec![0; count], <[i64]>::to_vec);
    ensure!(list.len() == count, "attribute {name:?} needs {count} entries, but is {list:?}");
    Ok(list)
}

fn directed(node: &Node, x: Value, axis: i64, direction: i64) -> Result<Value> {
    if direction == 0 { Ok(x) } else { reverse(node, x, node.ints(&[axis])) }
}

/// `length`, as a scalar that fails to compute unless all `others` are equal to it.
fn common_length(node: &Node, length: Value, others: &[Value]) -> Result<Value> {
    let empty = |length| {
        node.filled(DType::Bool, 0, node.concat(&[node.flat(length)?, node.ints(&[0])], 0)?)
    };
    let rows = [length].iter().chain(others).map(|&it| empty(it)).collect::<Result<Vec<_>>>()?;
    node.item(if others.is_empty() {
        length
    } else {
        node.size_of_axis(node.concat(&rows, 1)?, 0)?
    })
}

fn scan(node: &Node, inputs: &[Value], directions: &str) -> Result<Vec<Value>> {
    let (body, count): (Subgraph, usize) =
        (node.require("body")?, node.require("num_scan_inputs")?);
    ensure!((1..=inputs.len()).contains(&count), "attribute \"num_scan_inputs\" cannot be {count}");
    let (carried, scanned) = inputs.split_at(inputs.len() - count);
    let (axes, directions) =
        (per_scanned(node, "scan_input_axes", count)?, per_scanned(node, directions, count)?);
    let (mut sequences, mut lengths) = (Vec::new(), Vec::new());
    for ((&x, &axis), direction) in scanned.iter().zip(&axes).zip(directions) {
        sequences.push((directed(node, x, axis, direction)?, axis));
        lengths.push(node.size_of_axis(x, axis)?);
    }
    let limit = Some(common_length(node, lengths[0], &lengths[1..])?);
    let collected = body.graph.output.len().saturating_sub(carried.len());
    let (mut outputs, lists) =
        Turns { limit, condition: None, carried, collected }.run(node, |number, state| {
            let slices = sequences.iter().map(|&(x, axis)| node.gather(x, number, axis));
            node.call(
                body,
                &state.iter().copied().map(Ok).chain(slices).collect::<Result<Vec<_>>>()?,
            )
        })?;
    let axes = per_scanned(node, "scan_output_axes", collected)?;
    let directions = per_scanned(node, "scan_output_directions", collected)?;
    for ((list, axis), direction) in lists.into_iter().zip(axes).zip(directions) {
        outputs.push(directed(node, stacked(node, list, axis)?, axis, direction)?);
    }
    Ok(outputs)
}

/// Version 8 scans each item of a batch alone. Results are filled up with zeros to full length.
fn scan_batch(node: &Node) -> Result<Vec<Value>> {
    let (lengths, inputs) = (node.optional(0), node.inputs_from(1)?);
    let states = inputs.len().saturating_sub(node.require("num_scan_inputs")?);
    let limit = Some(node.size_of_axis(node.input(1)?, 0)?);
    let collected = node.require::<Subgraph>("body")?.graph.output.len();
    let (_, lists) =
        Turns { limit, condition: None, carried: &[], collected }.run(node, |item, _| {
            let mut own =
                inputs.iter().map(|&x| node.gather(x, item, 0)).collect::<Result<Vec<_>>>()?;
            let Some(lengths) = lengths else { return scan(node, &own, "directions") };
            let length = node.flat(node.gather(lengths, item, 0)?)?;
            let missing = node.sub(node.size_of_axis(own[own.len() - 1], 0)?, length)?;
            for x in &mut own[states..] {
                *x = node.slice_between(*x, &[0], node.ints(&[0]), length)?;
            }
            let mut results = scan(node, &own, "directions")?;
            for y in &mut results[states..] {
                let shape = node.concat(&[missing, node.sizes(*y, 1, i64::MAX)?], 0)?;
                *y = node.concat(&[*y, node.filled(node.dtype(*y), 0, shape)?], 0)?;
            }
            Ok(results)
        })?;
    lists.into_iter().map(|list| stacked(node, list, 0)).collect()
}

fn map_sequences(node: &Node) -> Result<Vec<Value>> {
    let (body, inputs) = (node.require::<Subgraph>("body")?, node.inputs_from(0)?);
    let is_list = |x: Value| node.dtype(x) == DType::Variant;
    let length = |&list: &Value| node.apply(ListLength, &[list]);
    let others =
        inputs.iter().skip(1).filter(|&&x| is_list(x)).map(length).collect::<Result<Vec<_>>>()?;
    let limit = Some(common_length(node, length(&node.input(0)?)?, &others)?);
    let turns = Turns { limit, condition: None, carried: &[], collected: body.graph.output.len() };
    let (_, lists) = turns.run(node, |number, _| {
        let item = |&x: &Value| {
            if is_list(x) { super::container::item_at(node, x, number) } else { Ok(x) }
        };
        node.call(body, &inputs.iter().map(item).collect::<Result<Vec<_>>>()?)
    })?;
    Ok(lists)
}
