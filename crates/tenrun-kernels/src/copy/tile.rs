//! Copies one tile of two axes.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x8, u32x4, u64x2};

use super::weave::{pairs, triples};
use super::{SOURCE, TARGET};
use crate::simd::{Portable, inlined};
use crate::walk::Axis;

pub(super) type Copier = unsafe fn(*const u8, *mut u8, Axis<2>, Axis<2>);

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
    let (from, to) = (source.cast(), target.cast());
    // SAFETY: each is the same tile, described by constants.
    unsafe {
        match (rows.len, rows.strides, columns.len, columns.strides) {
            (count, [1, 2], 2, [step, 1]) => return pairs::<V, SIDE, true>(from, to, count, step),
            (2, [1, step], count, [2, 1]) => return pairs::<V, SIDE, false>(from, to, count, step),
            (count, [1, 3], 3, [step, 1]) => {
                return triples::<V, SIDE, true>(from, to, count, step);
            }
            (3, [1, step], count, [3, 1]) => {
                return triples::<V, SIDE, false>(from, to, count, step);
            }
            _ => {}
        }
    }
    let transposes = rows.strides[SOURCE] == 1 && columns.strides[TARGET] == 1;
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

#[inline(always)]
pub(super) fn transpose<V: SimdBase<Portable>, const SIDE: usize>(
    mut square: [V; SIDE],
) -> [V; SIDE] {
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
    let short_rows = columns.len < 8 && rows.len > columns.len;
    let (outer, inner) = if short_rows { (columns, rows) } else { (rows, columns) };
    for line in 0..outer.len as isize {
        // SAFETY: the line lies inside the tile.
        unsafe {
            let from = source.cast::<T>().offset(line * outer.strides[SOURCE]);
            let to = target.cast::<T>().offset(line * outer.strides[TARGET]);
            match inner.strides {
                [1, 1] => copy_bytes(from.cast(), to.cast(), inner.len * size_of::<T>()),
                // Constant strides let the compiler use vectors.
                [0, 1] => copy_line(from, to, inner.len, [0, 1]),
                [-1, 1] => copy_line(from, to, inner.len, [-1, 1]),
                [2, 1] => copy_line(from, to, inner.len, [2, 1]),
                strides => copy_line(from, to, inner.len, strides),
            }
        }
    }
}

/// A short row is two pieces that overlap, which is quicker than a call.
///
/// # Safety
/// As for [`copy_tile`].
#[inline(always)]
unsafe fn copy_bytes(source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: no piece is longer than the row, so both lie inside it.
    unsafe {
        let both_ends = inlined!(|piece: usize| {
            target.copy_from_nonoverlapping(source, piece);
            target.add(len - piece).copy_from_nonoverlapping(source.add(len - piece), piece);
        });
        match len {
            16..=32 => both_ends(16),
            33..=64 => both_ends(32),
            65..=128 => both_ends(64),
            _ => target.copy_from_nonoverlapping(source, len),
        }
    }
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
