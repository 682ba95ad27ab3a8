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

use super::rounded::{QUADS, Run, round};
use super::{BlockedProduct, PANEL, PanelLine, panel_count, read_ahead, split};
use crate::Cpu;
use crate::integer::lanes::{Integers, Sums};
use crate::simd::{array_of, dispatch, inlined, unrolled};
use crate::wide::{Wide, WideLanes};

const TILE_ROWS: usize = 4;
/// One row waits for memory, and a core reads several distant streams faster than it reads one.
const STREAMS: usize = 4;
/// Rows that stay in the L2 cache while the panels pass them.
const BAND_ROWS: usize = 64;

pub(super) fn multiply(
    cpu: &Cpu,
    left: &[f32],
    products: &[BlockedProduct<'_>],
    scratch: &mut [f32],
) {
    let (matrix, rows) = (&products[0].layout.matrix, products[0].rows);
    let (runs, panels) = (round(matrix, cpu, left, scratch), panel_count(products));
    let work = |rows: Range<usize>, panels: Range<usize>| {
        for (product, panels) in split(products, panels) {
            let (job, rows) = (Job { product, runs }, rows.clone());
            // SAFETY: no two calls of `work` have a row of a panel in common.
            unsafe {
                match (product.rows, matrix.bits) {
                    (1, 8) => job.stream::<8>(cpu, panels.clone()),
                    (1, _) => job.stream::<4>(cpu, panels.clone()),
                    (_, 8) => job.in_tiles::<8>(cpu, rows.clone(), panels.clone()),
                    _ => job.in_tiles::<4>(cpu, rows.clone(), panels.clone()),
                }
                product.finish(cpu, rows, panels);
            }
        }
    };
    let cost = rows.clamp(4, BAND_ROWS) * matrix.depth * PANEL / 16;
    if rows == 1 {
        return cpu.for_each_long_range(panels, cost, &|panels| work(0..1, panels));
    }
    // A unit is one panel of one band of rows.
    cpu.for_each_range(rows.div_ceil(BAND_ROWS) * panels, cost, &|units| {
        for band in units.start / panels..units.end.div_ceil(panels) {
            let own = |unit: usize| unit.saturating_sub(band * panels).min(panels);
            work(
                band * BAND_ROWS..rows.min((band + 1) * BAND_ROWS),
                own(units.start)..own(units.end),
            );
        }
    });
}

/// How bytes are multiplied and summed.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// Pairs of products, summed in 16 bits through a whole run. That suits levels of 4 bits.
    Pairs,
    /// Pairs again, which hold levels of 8 bits once they are centred, and have given their signs to
    /// the bytes that they meet.
    CentredPairs,
    /// Four products at a time.
    Quads,
    /// The same in one instruction of AVX-VNNI.
    UnsignedQuads,
    /// The same in one of ARM's, which takes centred levels.
    SignedQuads,
}

impl Method {
    /// The best with this architecture's [extension](crate::isa::Extension).
    const EXTENDED: Self =
        if cfg!(target_arch = "x86_64") { Self::UnsignedQuads } else { Self::SignedQuads };

    /// The best without it.
    #[inline(always)]
    fn basic<S: Integers>(_: S, bits: usize) -> Self {
        match (S::PREFERS_PAIRS, bits) {
            (true, 8) => Self::CentredPairs,
            (true, _) => Self::Pairs,
            (false, 4) if cfg!(target_feature = "relaxed-simd") => Self::Pairs,
            (false, _) => Self::Quads,
        }
    }

    /// Whether it needs so many registers that with a fourth row, one of the sums would go to memory.
    #[inline(always)]
    fn is_tight(self) -> bool {
        self == Self::CentredPairs
    }

    /// Whether levels count as 128 less.
    #[inline(always)]
    fn centres(self, bits: usize) -> bool {
        bits == 8 && matches!(self, Self::CentredPairs | Self::SignedQuads)
    }
}

struct Job<'a> {
    product: &'a BlockedProduct<'a>,
    runs: &'a [Run],
}

/// In these methods, levels are stored in `BITS` bits. That is also how many lines a run meets.
///
/// They need the rows and panels that they are given to exist, and no other thread to write those.
impl Job<'_> {
    /// Multiplies the only row by some panels.
    unsafe fn stream<const BITS: usize>(&self, cpu: &Cpu, panels: Range<usize>) {
        let share = panels.len().div_ceil(STREAMS);
        for panel in panels.start..panels.start + share {
            // A stream that has ended repeats the last panel, which is in the cache.
            let streams = from_fn(|stream| (panel + stream * share).min(panels.end - 1));
            // SAFETY: the tile lies in these panels.
            unsafe { self.tile::<BITS, 1, STREAMS>(cpu, 0, streams) };
        }
    }

    unsafe fn in_tiles<const BITS: usize>(
        &self,
        cpu: &Cpu,
        rows: Range<usize>,
        panels: Range<usize>,
    ) {
        let tiles = [
            Self::tile::<BITS, 1, 1>,
            Self::tile::<BITS, 2, 1>,
            Self::tile::<BITS, 3, 1>,
            Self::tile::<BITS, TILE_ROWS, 1>,
        ];
        let is_tight = dispatch!(cpu, simd => Method::basic(simd, BITS).is_tight() && !simd.has_unsigned_quads());
        let tile_rows = TILE_ROWS - usize::from(is_tight);
        for panel in panels {
            for row in rows.clone().step_by(tile_rows) {
                // SAFETY: the tile lies in these rows and panels.
                unsafe { tiles[tile_rows.min(rows.end - row) - 1](self, cpu, row, [panel]) };
            }
        }
    }

    unsafe fn tile<const BITS: usize, const ROWS: usize, const PANELS: usize>(
        &self,
        cpu: &Cpu,
        first: usize,
        panels: [usize; PANELS],
    ) {
        // SAFETY: the caller gave this thread these rows of these panels.
        unsafe {
            dispatch!(cpu, simd => {
                // With a constant method, each loop holds only its own instructions.
                let totals = inlined!(|it| self.totals::<_, BITS, ROWS, PANELS>(simd, it, first, panels));
                let totals = match simd.has_signed_quads() || simd.has_unsigned_quads() {
                    true => totals(Method::EXTENDED),
                    false if ROWS == TILE_ROWS && Method::basic(simd, BITS).is_tight() => {
                        unreachable!("such a tile has a row less")
                    }
                    false => totals(Method::basic(simd, BITS)),
                };
                for (panel, totals) in panels.into_iter().zip(totals) {
                    for (row, totals) in (first..).zip(totals) {
                        self.product.put(simd, row, panel, totals);
                    }
                }
            });
        }
    }

    #[inline(always)]
    fn totals<S: Integers, const BITS: usize, const ROWS: usize, const PANELS: usize>(
        &self,
        simd: S,
        method: Method,
        first: usize,
        panels: [usize; PANELS],
    ) -> [[Wide<S>; ROWS]; PANELS] {
        let (layout, packed) = (*self.product.layout, self.product.packed);
        let count = layout.matrix.runs();
        let rows: [_; ROWS] =
            array_of(inlined!(|row| &self.runs[(first + row) * count..][..count]));
        let panels: [_; PANELS] = array_of(inlined!(|at: usize| layout.panel(packed, panels[at])));
        let mut totals = [[simd.wide(0.0); ROWS]; PANELS];
        #[expect(clippy::needless_range_loop, reason = "it indexes each of the rows")]
        for at in 0..count {
            let runs: [_; ROWS] = array_of(inlined!(|row: usize| &rows[row][at]));
            unrolled::<PANELS>(inlined!(|panel: usize| {
                // SAFETY: a panel has lines for each run of a row, and a run meets `BITS` of them.
                let (header, words) = unsafe { layout.run::<BITS>(panels[panel], at) };
                if PANELS == 1 {
                    words.iter().for_each(read_ahead);
                }
                let sums = run_sums(simd, method, words, runs);
                let [scales, mut zero_points] = layout.read_header(simd, header);
                if method.centres(BITS) {
                    zero_points -= 128.0;
                }
                unrolled::<ROWS>(inlined!(|row: usize| {
                    let (total, run) = (&mut totals[panel][row], runs[row]);
                    let sum = zero_points.mul_add(-run.sum, sums[row].to_float::<Wide<_>>());
                    *total = sum.mul_add(scales * run.scale, *total);
                }));
            }));
        }
        totals
    }
}

/// For each run, the sum of its products with each column.
#[inline(always)]
fn run_sums<S: Integers, const BITS: usize, const ROWS: usize>(
    simd: S,
    method: Method,
    words: &[PanelLine; BITS],
    runs: [&Run; ROWS],
) -> [Sums<S>; ROWS] {
    let ones = i16x32::splat(simd, 1);
    if method == Method::Pairs {
        // Each sum of 16 bits has 16 products of at most 15 × 127, so it fits.
        let mut pairs = [i16x32::splat(simd, 0); ROWS];
        let add = inlined!(|row: usize, levels, bytes| {
            pairs[row] = simd.pin(pairs[row] + simd.dot_bytes(levels, bytes));
        });
        for_each_quad(simd, words, runs, add);
        return array_of(inlined!(|row: usize| pairs[row].pairwise_dot_product(ones)));
    }
    let mut sums = [Sums::splat(simd, 0); ROWS];
    let flip = if method.centres(BITS) { 0x8080_u16 as i16 } else { 0 };
    let add = inlined!(|row: usize, levels: i16x32<S>, bytes| {
        let (sum, levels) = (sums[row], levels ^ flip);
        // SAFETY: a method that needs an extension is chosen only where the CPU has it.
        sums[row] = unsafe {
            match method {
                Method::SignedQuads => simd.add_signed_quads(sum, levels, bytes),
                Method::UnsignedQuads => simd.add_unsigned_quads(sum, levels, bytes),
                // A pair is at most 2 × 128 × 127, so it fits.
                Method::CentredPairs => {
                    simd.pin(sum + simd.dot_signed_bytes(levels, bytes).pairwise_dot_product(ones))
                }
                _ => simd.add_quads(sum, levels, bytes),
            }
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
