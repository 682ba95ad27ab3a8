//! The instructions that multiply levels by weights, as one [`Microkernel`] for each kind.
//!
//! | Microkernel | Instruction | Products in a 32-bit lane |
//! |---|---|---|
//! | [`Words`], [`LongWords`], [`NarrowWords`] | `pmaddwd` | 2 |
//! | [`CrossedWords`] | `pmaddwd`, after two additions | 4 |
//! | [`BytePairs`] | `pmaddubsw`, and `pmaddwd` to widen | 4 |
//! | [`Quads`], [`NarrowVnniQuads`] | `vpdpbusd` | 4 |
//! | [`SignedQuads`] | `sdot` | 4 |
//! | [`AmxQuads`] | `tdpbusd` | 64 |

use fearless_simd::i16x32;
use fearless_simd::prelude::*;

use super::multiplier::Multiplier;
use super::pack::WORD_BLOCKS;
use super::tile::{Microkernel, Summation, Tile};
use crate::integer::lanes::{BLOCK_BYTES, Integers};
use crate::simd::{array_of, inlined, unrolled};

/// A 1 in each 16-bit lane. Multiplying words by it adds neighbours, in 32 bits.
const ONES: i32 = 0x0001_0001;

/// Both sides widened to 16 bits: half the speed of bytes, and always exact.
pub(super) struct Words;

/// [`Words`] for levels that use all 16 bits, so that their sums can outgrow 32.
pub(super) struct LongWords;

/// [`Words`] whose weights are bytes until they are in a register.
pub(super) struct NarrowWords;

/// [`Words`] with half the multiplications. Its sums include the [crossings](super::crossing).
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
pub(super) struct CrossedWords;

/// `u8 × i8` pairs, summed in 16 bits over `BLOCKS` blocks. Packing keeps the weights small enough.
pub(super) struct BytePairs<const BLOCKS: usize>;

/// Four `u8 × i8` products in each 32-bit sum: one instruction with VNNI.
pub(super) struct Quads;

/// [`Quads`] for a CPU that has VNNI in 256 bits, and no AVX-512.
pub(super) struct NarrowVnniQuads;

/// [`Quads`] for ARM, whose instruction needs both sides signed.
pub(super) struct SignedQuads;

/// [`Quads`] on the matrix unit. Only the extra blocks are left to the vectors.
pub(super) struct AmxQuads;

impl Microkernel for Words {
    const BLOCKS: usize = WORD_BLOCKS;
    const LEVEL_BYTES: usize = 2;

    #[inline(always)]
    unsafe fn iterate<M: Multiplier, const ROWS: usize, const PANELS: usize>(
        tile: &mut Tile<M, ROWS, PANELS>,
        at: usize,
        block: usize,
    ) {
        // SAFETY: the caller vouches for this many blocks and their levels.
        unrolled::<WORD_BLOCKS>(inlined!(|next: usize| unsafe {
            tile.add_block::<Self>(at + 4 * next, block + next);
        }));
    }
}

impl Microkernel for NarrowWords {
    const BLOCKS: usize = WORD_BLOCKS;
    const LEVEL_BYTES: usize = 2;

    #[inline(always)]
    unsafe fn iterate<M: Multiplier, const ROWS: usize, const PANELS: usize>(
        tile: &mut Tile<M, ROWS, PANELS>,
        at: usize,
        block: usize,
    ) {
        let (unit, simd) = (tile.unit, tile.unit.finisher());
        unrolled::<WORD_BLOCKS>(inlined!(|next: usize| for panel in 0..PANELS {
            let start = tile.blocks[panel].cast::<[u8; BLOCK_BYTES / 2]>();
            // SAFETY: the caller vouches for this many blocks, which are half as long here.
            let bytes = unsafe { &*start.add(block + next) };
            let weights = unit.block(simd.widen_signed_bytes(bytes).bitcast());
            for row in 0..ROWS {
                // SAFETY: the caller vouches for the levels of each block.
                let levels = unsafe { tile.levels(row, at + 4 * next) };
                tile.sums[row][panel] = unit.add_words(tile.sums[row][panel], levels, weights);
            }
        }));
    }
}

impl Microkernel for CrossedWords {
    const BLOCKS: usize = WORD_BLOCKS;
    const LEVEL_BYTES: usize = 2;
    const SUMMATION: Summation = Summation::Crossed;

    #[inline(always)]
    unsafe fn iterate<M: Multiplier, const ROWS: usize, const PANELS: usize>(
        tile: &mut Tile<M, ROWS, PANELS>,
        at: usize,
        block: usize,
    ) {
        let unit = tile.unit;
        let words = inlined!(|block| unit.sums(block).bitcast::<i16x32<M::Finisher>>());
        for panel in 0..PANELS {
            // SAFETY: the caller vouches for two blocks and their levels.
            unsafe {
                let weights =
                    array_of(inlined!(|next: usize| words(tile.weights(panel, block + next))));
                unrolled::<ROWS>(inlined!(|row: usize| {
                    let levels =
                        array_of(inlined!(|next: usize| words(tile.levels(row, at + 4 * next))));
                    let sums = unit.sums(tile.sums[row][panel]);
                    tile.sums[row][panel] =
                        unit.block(unit.finisher().add_crossed(sums, levels, weights));
                }));
            }
        }
    }
}

impl Microkernel for LongWords {
    const LEVEL_BYTES: usize = 2;
    const SUMMATION: Summation = Summation::InParts;
}

impl<const BLOCKS: usize> Microkernel for BytePairs<BLOCKS> {
    const BLOCKS: usize = BLOCKS;
    const SUMMATION: Summation = Summation::NarrowFirst;

    #[inline(always)]
    unsafe fn multiply_add<M: Multiplier>(
        unit: M,
        sums: M::Block,
        levels: M::Block,
        weights: M::Block,
    ) -> M::Block {
        let narrow = unit.add_bytes(unit.repeat(0), levels, weights);
        unit.add_words(sums, narrow, unit.repeat(ONES))
    }

    #[inline(always)]
    unsafe fn iterate<M: Multiplier, const ROWS: usize, const PANELS: usize>(
        tile: &mut Tile<M, ROWS, PANELS>,
        at: usize,
        block: usize,
    ) {
        let unit = tile.unit;
        let mut narrow = [[unit.repeat(0); PANELS]; ROWS];
        for next in 0..BLOCKS {
            // SAFETY: the caller vouches for this many blocks and their levels.
            unrolled::<ROWS>(inlined!(|row: usize| unsafe {
                let levels = tile.levels(row, at + 4 * next);
                for (panel, narrow) in narrow[row].iter_mut().enumerate() {
                    *narrow = unit.add_bytes(*narrow, levels, tile.weights(panel, block + next));
                }
            }));
        }
        unrolled::<ROWS>(inlined!(|row: usize| for (sums, narrow) in
            tile.sums[row].iter_mut().zip(narrow[row])
        {
            *sums = unit.add_words(*sums, narrow, unit.repeat(ONES));
        }));
    }
}

impl Microkernel for Quads {
    #[inline(always)]
    unsafe fn multiply_add<M: Multiplier>(
        unit: M,
        sums: M::Block,
        levels: M::Block,
        weights: M::Block,
    ) -> M::Block {
        let (levels, weights) = (unit.sums(levels).bitcast(), unit.sums(weights).bitcast());
        unit.block(unit.finisher().add_quads(unit.sums(sums), levels, weights))
    }
}

impl Microkernel for NarrowVnniQuads {
    #[inline(always)]
    unsafe fn multiply_add<M: Multiplier>(
        unit: M,
        sums: M::Block,
        levels: M::Block,
        weights: M::Block,
    ) -> M::Block {
        let (levels, weights) = (unit.sums(levels).bitcast(), unit.sums(weights).bitcast());
        // SAFETY: the caller found AVX-VNNI.
        unit.block(unsafe { unit.finisher().add_unsigned_quads(unit.sums(sums), levels, weights) })
    }
}

impl Microkernel for SignedQuads {
    const LEVEL_SHIFT: i32 = 128;

    #[inline(always)]
    unsafe fn multiply_add<M: Multiplier>(
        unit: M,
        sums: M::Block,
        levels: M::Block,
        weights: M::Block,
    ) -> M::Block {
        let signed = (unit.sums(levels) ^ 0x8080_8080_u32 as i32).bitcast();
        let (simd, weights) = (unit.finisher(), unit.sums(weights).bitcast());
        // SAFETY: the caller found ARM's dot products.
        unit.block(unsafe { simd.add_signed_quads(unit.sums(sums), signed, weights) })
    }
}

impl Microkernel for AmxQuads {
    const SUMMATION: Summation = Summation::OnMatrixUnit;

    #[inline(always)]
    unsafe fn multiply_add<M: Multiplier>(
        unit: M,
        sums: M::Block,
        levels: M::Block,
        weights: M::Block,
    ) -> M::Block {
        // SAFETY: plain quads need nothing beyond what `unit` proves.
        unsafe { Quads::multiply_add(unit, sums, levels, weights) }
    }
}
