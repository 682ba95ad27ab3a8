//! A strip of the output: some rows of levels times a few panels of weights.
//!
//! The strip picks the microkernel and the largest tile that fits the registers, and walks that tile
//! down its rows. Each tile starts from the zero point's correction, adds the whole depth and the
//! extra blocks, and is finished and stored. The panels stay in the cache from tile to tile, and
//! meanwhile the next strip's are prefetched.

use std::array;
use std::ops::Range;

use fearless_simd::prelude::*;

use super::amx::{AmxRows, AmxSums};
use super::input::RowEncoding;
use super::microkernels::{
    AmxQuads, BytePairs, LongWords, NarrowVnniQuads, NarrowWords, Quads, SignedQuads, Words,
};
use super::multiplier::Multiplier;
use super::pack::{Panel, WORD_BLOCKS};
use super::tile::{Microkernel, Summation, Tile};
use crate::integer::finish::{Finish, OutputColumns};
use crate::integer::lanes::{Integers, Sums};
use crate::integer::panel::{MAX_PANELS, TILE_ROWS};
use crate::integer::plan::Method;
use crate::registers::dispatch_widest;
use crate::simd::{Lanes, array_of, dispatch, inlined, prefetch, unrolled};
use crate::wide::{WIDE, Wide};
use crate::{Cpu, Isa};

/// How many iterations fit in a 32-bit sum, for any 16-bit levels: 256 products of 2¹⁵ × 255.
const SAFE_ITERATIONS: usize = 256 / (2 * WORD_BLOCKS);

/// What the levels in the rows are like.
#[derive(Clone, Copy)]
pub(super) enum Levels<'a> {
    /// Unsigned bytes, perhaps widened to words, and their zero point.
    Bytes(u8),
    /// The same, where each row has its own zero and scale.
    BytesByRow(&'a [RowEncoding]),
    /// A full 16 bits around zero, whose sums outgrow 32.
    Words(&'a [RowEncoding]),
}

/// Rows of levels, and the panels that they are multiplied by.
///
/// A strip is *sound* if every run of every row is readable for whole iterations, the panels are as
/// deep as the rows, and its part of the output exists and is this thread's alone. With `amx_rows`,
/// the thread must also hold the matrix unit. All the unsafe methods need a sound strip.
pub(super) struct Strip<'a> {
    pub left: *const u8,
    /// Where each row starts, in levels from `left`.
    pub starts: &'a [usize],
    /// Where each contiguous run of a row starts, in bytes from the row's start.
    pub runs: &'a [usize],
    /// How many iterations of the microkernel a run takes.
    pub iterations: usize,
    pub levels: Levels<'a>,
    /// The same rows, if the matrix unit is to multiply them.
    pub amx_rows: Option<&'a AmxRows<'a>>,
    /// The crossing of each row, if words are to be multiplied that way.
    pub crossings: Option<&'a [i32]>,
    /// One for every sixteen columns; several only where [`tile_size`] allows.
    pub panels: &'a [Panel<'a>],
    pub finish: &'a Finish<'a>,
    /// The row of the output that the first row goes to.
    pub top: usize,
    pub columns: Range<usize>,
    /// Weights to fetch meanwhile, and how many bytes of them in each iteration.
    pub upcoming: *const u8,
    pub upcoming_step: usize,
}

/// The rows of a tile, and how many panels a strip may have.
pub(super) fn tile_size(cpu: &Cpu, method: Method) -> [usize; 2] {
    fn rooms<M: Multiplier>(_: M) -> [usize; 2] {
        [M::ROOM, M::NARROW_ROOM]
    }
    let room = match (method, cpu.isa()) {
        (Method::BytePairs { .. }, _) => dispatch_widest!(cpu, unit => rooms(unit)[1]),
        (Method::NarrowWords, _) => TILE_ROWS,
        (Method::Words, Isa::Skylake) => dispatch_widest!(cpu, unit => rooms(unit)[0]),
        _ => dispatch!(cpu, simd => rooms(simd)[0]),
    };
    [room.min(TILE_ROWS), (room / TILE_ROWS).max(1)]
}

/// How many blocks of sums fit in the registers.
const fn room<M: Multiplier, K: Microkernel>() -> usize {
    if matches!(K::SUMMATION, Summation::NarrowFirst) { M::NARROW_ROOM } else { M::ROOM }
}

impl Strip<'_> {
    /// Computes the strip and stores its results.
    ///
    /// # Safety
    /// The strip must be sound, and its levels and panels laid out for `method`.
    pub(super) unsafe fn multiply(&mut self, cpu: &Cpu, method: Method) {
        // SAFETY: the strip is sound, and each method gets the microkernel that reads its layout.
        unsafe {
            match (method, cpu.isa()) {
                (Method::BytePairs { blocks }, _) => dispatch_widest!(cpu, unit => match blocks {
                    4 => self.largest_tiles::<_, BytePairs<4>>(unit),
                    2 => self.largest_tiles::<_, BytePairs<2>>(unit),
                    _ => self.largest_tiles::<_, BytePairs<1>>(unit),
                }),
                (Method::NarrowWords, _) => {
                    dispatch!(cpu, simd => self.tiles::<_, NarrowWords, 1, 1>(simd))
                }
                #[cfg(target_arch = "x86_64")]
                (Method::Words, Isa::Avx2) if self.crossings.is_some() => {
                    use super::{crossing, microkernels::CrossedWords};
                    let simd = fearless_simd::Avx2::assume_supported();
                    self.tiles::<_, CrossedWords, { crossing::ROWS }, 1>(simd)
                }
                (Method::Words, Isa::Skylake) => {
                    dispatch_widest!(cpu, unit => self.multiply_words(unit))
                }
                (Method::Words, _) => dispatch!(cpu, simd => self.multiply_words(simd)),
                #[cfg(target_arch = "aarch64")]
                (Method::Octets, _) if crate::isa::Extension::ByteMatrices.is_available() => {
                    self.largest_tiles::<_, super::octets::Octets>(crate::simd::portable())
                }
                (Method::Octets, _) => {
                    // They are laid out as twice as many iterations of quads.
                    self.iterations *= 2;
                    dispatch!(cpu, simd => self.multiply_quads(simd))
                }
                _ => dispatch!(cpu, simd => self.multiply_quads(simd)),
            }
        }
    }

    #[inline(always)]
    unsafe fn multiply_quads<S: Integers>(&mut self, simd: S) {
        // SAFETY: all read the same layout. The extensions are checked for here, and a
        // sound strip has `amx_rows` only while the thread holds the matrix unit.
        unsafe {
            if cfg!(not(target_arch = "x86_64")) && simd.has_signed_quads() {
                self.largest_tiles::<S, SignedQuads>(simd)
            } else if const { S::PREFERS_PAIRS } && simd.has_unsigned_quads() {
                self.largest_tiles::<S, NarrowVnniQuads>(simd)
            } else if const { <S as Lanes>::LANES == WIDE } && self.amx_rows.is_some() {
                self.full_width_tiles::<S, AmxQuads, 4>(simd)
            } else {
                self.largest_tiles::<S, Quads>(simd)
            }
        }
    }

    #[inline(always)]
    unsafe fn multiply_words<M: Multiplier>(&mut self, unit: M) {
        // SAFETY: both read the layout of words, which the strip has.
        unsafe {
            match self.levels {
                Levels::Bytes(_) | Levels::BytesByRow(_) => self.largest_tiles::<M, Words>(unit),
                Levels::Words(_) => self.largest_tiles::<M, LongWords>(unit),
            }
        }
    }

    #[inline(always)]
    unsafe fn largest_tiles<M: Multiplier, K: Microkernel>(&mut self, unit: M) {
        // SAFETY: `tile_size` gives a strip as many panels as these tiles have.
        unsafe {
            if const { room::<M, K>() < TILE_ROWS } {
                self.tiles::<M, K, 3, 1>(unit);
            } else if const { room::<M, K>() >= MAX_PANELS * TILE_ROWS } {
                self.full_width_tiles::<M, K, TILE_ROWS>(unit);
            } else if const { room::<M, K>() >= 2 * TILE_ROWS } && self.panels.len() == 2 {
                self.tiles::<M, K, TILE_ROWS, 2>(unit);
            } else {
                self.tiles::<M, K, TILE_ROWS, 1>(unit);
            }
        }
    }

    #[inline(always)]
    unsafe fn full_width_tiles<M: Multiplier, K: Microkernel, const ROWS: usize>(
        &mut self,
        unit: M,
    ) {
        // SAFETY: the tiles have exactly the strip's panels.
        unsafe {
            match self.panels.len() {
                1 => self.tiles::<M, K, ROWS, 1>(unit),
                2 => self.tiles::<M, K, ROWS, 2>(unit),
                3 => self.tiles::<M, K, ROWS, 3>(unit),
                _ => self.tiles::<M, K, ROWS, MAX_PANELS>(unit),
            }
        }
    }

    /// Walks a tile down the strip, and takes the rows that are left over one by one. It is never
    /// inlined, so that it has all the registers to itself.
    #[inline(never)]
    unsafe fn tiles<M: Multiplier, K: Microkernel, const ROWS: usize, const PANELS: usize>(
        &mut self,
        unit: M,
    ) {
        // SAFETY: each tile's rows are rows of the strip, and the matrix unit has multiplied those
        // up to `end` before a tile takes their sums.
        unit.compile(
            #[inline(always)]
            move || unsafe {
                let simd = unit.finisher();
                let columns = self.finish.columns::<_, PANELS>(simd, self.columns.clone());
                let zero = if let Levels::Bytes(zero) = self.levels { i32::from(zero) } else { 0 };
                // Σ (level - zero) × weight is Σ level × weight - zero × Σ weight.
                let mut initial = [Sums::splat(simd, 0); PANELS];
                for (initial, panel) in initial.iter_mut().zip(&self.panels[..PANELS]) {
                    *initial = panel.totals(simd) * (K::LEVEL_SHIFT - zero);
                    if const { matches!(K::SUMMATION, Summation::Crossed) } {
                        *initial -= panel.crossings(simd);
                    }
                }
                let (mut row, amx_sums) = (0, &mut AmxSums::uninit());
                while row < self.starts.len() {
                    let end = match self.amx_rows {
                        Some(rows) if const { matches!(K::SUMMATION, Summation::OnMatrixUnit) } => {
                            rows.multiply(row, self.panels, amx_sums, &mut self.upcoming)
                        }
                        _ => self.starts.len(),
                    };
                    while row + ROWS <= end {
                        self.tile::<M, K, ROWS, PANELS>(unit, row, initial, amx_sums, &columns);
                        row += ROWS;
                    }
                    while row < end {
                        self.tile::<M, K, 1, PANELS>(unit, row, initial, amx_sums, &columns);
                        row += 1;
                    }
                }
            },
        );
    }

    /// Computes and stores `ROWS` rows of the strip, from `row` on.
    #[inline(always)]
    unsafe fn tile<M: Multiplier, K: Microkernel, const ROWS: usize, const PANELS: usize>(
        &mut self,
        unit: M,
        row: usize,
        initial: [Sums<M::Finisher>; PANELS],
        amx_sums: &AmxSums<M::Finisher>,
        columns: &OutputColumns<'_, M::Finisher, PANELS>,
    ) {
        let simd = unit.finisher();
        let initial: [_; PANELS] = array_of(inlined!(|at: usize| unit.block(initial[at])));
        let offsets = &self.starts[row..row + ROWS];
        let mut tile = Tile {
            unit,
            left: array::from_fn(|next| self.left.wrapping_add(offsets[next] * K::LEVEL_BYTES)),
            blocks: array::from_fn(|panel| self.panels[panel].blocks.as_ptr()),
            sums: [initial; ROWS],
        };
        if const { matches!(K::SUMMATION, Summation::Crossed) } {
            let crossings = &self.crossings.unwrap_or_default()[row..row + ROWS];
            unrolled::<ROWS>(inlined!(|next: usize| for sums in &mut tile.sums[next] {
                *sums = unit.block(unit.sums(*sums) - crossings[next]);
            }));
        }
        let (top, runs, iterations) = (self.top + row, self.runs.len(), self.iterations);
        // SAFETY: the tile points at rows and panels of a sound strip, whose outputs are this
        // thread's. `Packing::panel` checked that the extra blocks lie within the runs.
        unsafe {
            if const { matches!(K::SUMMATION, Summation::InParts) } {
                return self.sum_in_parts(&mut tile, row, initial, columns);
            } else if const { matches!(K::SUMMATION, Summation::OnMatrixUnit) } {
                self.add_amx_sums(&mut tile, row, amx_sums);
            } else {
                self.add_products::<M, K, ROWS, PANELS>(&mut tile, 0..runs, 0..iterations);
            }
            // Words hold any weight, so they have no extra blocks.
            if const { K::LEVEL_BYTES == 1 } {
                unrolled::<PANELS>(inlined!(|panel: usize| {
                    tile.add_extras::<K>(panel, self.runs, self.panels[panel].extras);
                }));
            }
            let Levels::BytesByRow(encodings) = self.levels else {
                return columns.put(top, ROWS, tile.totals());
            };
            let real = inlined!(|next: usize, panel: usize| {
                let RowEncoding { scale, zero } = encodings[row + next];
                let totals = self.panels[panel].totals(simd);
                let sums = unit.sums(tile.sums[next][panel]) - totals * zero;
                sums.to_float::<Wide<M::Finisher>>() * scale
            });
            columns.put_floats::<ROWS>(top, ROWS, real);
        }
    }

    /// Computes and stores a tile of 16-bit levels. Its sums move to `f64`, where whole numbers of
    /// up to 53 bits are exact, before they can overflow.
    #[inline(always)]
    unsafe fn sum_in_parts<M: Multiplier, const ROWS: usize, const PANELS: usize>(
        &mut self,
        tile: &mut Tile<M, ROWS, PANELS>,
        row: usize,
        initial: [M::Block; PANELS],
        columns: &OutputColumns<'_, M::Finisher, PANELS>,
    ) {
        let (top, runs, iterations) = (self.top + row, self.runs.len(), self.iterations);
        let Levels::Words(encodings) = self.levels else { return };
        let mut totals = [[[0f64; WIDE]; PANELS]; ROWS];
        // A part is several short runs, or a piece of a long one.
        let (parts, safe_runs) =
            (iterations.div_ceil(SAFE_ITERATIONS), (SAFE_ITERATIONS / iterations).max(1));
        for part in 0..runs.div_ceil(safe_runs) * parts {
            let (run, first) = (part / parts * safe_runs, part % parts * SAFE_ITERATIONS);
            let (own_runs, own) =
                (run..runs.min(run + safe_runs), first..iterations.min(first + SAFE_ITERATIONS));
            tile.sums = [initial; ROWS];
            // SAFETY: both ranges end within the strip's runs and iterations.
            unsafe { self.add_products::<M, Words, ROWS, PANELS>(tile, own_runs, own) };
            let sums = tile.totals();
            for (totals, sums) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                *totals = array::from_fn(|lane| totals[lane] + f64::from(sums[lane]));
            }
        }
        let simd = tile.unit.finisher();
        let real = inlined!(|next: usize, panel: usize| {
            array::from_fn(|lane| totals[next][panel][lane] as f32 * encodings[row + next].scale)
                .simd_into(simd)
        });
        // SAFETY: these are rows of a sound strip, so their outputs exist and are this thread's.
        unsafe { columns.put_floats::<ROWS>(top, ROWS, real) };
    }

    /// # Safety
    /// `amx_sums` must hold what the matrix unit made of these rows.
    #[inline(always)]
    unsafe fn add_amx_sums<M: Multiplier, const ROWS: usize, const PANELS: usize>(
        &self,
        tile: &mut Tile<M, ROWS, PANELS>,
        row: usize,
        amx_sums: &AmxSums<M::Finisher>,
    ) {
        let Some(rows) = self.amx_rows else { return };
        let (places, start) = (&rows.places[row..][..ROWS], amx_sums.as_ptr().cast::<Sums<_>>());
        unrolled::<ROWS>(inlined!(|row: usize| for (panel, sums) in
            tile.sums[row].iter_mut().enumerate()
        {
            // SAFETY: the matrix unit wrote the sums of this place for each of the panels.
            let more = unsafe { start.add(usize::from(places[row]) * MAX_PANELS + panel).read() };
            *sums = tile.unit.block(tile.unit.sums(*sums) + more);
        }));
    }

    /// The innermost loop: some iterations of each of some runs.
    #[inline(always)]
    unsafe fn add_products<
        M: Multiplier,
        K: Microkernel,
        const ROWS: usize,
        const PANELS: usize,
    >(
        &mut self,
        tile: &mut Tile<M, ROWS, PANELS>,
        runs: Range<usize>,
        iterations: Range<usize>,
    ) {
        let (mut upcoming, step) = (self.upcoming, self.upcoming_step);
        // An image's first convolution has many runs of one quad, which need no inner loop.
        if const { K::BLOCKS == 1 && matches!(K::SUMMATION, Summation::Direct) }
            && self.iterations == 1
        {
            for run in runs {
                // SAFETY: each run has one block in each panel, and four bytes in each row.
                unsafe { K::iterate(tile, self.runs[run], run) };
            }
            return;
        }
        K::reorder(tile);
        for run in runs {
            let mut at = self.runs[run] + 4 * K::BLOCKS * iterations.start;
            let mut block = (run * self.iterations + iterations.start) * K::BLOCKS;
            for _ in iterations.clone() {
                prefetch(upcoming);
                upcoming = upcoming.wrapping_add(step);
                // SAFETY: a sound strip's rows and panels hold every iteration of every run.
                unsafe { K::iterate(tile, at, block) };
                (at, block) = (at + 4 * K::BLOCKS, block + K::BLOCKS);
            }
        }
        K::reorder(tile);
        self.upcoming = upcoming;
    }
}
