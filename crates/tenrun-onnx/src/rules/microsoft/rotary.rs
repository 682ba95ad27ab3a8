//! Rotary position embeddings from tables of cosines and sines.

use super::*;
use crate::rules::attention::{merge_heads, rotate, split_heads};

pub fn rules() -> Rules {
    vec![rule("MRotaryEmbedding", 1, multimodal), rule("RotaryEmbedding", 1, plain)]
}

/// Rotates `[batch, heads, time, width]` by the tables' rows at `[batch, time]` `positions`.
///
/// The tables have a column for each pair that turns.
pub fn rotate_at(
    node: &Node,
    x: Value,
    tables: [Value; 2],
    positions: Value,
    interleaved: bool,
) -> Result<Value> {
    rotate_by(node, x, tables, |table| node.gather(table, positions, 0), interleaved)
}

/// `look_up` turns a table into `[batch, time, pairs]`.
fn rotate_by(
    node: &Node,
    x: Value,
    tables: [Value; 2],
    look_up: impl Fn(Value) -> Result<Value>,
    interleaved: bool,
) -> Result<Value> {
    let [cos, sin] = tables.map(|table| node.unsqueeze(node.widen(look_up(table)?)?, &[1]));
    let width = turned_width(node, tables[0])?;
    let is_whole = node.known_number(node.sub(width, node.size_of_axis(x, 3)?)?) == Some(0.0);
    let width = (!is_whole).then_some(width);
    node.cast_like(rotate(node, node.widen(x)?, [cos?, sin?], width, interleaved)?, x)
}

fn turned_width(node: &Node, table: Value) -> Result<Value> {
    node.mul(node.size_of_axis(table, 1)?, 2)
}

/// `[batch, time]` positions that count up from `[batch]` `starts`, one for each step of `x`.
pub fn positions_from(node: &Node, starts: Value, steps: Value) -> Result<Value> {
    node.add(node.reshape(starts, &[-1, 1])?, node.count_to(steps)?)
}

fn plain(node: &Node) -> Result<Value> {
    let given = node.input(1)?;
    embed(node, |table, steps| match node.rank(given)? {
        0 | 1 => node.gather(table, positions_from(node, given, steps)?, 0),
        _ => node.gather(table, given, 0),
    })
}

/// Each token has a position in time, in height and in width, and each pair turns by one of them.
fn multimodal(node: &Node) -> Result<Value> {
    let sections: &[i64] = node.require("mrope_section")?;
    let &[time, height, width] = sections else {
        return Err(invalid!("attribute \"mrope_section\" is {sections:?}, not three sizes"));
    };
    let takes_turns = node.get_or("mrope_layout", false)?;
    embed(node, |table, _| {
        let rows = compose::unstack(node, node.gather(table, node.input(1)?, 0)?, 0, 3)?;
        let pairs = node.count_to(node.size_of_axis(table, 1)?)?;
        let uses = |axis: i64, size: i64, start: i64| match takes_turns {
            true => node.binary(
                Binary::And,
                node.binary(Compare::Equal, node.binary(Binary::Mod, pairs, 3)?, axis)?,
                node.binary(Compare::Less, node.div(pairs, 3)?, size)?,
            ),
            false => node.binary(Compare::GreaterOrEqual, pairs, start),
        };
        let not_width = node.select(uses(1, height, time)?, rows[1], rows[0])?;
        node.select(uses(2, width, time.saturating_add(height))?, rows[2], not_width)
    })
}

/// `look_up` gets a table and the number of steps in time.
fn embed(node: &Node, look_up: impl Fn(Value, Value) -> Result<Value>) -> Result<Value> {
    refuse_flag(node, "is_packed_batching")?;
    let scale = node.get_or("scale", 1f32)?;
    if scale != 1.0 {
        return Err(unsupported!("attribute \"scale\" is {scale}, and only 1 is supported"));
    }
    let [x, _, cos, sin] = node.inputs()?;
    let (heads, width) =
        (node.get_or("num_heads", 0i64)?, node.get_or("rotary_embedding_dim", 0usize)?);
    let tables = [cos, sin]
        .map(|it| if width == 0 { Ok(it) } else { node.slice(it, 1, 0, width as i64 / 2) });
    let [cos, sin] = tables;
    let (tables, interleaved) = ([cos?, sin?], node.get_or("interleaved", false)?);
    let is_packed = node.rank(x)? == 3;
    let split = match is_packed {
        true if width == 0 => {
            let shape =
                node.concat(&[node.ints(&[0, 0, -1]), turned_width(node, tables[0])?], 0)?;
            let heads = node.apply(Reshape { zero_copies: true }, &[x, shape])?;
            node.transpose(heads, &[0, 2, 1, 3])?
        }
        true => split_heads(node, x, heads)?,
        false => x,
    };
    let steps = node.size_of_axis(split, 2)?;
    let y = rotate_by(node, split, tables, |table| look_up(table, steps), interleaved)?;
    if is_packed { merge_heads(node, y) } else { Ok(y) }
}
