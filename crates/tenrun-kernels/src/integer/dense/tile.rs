//! A tile of sums in registers, and what a microkernel does to it.
//!
//! A tile has sixteen sums for each of up to six rows and four panels. To add a block, four bytes of
//! each row are repeated across a vector and multiplied by the block of each panel. So each load of
//! weights serves every row, and each load of levels every panel, and no sum goes to memory until
//! the whole depth is done.

use fearless_simd::prelude::*;

use super::multiplier::Multiplier;
use super::pack::{EXTRA_BYTES, place_of};
use crate::integer::lanes::Sums;
use crate::simd::{inlined, unrolled};

/// Where a microkernel adds its products up.
pub(super) enum Summation {
    /// Straight into the tile's 32-bit sums.
    Direct,
    /// The same, where the sums start lower by the crossings of their row and column.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    Crossed,
    /// In 16 bits during an iteration, which takes a second set of registers.
    NarrowFirst,
    /// In 32 bits for as long as that cannot overflow, and then in `f64`.
    InParts,
    /// On the matrix unit, whose sums the tile then takes over.
    OnMatrixUnit,
}

/// One iteration of the loop over the depth. It is a type, so that the loop is compiled for each.
pub(super) trait Microkernel: Sized {
    /// How many blocks of each panel an iteration takes.
    const BLOCKS: usize = 1;
    /// The size of a level.
    const LEVEL_BYTES: usize = 1;
    /// What is taken off each level before it is multiplied. The sums start higher to make up.
    const LEVEL_SHIFT: i32 = 0;
    const SUMMATION: Summation = Summation::Direct;

    /// Adds the products of one block to `sums`, by default as words.
    ///
    /// # Safety
    /// The CPU must have the microkernel's instructions, where `unit` does not prove that.
    #[inline(always)]
    unsafe fn multiply_add<M: Multiplier>(
        unit: M,
        sums: M::Block,
        levels: M::Block,
        weights: M::Block,
    ) -> M::Block {
        unit.add_words(sums, levels, weights)
    }

    /// Puts the sums into the order that [`Microkernel::iterate`] keeps them in, or back out of it.
    #[inline(always)]
    fn reorder<M: Multiplier, const ROWS: usize, const PANELS: usize>(
        _: &mut Tile<M, ROWS, PANELS>,
    ) {
    }

    /// Multiplies the bytes of each row from `at` on by the blocks of each panel from `block` on.
    ///
    /// # Safety
    /// Each panel must have `BLOCKS` blocks there, and each row four bytes for each of them. The
    /// CPU must have the microkernel's instructions.
    #[inline(always)]
    unsafe fn iterate<M: Multiplier, const ROWS: usize, const PANELS: usize>(
        tile: &mut Tile<M, ROWS, PANELS>,
        at: usize,
        block: usize,
    ) {
        // SAFETY: the caller vouches for one block, its levels and the instructions.
        unsafe { tile.add_block::<Self>(at, block) }
    }
}

/// Sums in registers, and where their operands start.
pub(super) struct Tile<M: Multiplier, const ROWS: usize, const PANELS: usize> {
    pub unit: M,
    /// The first level of each row.
    pub left: [*const u8; ROWS],
    /// The first block of each panel.
    pub blocks: [*const u8; PANELS],
    pub sums: [[M::Block; PANELS]; ROWS],
}

impl<M: Multiplier, const ROWS: usize, const PANELS: usize> Tile<M, ROWS, PANELS> {
    /// The sums, in the vectors that finish them.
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

    /// Adds the products of a panel's extra blocks.
    ///
    /// # Safety
    /// Each extra block must name one of `runs`, and four readable bytes of that run in every row.
    /// The CPU must have the microkernel's instructions.
    #[inline(always)]
    pub(super) unsafe fn add_extras<K: Microkernel>(
        &mut self,
        panel: usize,
        runs: &[usize],
        extras: &[[u8; EXTRA_BYTES]],
    ) {
        for extra in extras {
            // SAFETY: the run and the levels exist, and `extra` starts with a whole block.
            unsafe {
                let [run, depth] = place_of(extra);
                let at = runs.get_unchecked(run) + depth;
                let weights = extra.as_ptr().cast::<M::Block>().read_unaligned();
                unrolled::<ROWS>(inlined!(|row: usize| {
                    let (sums, levels) = (self.sums[row][panel], self.levels(row, at));
                    self.sums[row][panel] = K::multiply_add(self.unit, sums, levels, weights);
                }));
            }
        }
    }

    /// # Safety
    /// Each panel must have this block, and each row four bytes from `at` on. The CPU must have
    /// the microkernel's instructions.
    #[inline(always)]
    pub(super) unsafe fn add_block<K: Microkernel>(&mut self, at: usize, block: usize) {
        // SAFETY: only that block and those four bytes are read.
        unrolled::<ROWS>(inlined!(|row: usize| unsafe {
            let levels = self.levels(row, at);
            for panel in 0..PANELS {
                let (sums, weights) = (self.sums[row][panel], self.weights(panel, block));
                self.sums[row][panel] = K::multiply_add(self.unit, sums, levels, weights);
            }
        }));
    }

    /// Four bytes of a row, repeated for each column.
    ///
    /// # Safety
    /// The row must have four bytes from `at` on.
    #[inline(always)]
    pub(super) unsafe fn levels(&self, row: usize, at: usize) -> M::Block {
        // SAFETY: the row has these four bytes, and the read needs no alignment.
        self.unit.repeat(unsafe { self.left[row].add(at).cast::<i32>().read_unaligned() })
    }

    /// # Safety
    /// The panel must have this block.
    #[inline(always)]
    pub(super) unsafe fn weights(&self, panel: usize, block: usize) -> M::Block {
        // SAFETY: the panel has this block, and the read needs no alignment.
        unsafe { self.blocks[panel].cast::<M::Block>().add(block).read_unaligned() }
    }
}
