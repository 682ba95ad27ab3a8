//! The product of blocked weights with rows that are [rounded](super::rounded) to 8 bits.
//!
//! One instruction then multiplies four times as many levels as `f32` would allow. A tile is a few
//! rows by one panel. It sums each run of 32 products exactly, in integers, and then scales that sum
//! and adds it to a total in `f32`.

use std::array::from_fn;
use std::hint::black_box;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{i16x32, u32x16};

use super::rounded::{QUADS, RUN_LEN, Run, round};
use super::{BlockedMatrix, PANEL, PanelLine, SharedOutput, read_ahead};
use crate::integer::lanes::{Integers, Sums};
use crate::simd::{dispatch, inlined, unrolled};
use crate::wide::{Wide, WideLanes};
use crate::{Cpu, Isa};

const TILE_ROWS: usize = 4;
/// One row waits for memory, and a core reads several distant streams faster than it reads one.
const STREAMS: usize = 4;
/// Rows that stay in the L2 cache while the panels pass them.
const BAND_ROWS: usize = 64;

pub(super) fn suits(matrix: &BlockedMatrix, cpu: &Cpu) -> bool {
    // AVX2's product of bytes overflows with levels of 8 bits, and the ways round that lose to `f32`.
    let is_faster = matrix.bits < 8 || !matches!(cpu.isa(), Isa::Avx2 | Isa::Skylake);
    matrix.may_round_left && matrix.block_len >= RUN_LEN && is_faster
}

pub(super) fn multiply(
    matrix: &BlockedMatrix,
    cpu: &Cpu,
    left: &[f32],
    lines: &[PanelLine],
    scratch: &mut [f32],
    output: &mut [f32],
) {
    let (rows, panels) = (left.len() / matrix.depth, matrix.columns.div_ceil(PANEL));
    let runs = round(matrix, cpu, left, scratch);
    let job = Job { matrix, runs, lines, output: SharedOutput::new(output, matrix.columns) };
    let cost = rows.clamp(4, BAND_ROWS) * matrix.depth * PANEL / 16;
    cpu.for_each_range(rows.div_ceil(BAND_ROWS) * panels, cost, &|units| {
        // SAFETY: each unit has its own rows of its panel, and the ranges of units are disjoint.
        unsafe {
            match (rows, matrix.bits) {
                (1, 8) => job.stream::<8>(cpu, units),
                (1, _) => job.stream::<4>(cpu, units),
                (_, 8) => job.in_tiles::<8>(cpu, rows, units),
                _ => job.in_tiles::<4>(cpu, rows, units),
            }
        }
    });
}

struct Job<'a> {
    matrix: &'a BlockedMatrix,
    runs: &'a [Run],
    lines: &'a [PanelLine],
    output: SharedOutput<'a>,
}

/// In these methods, levels are stored in `BITS` bits. That is also how many lines a run meets.
impl Job<'_> {
    /// Multiplies the only row by some panels.
    ///
    /// # Safety
    /// No other thread may write these panels.
    unsafe fn stream<const BITS: usize>(&self, cpu: &Cpu, panels: Range<usize>) {
        let share = panels.len() / STREAMS;
        // SAFETY: the tiles lie in these panels.
        unsafe {
            for panel in panels.start..panels.start + share {
                self.tile::<BITS, 1, STREAMS>(cpu, 0, from_fn(|stream| panel + stream * share));
            }
            for panel in panels.start + share * STREAMS..panels.end {
                self.tile::<BITS, 1, 1>(cpu, 0, [panel]);
            }
        }
    }

    /// A unit is one panel of one band of rows.
    ///
    /// # Safety
    /// No other thread may write these units.
    unsafe fn in_tiles<const BITS: usize>(&self, cpu: &Cpu, rows: usize, units: Range<usize>) {
        let tiles = [
            Self::tile::<BITS, 1, 1>,
            Self::tile::<BITS, 2, 1>,
            Self::tile::<BITS, 3, 1>,
            Self::tile::<BITS, TILE_ROWS, 1>,
        ];
        let panels = self.matrix.columns.div_ceil(PANEL);
        for unit in units {
            let (first, panel) = (unit / panels * BAND_ROWS, unit % panels);
            let end = rows.min(first + BAND_ROWS);
            for row in (first..end).step_by(TILE_ROWS) {
                // SAFETY: the tile lies in this unit.
                unsafe { tiles[TILE_ROWS.min(end - row) - 1](self, cpu, row, [panel]) };
            }
        }
    }

    /// # Safety
    /// No other thread may write these rows of these panels.
    unsafe fn tile<const BITS: usize, const ROWS: usize, const PANELS: usize>(
        &self,
        cpu: &Cpu,
        first: usize,
        panels: [usize; PANELS],
    ) {
        let totals =
            dispatch!(cpu, simd => self.totals::<_, BITS, ROWS, PANELS>(simd, first, panels));
        for (panel, totals) in panels.into_iter().zip(&totals) {
            for (row, totals) in (first..).zip(totals) {
                // SAFETY: the caller gave this thread these rows of this panel.
                unsafe { self.output.put(row, panel, totals) };
            }
        }
    }

    #[inline(always)]
    fn totals<S: Integers, const BITS: usize, const ROWS: usize, const PANELS: usize>(
        &self,
        simd: S,
        first: usize,
        panels: [usize; PANELS],
    ) -> [[[f32; PANEL]; ROWS]; PANELS] {
        let Self { matrix, runs, lines, .. } = *self;
        let (count, has_signed_quads) = (matrix.runs(), simd.has_signed_quads());
        let rows: [_; ROWS] = from_fn(|row| &runs[(first + row) * count..][..count]);
        let mut panels = panels.map(inlined!(|panel| matrix.blocks_of(lines, panel)));
        let mut totals = [[simd.wide(0.0); ROWS]; PANELS];
        for start in (0..count).step_by(matrix.block_len / RUN_LEN) {
            for (blocks, totals) in panels.iter_mut().zip(&mut totals) {
                let block = blocks.next().expect("a row has as many blocks as a panel");
                let scales = Wide::simd_from(simd, *block.scales);
                let mut zero_points = Wide::simd_from(simd, *block.zero_points);
                if has_signed_quads && BITS == 8 {
                    zero_points -= 128.0;
                }
                for (at, words) in (start..).zip(block.words.as_chunks::<BITS>().0) {
                    let runs: [_; ROWS] = from_fn(inlined!(|row: usize| &rows[row][at]));
                    if PANELS == 1 {
                        words.iter().for_each(read_ahead);
                    }
                    let sums = run_sums(simd, has_signed_quads, words, runs);
                    unrolled::<ROWS>(inlined!(|row: usize| {
                        let sum =
                            zero_points.mul_add(-runs[row].sum, sums[row].to_float::<Wide<_>>());
                        totals[row] = sum.mul_add(scales * runs[row].scale, totals[row]);
                    }));
                }
            }
        }
        totals.map(inlined!(|rows: [Wide<S>; ROWS]| rows.map(inlined!(|it: Wide<S>| it.into()))))
    }
}

/// For each run, the sum of its products with each column. With signed quads, levels of 8 bits
/// count as 128 less.
#[inline(always)]
fn run_sums<S: Integers, const BITS: usize, const ROWS: usize>(
    simd: S,
    has_signed_quads: bool,
    words: &[PanelLine; BITS],
    runs: [&Run; ROWS],
) -> [Sums<S>; ROWS] {
    if S::PREFERS_PAIRS && BITS == 4 {
        // Each sum of 16 bits has 16 products of at most 15 × 127, so it fits.
        let mut pairs = [i16x32::splat(simd, 0); ROWS];
        let add = inlined!(|row: usize, levels, bytes| {
            pairs[row] = simd.pin(pairs[row] + simd.dot_bytes(levels, bytes));
        });
        for_each_quad(simd, words, runs, add);
        return pairs
            .map(inlined!(|it: i16x32<S>| it.pairwise_dot_product(i16x32::splat(simd, 1))));
    }
    let mut sums = [Sums::splat(simd, 0); ROWS];
    let add = inlined!(|row: usize, levels: i16x32<S>, bytes| {
        sums[row] = if has_signed_quads {
            let flip = if BITS == 8 { 0x8080_u16 as i16 } else { 0 };
            // SAFETY: the caller asked the CPU.
            unsafe { simd.add_signed_quads(sums[row], levels ^ flip, bytes) }
        } else {
            simd.add_quads(sums[row], levels, bytes)
        };
    });
    for_each_quad(simd, words, runs, add);
    sums
}

/// Gives `add` a row, four levels of each column, and the row's four bytes that they meet.
#[inline(always)]
fn for_each_quad<S: Integers, const BITS: usize, const ROWS: usize>(
    simd: S,
    words: &[PanelLine; BITS],
    runs: [&Run; ROWS],
    mut add: impl FnMut(usize, i16x32<S>, i16x32<S>),
) {
    // Unrolled, the compiler would do one row after another, and run out of registers.
    let count = if ROWS > 2 { black_box(BITS) } else { BITS };
    for (word, line) in words.iter().enumerate().take(count) {
        let line = u32x16::simd_from(simd, *line);
        for half in 0..QUADS / BITS {
            let levels = if BITS == 8 { line } else { line >> (4 * half as u32) & 0x0f0f_0f0f };
            unrolled::<ROWS>(inlined!(|row: usize| {
                let bytes = Sums::splat(simd, runs[row].quads[word * QUADS / BITS + half]);
                add(row, levels.bitcast(), bytes.bitcast());
            }));
        }
    }
}
