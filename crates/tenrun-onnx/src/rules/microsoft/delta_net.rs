//! `GatedDeltaNet`: linear attention with its gates' activations, on [ragged](super::ragged) batches.

use super::attention::split_three;
use super::ragged::{Sequence, for_each_sequence};
use super::*;
use crate::rules::control_flow::{Turns, stacked};
use crate::rules::stateful_layers::update_rule;

/// The inputs of `GatedDeltaNet` after their activations, as `float32[tokens, heads, width]`.
struct Heads {
    query: Value,
    key: Value,
    value: Value,
    /// What the state is multiplied by. Its width is that of a key, or 1.
    decay: Option<Value>,
    rate: Option<Value>,
    /// For each head of the values, the head of the queries and keys that it uses.
    shared: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Gate {
    None,
    Softplus,
    Sigmoid,
}

impl Heads {
    /// The first `token_axes` of each input count its `tokens`.
    fn of(node: &Node, token_axes: usize, tokens: Value) -> Result<Self> {
        let [mut query, mut key, value] = separate_heads(node, token_axes as i64, tokens)?;
        let gates = [
            ("none", Gate::None),
            ("softplus", Gate::Softplus),
            ("qwen", Gate::Softplus),
            ("sigmoid", Gate::Sigmoid),
            ("kda", Gate::Sigmoid),
        ];
        let gate = node.choice("gate_activation", &gates)?;
        if node.get_or("qk_l2_norm", false)? {
            let epsilon = if gate == Gate::Sigmoid { 1e-6 } else { 1e-12 };
            let normalized = |x| {
                let squares = node.reduce(Reduction::Sum, node.mul(x, x)?, &[2], true)?;
                node.mul(x, node.unary(Unary::Rsqrt, node.add(squares, epsilon)?)?)
            };
            (query, key) = (normalized(query)?, normalized(key)?);
        }
        let (heads, one) = (node.size_of_axis(value, 1)?, node.ints(&[1]));
        let by_head = |position, width| {
            node.reshape_parts(
                node.cast(node.input(position)?, DType::F32)?,
                &[tokens, heads, width],
            )
        };
        let (is_gated, is_delta) = update_rule(node)?;
        let bound = node.get_or("gate_lower_bound", -5f32)?;
        let decay = || {
            let is_wide = node.rank(node.input(4)?)? == token_axes + 2;
            let raw = by_head(4, if is_wide { node.size_of_axis(key, 2)? } else { one })?;
            node.unary(Unary::Exp, gated(node, raw, gate, bound)?)
        };
        let activations = [("none", Unary::Identity), ("sigmoid", Unary::Sigmoid)];
        let activation = node.choice("beta_activation", &activations)?;
        let key_heads = node.size_of_axis(key, 1)?;
        let divides =
            node.binary(Compare::Equal, node.binary(Binary::Rem, heads, key_heads)?, 0)?;
        let check = Require("the heads of the values must be a multiple of those of the keys");
        let repeats = node.apply(check, &[node.div(heads, key_heads)?, divides])?;
        Ok(Self {
            query,
            key,
            value,
            decay: is_gated.then(decay).transpose()?,
            rate: is_delta.then(|| node.unary(activation, by_head(5, one)?)).transpose()?,
            shared: node.div(node.count_to(heads)?, repeats)?,
        })
    }

    /// The next `[heads, value width, key width]` state, the output and the change to the value
    /// that the key stands for, at one token of the batch.
    fn step(&self, node: &Node, token: Value, mut state: Value) -> Result<[Value; 3]> {
        let row = |x| node.unsqueeze(node.gather(x, token, 0)?, &[1]);
        let recall = |state, row| {
            node.apply(MatMul { transpose_b: true, ..MatMul::default() }, &[row, state])
        };
        let [query, key] = [self.query, self.key].map(|x| node.gather(row(x)?, self.shared, 0));
        let (query, key, mut change) = (query?, key?, row(self.value)?);
        if let Some(decay) = self.decay {
            state = node.mul(state, row(decay)?)?;
        }
        if let Some(rate) = self.rate {
            change = node.mul(node.sub(change, recall(state, key)?)?, row(rate)?)?;
        }
        state = node.add(state, node.mul(node.reshape(change, &[0, -1, 1])?, key)?)?;
        Ok([state, recall(state, query)?, change])
    }
}

/// The query, key and value. The first input may hold all three, in the sizes that the state shows.
fn separate_heads(node: &Node, token_axes: i64, tokens: Value) -> Result<[Value; 3]> {
    let float = |position| node.cast(node.input(position)?, DType::F32);
    let (parts, key_sizes, value_sizes) = if node.optional(1).is_some() {
        let sizes = |position| node.sizes(node.input(position)?, token_axes, token_axes + 2);
        ([float(0)?, float(1)?, float(2)?], sizes(0)?, sizes(2)?)
    } else {
        let (packed, state) = (float(0)?, node.input(6)?);
        let (key_width, value_sizes) = (node.size_of_axis(state, 3)?, node.sizes(state, 1, 3)?);
        let values = node.reduce(Reduction::Product, value_sizes, &[0], true)?;
        let keys = node.div(node.sub(node.size_of_axis(packed, -1)?, values)?, 2)?;
        let parts = split_three(node, packed, Some(node.concat(&[keys, keys, values], 0)?))?;
        (parts, node.concat(&[node.div(keys, key_width)?, key_width], 0)?, value_sizes)
    };
    let shaped = |at: usize, sizes| node.reshape_parts(parts[at], &[tokens, sizes]);
    Ok([shaped(0, key_sizes)?, shaped(1, key_sizes)?, shaped(2, value_sizes)?])
}

/// The logarithm of the decay, from its projection.
fn gated(node: &Node, raw: Value, gate: Gate, lower_bound: f32) -> Result<Value> {
    if gate == Gate::None {
        return Ok(raw);
    }
    let shape = [node.size_of_axis(raw, 1)?, node.ints(&[-1])];
    let [log_speed, bias] =
        [7, 8].map(|position| node.reshape_parts(node.input(position)?, &shape));
    let (speed, biased) = (node.unary(Unary::Exp, log_speed?)?, node.add(raw, bias?)?);
    if gate == Gate::Softplus {
        return node.mul(node.unary(Unary::Softplus, biased)?, node.unary(Unary::Neg, speed)?);
    }
    node.mul(node.unary(Unary::Sigmoid, node.mul(biased, speed)?)?, lower_bound)
}

pub fn delta_net(node: &Node) -> Result<Vec<Value>> {
    node.ignore(&["chunk_size"]);
    let query = node.input(0)?;
    let token_axes =
        node.rank(query)?.saturating_sub(if node.optional(1).is_some() { 2 } else { 1 });
    ensure!(matches!(token_axes, 1 | 2), "the query cannot be {}", node.fact(query));
    let token_sizes = node.sizes(query, 0, token_axes as i64)?;
    let tokens = node.reduce(Reduction::Product, token_sizes, &[0], true)?;
    let heads = Heads::of(node, token_axes, tokens)?;
    let (value_sizes, key_width) =
        (node.sizes(heads.value, 1, 3)?, node.size_of_axis(heads.key, 2)?);

    let batch = match (node.optional(3), token_axes) {
        (Some(bounds), _) => node.sub(node.size_of_axis(bounds, 0)?, 1)?,
        (None, 2) => node.size_of_axis(query, 0)?,
        (None, _) => node.size_of_axis(node.input(6)?, 0)?,
    };
    let even = || node.mul(node.count_to(node.add(batch, 1)?)?, node.div(tokens, batch)?);
    let state_shape = node.concat(&[batch, value_sizes, key_width], 0)?;
    let states = match node.optional(6) {
        Some(given) => {
            of_shape(node, given, &[state_shape], "initial_state does not fit the heads")?
        }
        None => node.filled(DType::F32, 0, state_shape)?,
    };
    let counts = match (node.optional(9), node.optional(10)) {
        (Some(counts), Some(active)) => {
            Some(node.select(node.binary(Compare::NotEqual, active, 0)?, counts, 0)?)
        }
        (counts, _) => counts,
    };
    let layout = [node.optional(3).map_or_else(even, Ok)?, tokens, states];
    let mut outputs = for_each_sequence(node, layout, counts, |sequence, state| {
        run_sequence(node, &heads, sequence, state)
    })?;
    let scale = match node.get_or("scale", 0f32)? {
        0.0 => node.unary(Unary::Rsqrt, node.cast(key_width, DType::F32)?)?,
        scale => node.scalar(DType::F32, scale)?,
    };
    let y = node.reshape_parts(node.mul(outputs[0], scale)?, &[token_sizes, value_sizes])?;
    outputs[0] = node.cast_like(y, query)?;
    Ok(outputs)
}

fn run_sequence(
    node: &Node,
    heads: &Heads,
    sequence: &Sequence,
    state: Value,
) -> Result<Vec<Value>> {
    let (length, records) = (node.sub(sequence.end, sequence.start)?, node.output_count() > 2);
    let (start, collected) = (node.item(sequence.start)?, 1 + usize::from(records));
    let turns = Turns { limit: Some(length), condition: None, carried: &[state], collected };
    let (last, lists) = turns.run(node, |time, state| {
        Ok(heads.step(node, node.add(start, time)?, state[0])?[..=collected].to_vec())
    })?;
    let sizes = [length, node.sizes(heads.value, 1, 3)?];
    let rows = |list| node.reshape_parts(stacked(node, list, 0)?, &sizes);
    let mut results = vec![rows(lists[0])?, last[0]];
    if records {
        let ones = || node.filled(DType::F32, 1, node.sizes(heads.value, 0, 2)?);
        let decay = sequence.tokens(node, heads.decay.map_or_else(ones, Ok)?)?;
        let parts = [decay, sequence.tokens(node, heads.key)?, rows(lists[1])?];
        let parts = parts.map(|part| node.flat(sequence.record(node, part)?));
        results.push(node.concat(&parts.into_iter().collect::<Result<Vec<_>>>()?, 0)?);
    }
    Ok(results)
}
