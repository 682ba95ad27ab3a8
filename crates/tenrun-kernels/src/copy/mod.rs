//! Copying between strided arrays: transposes, slices, concatenation, padding and tiling.
//!
//! Axes are merged and ordered so that the target is written as contiguously as it can be. Where the
//! source is contiguous along another axis, small squares are transposed in registers, so that both
//! sides are read and written a vector at a time.

mod tile;
mod weave;

use std::cmp::Reverse;

use tile::Copier;
pub(crate) use tile::copier;

use crate::Cpu;
use crate::shared_slice::SharedSlice;
use crate::walk::{self, Axes, Axis, TILE_AREA};

const SOURCE: usize = 0;
const TARGET: usize = 1;
/// Smaller tiles do not repay a call.
const LEAST_TILE_ROWS: usize = 8;
const LEAST_TILE_AREA: usize = 64;
const LEAST_REPEATED_BYTES: usize = 2048;
/// The side of a tile that is transposed.
const TRANSPOSE_SIDE: usize = 64;

/// Copies an array of `shape` from one layout to another. Offsets and strides count elements of
/// `element_size` bytes, which is 1, 2, 4, 8 or 16. Source strides may be zero or negative.
///
/// # Panics
/// If an element lies outside its slice, or the lists differ in length.
#[expect(clippy::too_many_arguments, reason = "two arrays of three parts each")]
pub fn strided_copy(
    cpu: &Cpu,
    element_size: usize,
    shape: &[usize],
    source: &[u8],
    source_offset: usize,
    source_strides: &[isize],
    target: &mut [u8],
    target_offset: usize,
    target_strides: &[usize],
) {
    assert!(source_strides.len() == shape.len() && target_strides.len() == shape.len());
    if shape.contains(&0) {
        return;
    }
    let copy = copier(element_size).expect("an element has 1, 2, 4, 8 or 16 bytes");
    let axis = |at| Axis { len: shape[at], strides: [source_strides[at], target_strides[at] as _] };
    let mut axes: Axes<2> = (0..shape.len()).map(axis).collect();
    assert_inside(&axes, SOURCE, source_offset, source.len() / element_size);
    assert_inside(&axes, TARGET, target_offset, target.len() / element_size);
    axes.sort_unstable_by_key(|axis| Reverse(axis.strides[TARGET]));
    let mut axes = walk::merge(axes);

    let (source_start, target_start) = (source_offset * element_size, target_offset * element_size);
    let (size, copy) = widen_element(&mut axes, element_size).unwrap_or((element_size, copy));
    let serial = may_overlap(&axes).then(Cpu::serial);
    let repeats = if serial.is_none() { take_repeats(&mut axes, size) } else { None };
    let (cpu, target) = (serial.as_ref().unwrap_or(cpu), SharedSlice::new(target));
    // Reads from the source or, if it writes a `block` further on, from the target.
    let copy_tiles = |mut axes: Axes<2>, block: Option<isize>| {
        let width = arrange_for_tiles(&mut axes);
        walk::for_each_tile(cpu, axes, width, &|tile| {
            let [from_offset, to_offset] = tile.offsets.map(|offset| offset * size as isize);
            // SAFETY: every element was checked to be inside, and threads write distinct ones.
            // The blocks that are read from the target are complete, and are not written again.
            unsafe {
                let start = target.start().add(target_start);
                let (from, to) = match block {
                    None => (source.as_ptr().add(source_start), start),
                    Some(len) => (start.cast_const(), start.offset(len * size as isize)),
                };
                copy(from.offset(from_offset), to.offset(to_offset), tile.rows, tile.columns);
            }
        });
    };
    copy_tiles(axes, None);
    if let Some((axes, block)) = repeats {
        copy_tiles(axes, Some(block));
    }
}

/// Removes an axis that repeats a large block of short rows, since copying the finished block is
/// quicker than making it again. Gives the axes of that copy, and the block's length.
fn take_repeats(axes: &mut Axes<2>, size: usize) -> Option<(Axes<2>, isize)> {
    let volume = |inner: &[Axis<2>]| inner.iter().map(|axis| axis.len as isize).product::<isize>();
    let at = (0..axes.len().saturating_sub(2)).find(|&at| {
        let block = volume(&axes[at + 1..]);
        axes[at].strides == [0, block] && block as usize * size >= LEAST_REPEATED_BYTES
    })?;
    let Axis { len, strides: strides @ [_, block] } = axes.remove(at);
    let outer = axes[..at].iter().map(|axis| Axis { strides: [axis.strides[TARGET]; 2], ..*axis });
    let inner = [Axis { len: len - 1, strides }, Axis { len: block as usize, strides: [1, 1] }];
    Some((outer.chain(inner).collect(), block))
}

fn assert_inside(axes: &[Axis<2>], array: usize, offset: usize, len: usize) {
    let (mut first, mut last) = (offset as i128, offset as i128);
    for axis in axes {
        let span = (axis.len - 1) as i128 * axis.strides[array] as i128;
        first = first.saturating_add(span.min(0));
        last = last.saturating_add(span.max(0));
    }
    assert!(first >= 0 && last < len as i128, "elements {first} to {last} are not all below {len}");
}

/// Whether two elements might have one place in the target, so that threads could collide.
fn may_overlap(axes: &[Axis<2>]) -> bool {
    let mut extent = 1;
    axes.iter().rev().any(|axis| {
        let overlaps = axis.strides[TARGET] < extent;
        extent += axis.strides[TARGET] * (axis.len - 1) as isize;
        overlaps
    })
}

/// Treats a short contiguous row as one element, where the other strides allow it.
fn widen_element(axes: &mut Axes<2>, size: usize) -> Option<(usize, Copier)> {
    let (row, outer) = axes.split_last_mut()?;
    let (len, copy) = (row.len as isize, copier(size.checked_mul(row.len)?)?);
    if row.strides != [1, 1] || outer.iter().flat_map(|axis| axis.strides).any(|it| it % len != 0) {
        return None;
    }
    outer.iter_mut().for_each(|axis| axis.strides = axis.strides.map(|stride| stride / len));
    Some((size * axes.pop()?.len, copy))
}

/// Chooses the tiles' rows, which for a transpose is the source's contiguous axis. Returns their width.
fn arrange_for_tiles(axes: &mut Axes<2>) -> usize {
    let Some((columns, outer)) = axes.split_last_mut() else { return TILE_AREA };
    let is_long = |axis: &Axis<2>| axis.len >= LEAST_TILE_ROWS;
    match outer.iter().position(|axis| axis.strides[SOURCE] == 1) {
        Some(rows)
            if columns.strides[SOURCE].abs() > 1
                && (outer[rows].len * columns.len >= LEAST_TILE_AREA
                    || !outer.iter().any(is_long)) =>
        {
            let height = outer[rows].len.min(TRANSPOSE_SIDE).next_power_of_two();
            outer[rows..].rotate_left(1);
            TILE_AREA / height
        }
        _ => {
            // A longer axis takes the place of a few short rows.
            if let Some(rows) = outer
                .iter()
                .rposition(is_long)
                .filter(|_| columns.len < TILE_AREA / LEAST_TILE_ROWS)
            {
                outer[rows..].rotate_left(1);
            }
            TILE_AREA
        }
    }
}
