//! Sequence layers of language models, which hand their state from one call to the next.

use super::attention::split_heads;
use super::control_flow::{Turns, stacked};
use super::convolution::reach;
use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        many("CausalConvWithState", 27.., |node| {
            causal_conv(node, node.input(0)?, node.optional(2), node.optional(3))
        }),
        many("LinearAttention", 27.., linear_attention),
    ]
}

/// `x` and the `past` state are `[batch, channels, time]`, and so are the results.
pub fn causal_conv(
    node: &Node,
    x: Value,
    bias: Option<Value>,
    past: Option<Value>,
) -> Result<Vec<Value>> {
    let weights = node.input(1)?;
    let dilation = node.get_or("dilation", 1usize)?;
    let kept = reach(node, node.size_of_axis(weights, 2)?, &[dilation])?;
    let zeros = || node.filled(node.dtype(x), 0, node.concat(&[node.sizes(x, 0, 2)?, kept], 0)?);
    let whole = node.concat(&[past.map_or_else(zeros, Ok)?, x], 2)?;
    let length = node.size_of_axis(x, 2)?;
    let state = node.slice_between(whole, &[2], length, node.ints(&[i64::MAX]))?;

    let groups = node.known_size(weights, 0).or(node.known_size(x, 1));
    let groups =
        groups.ok_or_else(|| unsupported!("the number of channels is not known until run time"))?;
    let activations = [("none", Unary::Identity), ("silu", Unary::Silu), ("swish", Unary::Silu)];
    let window = Window { dilations: vec![dilation], ..Window::plain(1) };
    let conv = Conv { window, groups, activation: node.choice("activation", &activations)? };
    let y = node.either(node.binary(Compare::Equal, length, 0)?, |is_empty| {
        if is_empty {
            return Ok(x);
        }
        let mut inputs = vec![node.to_channels_last(whole, 3)?, node.to_channels_last(weights, 3)?];
        inputs.extend(bias);
        node.to_channels_first(node.apply(conv.clone(), &inputs)?, 3)
    })?;
    Ok(vec![y, state])
}

/// Whether the state of linear attention decays, and whether it forgets what a key stood for.
pub fn update_rule(node: &Node) -> Result<(bool, bool)> {
    let rules = [
        ("gated_delta", (true, true)),
        ("gated", (true, false)),
        ("delta", (false, true)),
        ("linear", (false, false)),
    ];
    node.choice("update_rule", &rules)
}

/// The inputs of linear attention as `float32[batch, heads, time, width]`.
struct Heads {
    query: Value,
    key: Value,
    value: Value,
    decay: Option<Value>,
    rate: Option<Value>,
}

impl Heads {
    fn of(node: &Node) -> Result<Self> {
        let (query_heads, key_heads) =
            (node.require("q_num_heads")?, node.require("kv_num_heads")?);
        let value_heads =
            Some(node.get_or("v_num_heads", 0)?).filter(|&it| it != 0).unwrap_or(key_heads);
        let float = |position: usize| node.cast(node.input(position)?, DType::F32);
        let split = |position: usize, heads: i64| split_heads(node, float(position)?, heads);
        let (is_gated, is_delta) = update_rule(node)?;
        let (query, value) = (split(0, query_heads)?, split(2, value_heads)?);
        let rate = || node.unsqueeze(node.transpose(float(5)?, &[0, 2, 1])?, &[3]);
        Ok(Self {
            query: if value_heads > query_heads {
                repeat_heads(node, query, value)?
            } else {
                query
            },
            key: repeat_heads(node, split(1, key_heads)?, value)?,
            value,
            decay: is_gated.then(|| node.unary(Unary::Exp, split(4, value_heads)?)).transpose()?,
            rate: is_delta.then(rate).transpose()?,
        })
    }

    /// The next state and the output at one time.
    fn step(&self, node: &Node, time: Value, mut state: Value) -> Result<[Value; 2]> {
        let row = |x: Value| node.unsqueeze(node.gather(x, time, 2)?, &[2]);
        let column = |x: Value| node.unsqueeze(node.gather(x, time, 2)?, &[3]);
        if let Some(decay) = self.decay {
            state = node.mul(state, column(decay)?)?;
        }
        let mut update = row(self.value)?;
        if let Some(rate) = self.rate {
            update =
                node.mul(node.sub(update, node.matmul(row(self.key)?, state)?)?, row(rate)?)?;
        }
        state = node.add(state, node.mul(column(self.key)?, update)?)?;
        Ok([state, node.matmul(row(self.query)?, repeat_heads(node, state, self.query)?)?])
    }
}

pub fn linear_attention(node: &Node) -> Result<Vec<Value>> {
    node.ignore(&["chunk_size"]);
    let (heads, query, past) = (Heads::of(node)?, node.input(0)?, node.optional(3));
    let (key_width, value_width) =
        (node.size_of_axis(heads.key, 3)?, node.size_of_axis(heads.value, 3)?);
    let state_sizes = [node.size_of_axis(heads.value, 1)?, key_width, value_width];
    let state_shape =
        node.concat(&[&[node.size_of_axis(query, 0)?], &state_sizes[..]].concat(), 0)?;
    let initial = past
        .map_or_else(|| node.filled(DType::F32, 0, state_shape), |it| node.cast(it, DType::F32))?;
    let collected = if node.output_count() > 2 { 2 } else { 1 };
    let limit = Some(node.size_of_axis(query, 1)?);
    let (last, lists) = Turns { limit, condition: None, carried: &[initial], collected }.run(
        node,
        |time, state| {
            let [state, output] = heads.step(node, time, state[0])?;
            Ok([state, output, state][..=collected].to_vec())
        },
    )?;

    let scale = match node.get_or("scale", 0f32)? {
        0.0 => node.unary(Unary::Rsqrt, node.cast(key_width, DType::F32)?)?,
        scale => node.scalar(DType::F32, scale)?,
    };
    let over_time = |list: Value, sizes: &[Value]| {
        node.reshape_parts(stacked(node, list, 1)?, &[&[node.sizes(query, 0, 2)?], sizes].concat())
    };
    let y = over_time(lists[0], &[node.mul(node.size_of_axis(heads.query, 1)?, value_width)?])?;
    let states = lists.get(1).map(|&list| over_time(list, &state_sizes)).transpose()?;
    let states = last.into_iter().chain(states).map(|it| node.cast_like(it, past.unwrap_or(query)));
    [node.cast_like(node.mul(y, scale)?, query)].into_iter().chain(states).collect()
}
