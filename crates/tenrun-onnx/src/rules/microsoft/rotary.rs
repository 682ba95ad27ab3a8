//! Rotary position embeddings from tables of cosines and sines.

use super::*;
use crate::rules::attention::{merge_heads, rotate, split_heads};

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
    let [cos, sin] =
        tables.map(|table| node.unsqueeze(node.widen(node.gather(table, positions, 0)?)?, &[1]));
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

pub fn embedding(node: &Node) -> Result<Value> {
    refuse_flag(node, "is_packed_batching")?;
    let scale = node.get_or("scale", 1f32)?;
    if scale != 1.0 {
        return Err(unsupported!("attribute \"scale\" is {scale}, and only 1 is supported"));
    }
    let [x, given, cos, sin] = node.inputs()?;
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
    let positions = match node.rank(given)? {
        0 | 1 => positions_from(node, given, node.size_of_axis(split, 2)?)?,
        _ => given,
    };
    let y = rotate_at(node, split, tables, positions, interleaved)?;
    if is_packed { merge_heads(node, y) } else { Ok(y) }
}
