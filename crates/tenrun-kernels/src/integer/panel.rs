//! What the dense and the depthwise kernels both know of panels.

use std::array;

use crate::wide::WIDE;

/// The rows of the tallest tile. Every other height divides it.
pub(super) const TILE_ROWS: usize = 6;
/// The most panels in a tile: four for each of six rows fill 24 of AVX-512's 32 registers.
pub(super) const MAX_PANELS: usize = 4;

/// The sum of the weights of each of up to sixteen columns, which lie one after another.
pub(super) fn column_sums(columns: &[i16], depth: usize) -> [i32; WIDE] {
    let sum = |column: &[i16]| column.iter().fold(0, |sum: i32, &it| sum.wrapping_add(it.into()));
    array::from_fn(|index| columns.chunks(depth).nth(index).map_or(0, sum))
}
