//! Rotary position embeddings from tables of cosines and sines.

use super::*;
use crate::rules::attention::{cut_into_heads, join_heads, rotate};

pub fn rules() -> Rules {
    vec![rule("MRotaryEmbedding", 1, multimodal), rule("RotaryEmbedding", 1, plain)]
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
    let (cos, sin, is_packed) = (cos?, sin?, node.rank(x)? == 3);
    let split = match is_packed {
        true if width == 0 => {
            let turned = node.mul(node.size_of_axis(cos, 1)?, 2)?;
            let shape = node.concat(&[node.ints(&[0, 0, -1]), turned], 0)?;
            node.apply(Reshape { zero_copies: true }, &[x, shape])?
        }
        true => cut_into_heads(node, x, heads)?,
        false => x,
    };
    let (time_axis, head_axis) = if is_packed { (1, 2) } else { (2, 1) };
    let steps = node.size_of_axis(split, time_axis)?;
    let tables = [look_up(cos, steps)?, look_up(sin, steps)?];
    let y = rotate(node, split, head_axis, tables, node.get_or("interleaved", false)?)?;
    if is_packed { join_heads(node, y) } else { Ok(y) }
}
