//! Recurrent layers whose sequences lie end to end, and may differ in length.

use super::*;
use crate::rules::control_flow::{Turns, stacked};
use crate::rules::stateful_layers::causal_conv;

/// One sequence of the batch.
pub struct Sequence {
    pub start: Value,
    pub end: Value,
    /// How many of its first tokens the output `state_update` records.
    captured: Value,
}

impl Sequence {
    /// Its part of a value that has a row for each token of the batch.
    pub fn tokens(&self, node: &Node, x: Value) -> Result<Value> {
        node.slice_between(x, &[0], self.start, self.end)
    }

    /// The recorded rows of `x`, and zeros for the other places of the record.
    pub fn record(&self, node: &Node, x: Value) -> Result<Value> {
        let missing = node.sub(node.ints(&[capacity(node)?]), self.captured)?;
        let shape = node.concat(&[missing, node.sizes(x, 1, i64::MAX)?], 0)?;
        let rows = node.slice_between(x, &[0], node.ints(&[0]), self.captured)?;
        node.concat(&[rows, node.filled(node.dtype(x), 0, shape)?], 0)
    }
}

fn capacity(node: &Node) -> Result<i64> {
    let capacity = node.get_or("state_update_capacity", 0)?;
    ensure!(
        (0..=8).contains(&capacity),
        "attribute \"state_update_capacity\" cannot be {capacity}"
    );
    Ok(capacity)
}

/// Runs `layer` on each sequence between two of the `bounds`. It gives a row for each token, the
/// next state and, if the node has that output, the record; so does this, for the whole batch.
pub fn for_each_sequence(
    node: &Node,
    [bounds, tokens, states]: [Value; 3],
    counts: Option<Value>,
    layer: impl Fn(&Sequence, Value) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let (zero, bounds) = (node.ints(&[0]), node.cast(node.flat(bounds)?, DType::I64)?);
    let (starts, ends) = (node.slice(bounds, 0, 0, -1)?, node.slice(bounds, 0, 1, i64::MAX)?);
    let (first, last) = (node.slice(bounds, 0, 0, 1)?, node.slice(bounds, 0, -1, i64::MAX)?);
    let found = node.concat(&[first, last, node.shape_of(ends)?, node.min(starts, ends)?], 0)?;
    let wanted = node.concat(&[zero, tokens, node.size_of_axis(states, 0)?, starts], 0)?;
    let check = Require("the sequences must cover all tokens in order, and have one state each");
    let starts = node.apply(check, &[starts, node.binary(Compare::Equal, found, wanted)?])?;

    let counts = counts.map_or(Ok(zero), |it| node.cast(it, DType::I64))?;
    let captured = node.min(node.min(counts, node.sub(ends, starts)?)?, capacity(node)?)?;
    let captured = node.max(captured, 0)?;
    let (limit, collected) = (Some(node.shape_of(ends)?), node.output_count().clamp(2, 3));
    let turns = Turns { limit, condition: None, carried: &[], collected };
    let (_, lists) = turns.run(node, |number, _| {
        let [start, end, captured] =
            [starts, ends, captured].map(|x| node.gather(x, node.flat(number)?, 0));
        let sequence = Sequence { start: start?, end: end?, captured: captured? };
        layer(&sequence, node.gather(states, number, 0)?)
    })?;
    let dtype = element_of(&node.fact(lists[0]))?.dtype;
    let rows = node.apply(ListJoin { dtype, axis: 0, stacks: false }, &[lists[0]]);
    [rows].into_iter().chain(lists[1..].iter().map(|&list| stacked(node, list, 0))).collect()
}

pub fn convolve(node: &Node) -> Result<Vec<Value>> {
    if node.optional(6).or(node.optional(7)).is_some() {
        return Err(unsupported!("inputs kernel_delta and previous_mask are not supported"));
    }
    node.ignore(&["delta_offset", "group_size"]);
    let (x, bias) = (node.input(0)?, node.optional(3));
    let layout = [node.input(2)?, node.size_of_axis(x, 0)?, node.input(4)?];
    for_each_sequence(node, layout, node.optional(5), |sequence, state| {
        let own = sequence.tokens(node, x)?;
        let channels = node.unsqueeze(node.transpose(own, &[1, 0])?, &[0])?;
        let results = causal_conv(node, channels, bias, Some(node.unsqueeze(state, &[0])?))?;
        let y = node.transpose(node.squeeze(results[0], &[0])?, &[1, 0])?;
        let record = (node.output_count() > 2).then(|| sequence.record(node, own));
        [Ok(y), node.squeeze(results[1], &[0])].into_iter().chain(record).collect()
    })
}
