use tenrun_graph::{Builder, Result, Value};
use tenrun_ops::{Build, Slice, Unary};
use tenrun_tensor::Tensor;

use crate::harness::{optimized, weights};

/// Two sequences, with three heads of five tokens.
const HEADS: &[usize] = &[2, 3, 5, 8];

fn rotated(b: &Builder, x: Value, [back, front]: [Value; 2], table: &[usize]) -> Result<Value> {
    let swapped = b.concat(&[b.unary(Unary::Neg, back)?, front], -1)?;
    let cos = weights(b, table);
    b.add(b.mul(x, cos)?, b.mul(b.unary(Unary::Exp, cos)?, swapped)?)
}

#[test]
fn a_rotation_becomes_one_node_wherever_it_is_cut() {
    let tables: [&[usize]; 3] = [&[1, 1, 5, 8], &[5, 1], &[4, 1, 1, 1, 8]];
    for (cut, table) in [4, -3, 0, 11].into_iter().flat_map(|cut| tables.map(|it| (cut, it))) {
        let remaining = optimized(HEADS, |b, x| {
            let parts = [b.slice(x, 3, cut, i64::MAX)?, b.slice(x, -1, 0, cut)?];
            Ok(vec![rotated(b, x, parts, table)?])
        });
        assert_eq!(remaining, ["Rotary"], "{cut}, {table:?}");
    }
}

#[test]
fn the_cut_may_be_computed() {
    let remaining = optimized(HEADS, |b, x| {
        // The size of the batch is not known, and decides the cut only in form.
        let batch = b.gather(b.shape_of(x)?, b.constant(Tensor::scalar(0i64)), 0)?;
        let half = b.add(b.min(batch, 0)?, 4)?;
        let slice = |start, end| b.apply(Slice, &[x, start, end, b.ints(&[3]), b.ints(&[1])]);
        let back = slice(b.unsqueeze(half, &[0])?, b.ints(&[i64::MAX]))?;
        Ok(vec![rotated(b, x, [back, slice(b.ints(&[0]), b.unsqueeze(half, &[0])?)?], &[5, 8])?])
    });
    assert_eq!(remaining, ["ShapeOf", "Gather", "Min", "Add", "Unsqueeze", "Rotary"]);
}

#[test]
fn other_slices_are_no_rotation() {
    for (back, front) in [([0, 4], [4, 8]), ([4, 8], [1, 5]), ([3, 7], [0, 4]), ([4, 8], [4, 8])] {
        let remaining = optimized(HEADS, |b, x| {
            let parts = [b.slice(x, 3, back[0], back[1])?, b.slice(x, 3, front[0], front[1])?];
            Ok(vec![rotated(b, x, parts, &[5, 8])?])
        });
        assert!(!remaining.contains(&"Rotary".into()), "{remaining:?}");
    }
}
