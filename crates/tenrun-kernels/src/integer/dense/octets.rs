//! The microkernel for ARM's i8mm.
//!
//! `usmmla` multiplies eight levels of each of two rows by eight weights of each of two columns,
//! which is twice the work of a dot product. Two blocks are interleaved to give those weights. The
//! result is 2×2 sums, so each two rows of the tile trade halves of their vectors while it runs.

use std::arch::aarch64::*;
use std::arch::asm;

use fearless_simd::prelude::*;

use super::multiplier::Multiplier;
use super::tile::{Microkernel, Tile};
use crate::simd::{array_of, inlined, unrolled};

pub(super) struct Octets;

/// A block as four vectors of four columns.
#[inline(always)]
fn vectors<M: Multiplier>(unit: M, block: M::Block) -> [int32x4_t; 4] {
    bytemuck::cast(unit.sums(block).to_array())
}

#[inline(always)]
fn block<M: Multiplier>(unit: M, vectors: [int32x4_t; 4]) -> M::Block {
    unit.block(bytemuck::cast::<_, [i32; 16]>(vectors).simd_into(unit.finisher()))
}

macro_rules! multiply_add {
    ($instruction:literal, $sums:expr, $levels:expr, $weights:expr) => {
        asm!(
            ".arch_extension i8mm",
            concat!($instruction, " {0:v}.4s, {1:v}.16b, {2:v}.16b"),
            inout(vreg) $sums, in(vreg) $levels, in(vreg) $weights,
            options(pure, nomem, nostack, preserves_flags),
        )
    };
}

impl Microkernel for Octets {
    const BLOCKS: usize = 2;

    /// For a row that is left over, and for extra blocks.
    #[inline(always)]
    unsafe fn multiply_add<M: Multiplier>(
        unit: M,
        sums: M::Block,
        levels: M::Block,
        weights: M::Block,
    ) -> M::Block {
        let (mut sums, levels, weights) =
            (vectors(unit, sums), vectors(unit, levels)[0], vectors(unit, weights));
        // SAFETY: the caller found i8mm, and the instruction touches only these registers.
        unrolled::<4>(inlined!(|at: usize| unsafe {
            multiply_add!("usdot", sums[at], levels, weights[at])
        }));
        block(unit, sums)
    }

    #[inline(always)]
    fn reorder<M: Multiplier, const ROWS: usize, const PANELS: usize>(
        tile: &mut Tile<M, ROWS, PANELS>,
    ) {
        let unit = tile.unit;
        for [upper, lower] in tile.sums.as_chunks_mut().0 {
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let [a, b] = [*upper, *lower]
                    .map(|sums| bytemuck::cast::<_, [[i64; 2]; 4]>(vectors(unit, sums)));
                let half =
                    |half: usize| bytemuck::cast(array_of::<_, 4>(|at| [a[at][half], b[at][half]]));
                (*upper, *lower) = (block(unit, half(0)), block(unit, half(1)));
            }
        }
    }

    #[inline(always)]
    unsafe fn iterate<M: Multiplier, const ROWS: usize, const PANELS: usize>(
        tile: &mut Tile<M, ROWS, PANELS>,
        at: usize,
        first: usize,
    ) {
        let unit = tile.unit;
        // SAFETY: the caller found i8mm, and vouches for two blocks and their levels.
        unsafe {
            if ROWS % 2 == 1 {
                tile.add_block::<Self>(at, first);
                return tile.add_block::<Self>(at + 4, first + 1);
            }
            let levels: [_; ROWS] = array_of(inlined!(|row: usize| {
                vcombine_u8(
                    vld1_u8(tile.left[row & !1].add(at)),
                    vld1_u8(tile.left[(row | 1).min(ROWS - 1)].add(at)),
                )
            }));
            for panel in 0..PANELS {
                let (near, far) = (
                    vectors(unit, tile.weights(panel, first)),
                    vectors(unit, tile.weights(panel, first + 1)),
                );
                let mut sums: [_; ROWS] =
                    array_of(inlined!(|row: usize| vectors(unit, tile.sums[row][panel])));
                unrolled::<4>(inlined!(|at: usize| {
                    let columns = [vzip1q_s32(near[at], far[at]), vzip2q_s32(near[at], far[at])];
                    unrolled::<ROWS>(inlined!(|row: usize| multiply_add!(
                        "usmmla",
                        sums[row][at],
                        levels[row],
                        columns[row % 2]
                    )));
                }));
                unrolled::<ROWS>(inlined!(
                    |row: usize| tile.sums[row][panel] = block(unit, sums[row])
                ));
            }
        }
    }
}
