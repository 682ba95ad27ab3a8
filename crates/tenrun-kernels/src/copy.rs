//! Copying between strided arrays: transposes, slices, concatenation, padding and tiling.
//!
//! Axes are merged and ordered so that the target is written as contiguously as it can be. Where the
//! source is contiguous along another axis, small squares are transposed in registers, so that both
//! sides are read and written a vector at a time.

use std::cmp::Reverse;

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x8, u32x4, u64x2};

use crate::Cpu;
use crate::shared_slice::SharedSlice;
use crate::simd::{Portable, inlined};
use crate::walk::{self, Axes, Axis, TILE_AREA};

const SOURCE: usize = 0;
const TARGET: usize = 1;
/// Smaller tiles do not repay a call.
const LEAST_TILE_ROWS: usize = 8;
const LEAST_TILE_AREA: usize = 64;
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
    let width = arrange_for_tiles(&mut axes);
    let target = SharedSlice::new(target);
    walk::for_each_tile(serial.as_ref().unwrap_or(cpu), axes, width, &|tile| {
        // SAFETY: every element was checked to be inside, and threads write distinct ones.
        unsafe {
            let from = source.as_ptr().add(source_start);
            let to = target.start().add(target_start);
            let [from_offset, to_offset] = tile.offsets.map(|offset| offset * size as isize);
            copy(from.offset(from_offset), to.offset(to_offset), tile.rows, tile.columns);
        }
    });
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

type Copier = unsafe fn(*const u8, *mut u8, Axis<2>, Axis<2>);

/// [`copy_tile`] for elements of so many bytes.
pub(crate) fn copier(element_size: usize) -> Option<Copier> {
    Some(match element_size {
        1 => copy_tile::<u8x16<Portable>, 16>,
        2 => copy_tile::<u16x8<Portable>, 8>,
        4 => copy_tile::<u32x4<Portable>, 4>,
        8 => copy_tile::<u64x2<Portable>, 2>,
        16 => copy_elements::<u128>,
        _ => return None,
    })
}

/// Copies a tile of the elements that `V` holds `SIDE` of.
///
/// # Safety
/// Every element of the tile must be readable from `source` and writable at `target`.
unsafe fn copy_tile<V: SimdBase<Portable>, const SIDE: usize>(
    source: *const u8,
    target: *mut u8,
    rows: Axis<2>,
    columns: Axis<2>,
) {
    let transposes = rows.strides[SOURCE] == 1 && columns.strides[TARGET] == 1;
    let is_rgb = SIDE == 4 && rows.len == 3 && columns.strides[SOURCE] == 3;
    if transposes && is_rgb && columns.len > SIDE {
        // SAFETY: it is the same tile.
        return unsafe { part_channels::<V, SIDE>(source, target, rows, columns) };
    }
    if !transposes || rows.len < SIDE || columns.len < SIDE {
        // SAFETY: it is the same tile, with elements of the same size.
        return unsafe { copy_elements::<V::Element>(source, target, rows, columns) };
    }
    let (source, target) = (source.cast::<V::Element>(), target.cast::<V::Element>());
    let (source_step, target_step) = (columns.strides[SOURCE], rows.strides[TARGET]);
    // The last square of each axis overlaps its neighbour, which leaves no remainder.
    for row in (0..rows.len).step_by(SIDE).map(|at| at.min(rows.len - SIDE) as isize) {
        // SAFETY: the square lies inside the tile.
        let copy_square = inlined!(|column: isize| unsafe {
            let (from, to) = (
                source.offset(row + column * source_step),
                target.offset(row * target_step + column),
            );
            let read =
                |line: usize| from.offset(line as isize * source_step).cast::<V>().read_unaligned();
            for (line, vector) in (0..).zip(transpose::<V, SIDE>(std::array::from_fn(read))) {
                to.offset(line * target_step).cast::<V>().write_unaligned(vector);
            }
        });
        for square in 0..columns.len / SIDE {
            copy_square((square * SIDE) as isize);
        }
        if !columns.len.is_multiple_of(SIDE) {
            copy_square((columns.len - SIDE) as isize);
        }
    }
}

/// Parts pixels of one channel fewer than `SIDE` into planes. Each is read with the first channel
/// of the next, which makes a square.
///
/// # Safety
/// As for [`copy_tile`]. The pixels must follow each other without gaps.
unsafe fn part_channels<V: SimdBase<Portable>, const SIDE: usize>(
    source: *const u8,
    target: *mut u8,
    rows: Axis<2>,
    columns: Axis<2>,
) {
    let (source, target) = (source.cast::<V::Element>(), target.cast::<V::Element>());
    let (channels, done) = (SIDE - 1, (columns.len - 1) / SIDE * SIDE);
    // SAFETY: the last pixel, which has no next, is left to the plain copy.
    unsafe {
        for first in (0..done).step_by(SIDE) {
            let read = |next| source.add((first + next) * channels).cast::<V>().read_unaligned();
            let planes = transpose::<V, SIDE>(std::array::from_fn(read));
            for (plane, &vector) in (0..).zip(&planes[..channels]) {
                let line = target.offset(plane * rows.strides[TARGET]);
                line.add(first).cast::<V>().write_unaligned(vector);
            }
        }
        let (from, to) = (source.add(done * channels).cast(), target.add(done).cast());
        copy_elements::<V::Element>(from, to, rows, Axis { len: columns.len - done, ..columns });
    }
}

#[inline(always)]
fn transpose<V: SimdBase<Portable>, const SIDE: usize>(mut square: [V; SIDE]) -> [V; SIDE] {
    for _ in 0..SIDE.ilog2() {
        let before = square;
        for line in 0..SIDE / 2 {
            (square[2 * line], square[2 * line + 1]) =
                before[line].interleave(before[line + SIDE / 2]);
        }
    }
    square
}

/// # Safety
/// As for [`copy_tile`].
unsafe fn copy_elements<T: Copy>(
    source: *const u8,
    target: *mut u8,
    rows: Axis<2>,
    columns: Axis<2>,
) {
    // SAFETY: each is the same tile, described by constants.
    unsafe {
        match (rows.len, rows.strides, columns.len, columns.strides) {
            (count, [1, 2], 2, [step, 1]) => {
                return weave::<T, 2, true>(source, target, count, step);
            }
            (count, [1, 3], 3, [step, 1]) => {
                return weave::<T, 3, true>(source, target, count, step);
            }
            (2, [1, step], count, [2, 1]) => {
                return weave::<T, 2, false>(source, target, count, step);
            }
            (3, [1, step], count, [3, 1]) => {
                return weave::<T, 3, false>(source, target, count, step);
            }
            _ => {}
        }
    }
    let short_rows = columns.len < 8 && rows.len > columns.len;
    let (outer, inner) = if short_rows { (columns, rows) } else { (rows, columns) };
    for line in 0..outer.len as isize {
        // SAFETY: the line lies inside the tile.
        unsafe {
            let from = source.cast::<T>().offset(line * outer.strides[SOURCE]);
            let to = target.cast::<T>().offset(line * outer.strides[TARGET]);
            match inner.strides {
                [1, 1] => to
                    .cast::<u8>()
                    .copy_from_nonoverlapping(from.cast(), inner.len * size_of::<T>()),
                // Constant strides let the compiler use vectors.
                [0, 1] => copy_line(from, to, inner.len, [0, 1]),
                [-1, 1] => copy_line(from, to, inner.len, [-1, 1]),
                [2, 1] => copy_line(from, to, inner.len, [2, 1]),
                strides => copy_line(from, to, inner.len, strides),
            }
        }
    }
}

/// Joins `N` planes that lie `step` apart into `count` pixels, or else parts such pixels into planes.
///
/// # Safety
/// As for [`copy_tile`].
unsafe fn weave<T: Copy, const N: usize, const JOINS: bool>(
    source: *const u8,
    target: *mut u8,
    count: usize,
    step: isize,
) {
    let (source, target) = (source.cast::<T>(), target.cast::<T>());
    // SAFETY: the caller vouches for every pixel of every plane.
    crate::vectorized!(Cpu::serial(), unsafe {
        for pixel in 0..count as isize {
            for plane in 0..N as isize {
                let [woven, apart] = [pixel * N as isize + plane, plane * step + pixel];
                let [from, to] = if JOINS { [apart, woven] } else { [woven, apart] };
                target.offset(to).write_unaligned(source.offset(from).read_unaligned());
            }
        }
    });
}

/// # Safety
/// As for [`copy_tile`].
#[inline(always)]
unsafe fn copy_line<T: Copy>(source: *const T, target: *mut T, len: usize, strides: [isize; 2]) {
    for index in 0..len as isize {
        // SAFETY: the caller vouches for `len` elements at these strides.
        unsafe {
            let value = source.offset(index * strides[SOURCE]).read_unaligned();
            target.offset(index * strides[TARGET]).write_unaligned(value);
        }
    }
}
