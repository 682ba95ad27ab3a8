//! `SparseAttention`: causal attention in which each block of queries sees some blocks of keys.

use super::attention::{attention_parts, merged};
use super::group_query::separate_heads;
use super::rotary::positions_from;
use super::*;
use crate::rules::attention::rotate;
use crate::rules::control_flow::Turns;

/// The queries that are served together. Only their part of the mask is written out for each key.
const QUERIES_AT_ONCE: i64 = 128;

pub fn attention(node: &Node) -> Result<Vec<Value>> {
    let [mut query, mut key, value] = separate_heads(node)?;
    let (len, past) = (node.size_of_axis(query, 1)?, [node.input(3)?, node.input(4)?]);
    let message = "total_sequence_length must cover the query, and fit in the cache";
    let total = count_within(node, 7, [len, node.size_of_axis(past[0], 2)?], message)?;
    let starts = node.sub(node.cast(node.flat(node.input(8)?)?, DType::I64)?, len)?;
    // Only a first prompt is padded, on the right.
    let starts = node.select(node.binary(Compare::Less, len, total)?, starts, 0)?;
    let clamped = node.min(node.max(starts, 0)?, node.sub(total, len)?)?;
    let check = Require("key_total_sequence_lengths must cover the query, and be within the total");
    let starts = node.apply(check, &[starts, node.binary(Compare::Equal, starts, clamped)?])?;
    let positions = positions_from(node, starts, len)?;

    let interleaved = node.get_or("rotary_interleaved", false)?;
    let [_, _] = [9, 10].map(|position| node.optional(position));
    if node.get_or("do_rotary", false)? {
        let [cos, sin] = [9, 10].map(|position| node.gather(node.input(position)?, positions, 0));
        let tables = [cos?, sin?];
        let turn = |x| rotate(node, x, 2, tables, interleaved);
        (query, key) = (turn(query)?, turn(key)?);
    }
    let by_head = |x| node.transpose(x, &[0, 2, 1, 3]);
    let store = |cache, new| {
        let new = by_head(new)?;
        let slots = node.expand(node.unsqueeze(positions, &[1, 3])?, node.shape_of(new)?)?;
        node.apply(ScatterElements { axis: 2, reduction: None }, &[cache, slots, new])
    };
    let (query, key, value) = (by_head(query)?, store(past[0], key)?, store(past[1], value)?);
    Ok(vec![attend(node, [query, key, value], positions, total)?, key, value])
}

/// The queries are at `[batch, time]` `positions` among the first `total` keys.
fn attend(
    node: &Node,
    [query, key, value]: [Value; 3],
    positions: Value,
    total: Value,
) -> Result<Value> {
    let block: i64 = node.require("sparse_block_size")?;
    ensure!(block > 0, "attribute \"sparse_block_size\" cannot be {block}");
    let pieces =
        |count, size: i64| node.add(node.binary(Binary::FloorDiv, node.sub(count, 1)?, size)?, 1);
    let layouts = layouts(node, pieces(total, block)?)?;
    let heads = node.count_to(node.size_of_axis(query, 1)?)?;
    let layouts =
        node.gather(layouts, node.binary(Binary::Rem, heads, node.size_of_axis(layouts, 0)?)?, 0)?;
    let key_blocks = node.div(node.count_to(total)?, block)?;

    let limit = Some(pieces(node.size_of_axis(query, 2)?, QUERIES_AT_ONCE)?);
    let (_, lists) =
        Turns { limit, condition: None, carried: &[], collected: 1 }.run(node, |turn, _| {
            let first = node.mul(node.flat(turn)?, QUERIES_AT_ONCE)?;
            let own =
                |x, axis| node.slice_between(x, &[axis], first, node.add(first, QUERIES_AT_ONCE)?);
            let positions = own(positions, 1)?;
            let rows = node
                .transpose(node.gather(layouts, node.div(positions, block)?, 1)?, &[1, 0, 2, 3])?;
            let mut parts = attention_parts(node, [own(query, 2)?, key, value])?;
            parts.add(Extra::Visible, node.gather(rows, key_blocks, 3)?);
            parts.add(Extra::Starts, node.gather(positions, node.scalar(DType::I64, 0)?, 1)?);
            (parts.settings.band, parts.settings.has_short_masks) = (Band::CAUSAL, true);
            Ok(vec![merged(node, &parts, parts.fused(node)?)?])
        })?;
    node.apply(ListJoin { dtype: node.dtype(query), axis: 1, stacks: false }, &[lists[0]])
}

/// The masks of the first `blocks`, as flags `[layouts, blocks, blocks]`.
///
/// The node has them as compressed rows: a list of columns, and where each row starts in it.
fn layouts(node: &Node, blocks: Value) -> Result<Value> {
    let [row_starts, columns] = [5, 6].map(|position| node.cast(node.input(position)?, DType::I64));
    let (row_ends, columns) = (node.slice(row_starts?, 1, 1, i64::MAX)?, columns?);
    let covers = node.binary(Compare::LessOrEqual, blocks, node.size_of_axis(row_ends, 1)?)?;
    let blocks =
        node.apply(Require("the block layouts must cover all tokens"), &[blocks, covers])?;
    let entries =
        node.expand(node.count_to(node.size_of_axis(columns, 1)?)?, node.shape_of(columns)?)?;
    let rows = node
        .cast(node.apply(SearchSorted { after_equal: true }, &[row_ends, entries])?, DType::I64)?;
    // Later blocks and the lists' padding go to one more row or column, which is then cut off.
    let side = node.add(blocks, 1)?;
    let columns =
        node.select(node.binary(Compare::Less, columns, 0)?, blocks, node.min(columns, blocks)?)?;
    let places = node.add(node.mul(node.min(rows, blocks)?, side)?, columns)?;
    let count = node.size_of_axis(columns, 0)?;
    let blank = node.filled(DType::Bool, 0, node.concat(&[count, node.mul(side, side)?], 0)?)?;
    let set = node.filled(DType::Bool, 1, node.shape_of(places)?)?;
    let flags = node.apply(ScatterElements { axis: 1, reduction: None }, &[blank, places, set])?;
    let flags = node.reshape_parts(flags, &[count, side, side])?;
    node.slice_between(flags, &[1, 2], node.ints(&[0, 0]), node.ints(&[-1, -1]))
}
