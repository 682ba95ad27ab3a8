//! One turn of the tile loop: a few bytes of each row times a block of each panel.

use fearless_simd::prelude::*;

use super::lanes::{Integers, Multiplier, Sums};
use super::pack::{EXTRA_BYTES, place_of};
use crate::simd::{inlined, unrolled};

// What a turn multiplies. 1, 2 and 4 are as in `Method::Bytes`.
pub(super) const WORDS: usize = 5;
pub(super) const LONG_WORDS: usize = 6;
pub(super) const QUADS: usize = 7;
/// Quads whose levels are made signed by taking 128 off, for which the sums start higher.
pub(super) const SIGNED_QUADS: usize = 8;
/// Quads that the matrix unit multiplies, a band of rows at a time.
pub(super) const BANDS: usize = 9;

/// A 1 in each 16-bit lane.
const ONES: i32 = 0x0001_0001;

/// Sums in registers. The unsafe methods read four bytes of each row for each block.
pub(super) struct Tile<M: Multiplier, const ROWS: usize, const PANELS: usize> {
    pub unit: M,
    pub left: [*const u8; ROWS],
    pub blocks: [*const u8; PANELS],
    pub sums: [[M::Block; PANELS]; ROWS],
}

impl<M: Multiplier, const ROWS: usize, const PANELS: usize> Tile<M, ROWS, PANELS> {
    #[inline(always)]
    pub(super) fn totals(&self) -> [[Sums<M::Finisher>; PANELS]; ROWS] {
        let mut totals = [[Sums::splat(self.unit.finisher(), 0); PANELS]; ROWS];
        unrolled::<ROWS>(inlined!(|row: usize| for (total, sums) in
            totals[row].iter_mut().zip(self.sums[row])
        {
            *total = self.unit.sums(sums);
        }));
        totals
    }

    /// One block of each panel.
    #[inline(always)]
    pub(super) unsafe fn add_block<const TURN: usize>(&mut self, at: usize, block: usize) {
        // SAFETY: by the contract of the type.
        unrolled::<ROWS>(inlined!(|row: usize| unsafe {
            let levels = self.levels(row, at);
            for panel in 0..PANELS {
                self.add::<TURN>(row, panel, levels, self.weights(panel, block));
            }
        }));
    }

    /// `COUNT` blocks of each panel, whose sums fit in 16 bits.
    #[inline(always)]
    pub(super) unsafe fn add_narrow<const COUNT: usize>(&mut self, at: usize, block: usize) {
        let unit = self.unit;
        let mut narrow = [[unit.repeat(0); PANELS]; ROWS];
        for next in 0..COUNT {
            // SAFETY: by the contract of the type.
            unrolled::<ROWS>(inlined!(|row: usize| unsafe {
                let levels = self.levels(row, at + 4 * next);
                for (panel, narrow) in narrow[row].iter_mut().enumerate() {
                    *narrow = unit.add_bytes(*narrow, levels, self.weights(panel, block + next));
                }
            }));
        }
        unrolled::<ROWS>(inlined!(|row: usize| for (sums, narrow) in
            self.sums[row].iter_mut().zip(narrow[row])
        {
            *sums = unit.add_words(*sums, narrow, unit.repeat(ONES));
        }));
    }

    #[inline(always)]
    pub(super) unsafe fn add_extras<const TURN: usize>(
        &mut self,
        panel: usize,
        runs: &[usize],
        extras: &[[u8; EXTRA_BYTES]],
    ) {
        for extra in extras {
            // SAFETY: the extra blocks are within the runs.
            unsafe {
                let [run, depth] = place_of(extra);
                let at = runs.get_unchecked(run) + depth;
                let weights = extra.as_ptr().cast::<M::Block>().read_unaligned();
                unrolled::<ROWS>(inlined!(|row: usize| {
                    self.add::<TURN>(row, panel, self.levels(row, at), weights);
                }));
            }
        }
    }

    #[inline(always)]
    unsafe fn levels(&self, row: usize, at: usize) -> M::Block {
        // SAFETY: by the contract of the type.
        self.unit.repeat(unsafe { self.left[row].add(at).cast::<i32>().read_unaligned() })
    }

    #[inline(always)]
    unsafe fn weights(&self, panel: usize, block: usize) -> M::Block {
        // SAFETY: by the contract of the type.
        unsafe { self.blocks[panel].cast::<M::Block>().add(block).read_unaligned() }
    }

    /// # Safety
    /// For `SIGNED_QUADS`, the CPU must have them.
    #[inline(always)]
    unsafe fn add<const TURN: usize>(
        &mut self,
        row: usize,
        panel: usize,
        levels: M::Block,
        weights: M::Block,
    ) {
        let (unit, sums) = (self.unit, &mut self.sums[row][panel]);
        let (simd, words) = (unit.finisher(), inlined!(|block| unit.sums(block).bitcast()));
        *sums = if const { TURN < WORDS } {
            let narrow = unit.add_bytes(unit.repeat(0), levels, weights);
            unit.add_words(*sums, narrow, unit.repeat(ONES))
        } else if const { TURN < QUADS } {
            unit.add_words(*sums, levels, weights)
        } else if const { TURN == SIGNED_QUADS } {
            let signed = unit.sums(levels) ^ 0x8080_8080_u32 as i32;
            // SAFETY: by the contract above.
            unit.block(unsafe {
                simd.add_signed_quads(unit.sums(*sums), signed.bitcast(), words(weights))
            })
        } else {
            unit.block(simd.add_quads(unit.sums(*sums), words(levels), words(weights)))
        };
    }
}
