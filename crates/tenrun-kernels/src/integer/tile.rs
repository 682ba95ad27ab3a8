//! The inner loops: some rows of levels times a few panels of weights.

use std::array;
use std::ops::Range;

use fearless_simd::prelude::*;

use super::Method;
use super::amx::{BandSums, Bands};
use super::finish::{Columns, Finish};
use super::lanes::{Integers, Multiplier, Sums};
use super::left::Line;
use super::pack::{Panel, WORD_BLOCKS};
use super::turn::{BANDS, LONG_WORDS, QUADS, SIGNED_QUADS, Tile, WORDS};
use crate::registers::dispatch_widest;
use crate::simd::{Lanes, dispatch, inlined, prefetch, unrolled};
use crate::wide::{WIDE, Wide};
use crate::{Cpu, Isa};

/// Every height of tile divides this.
pub(super) const ROW_UNIT: usize = 6;
/// The most panels in a tile.
pub(super) const MAX_PANELS: usize = 4;
/// The turns whose sum fits in 32 bits for any 16-bit levels.
const SAFE_TURNS: usize = 256 / (2 * WORD_BLOCKS);

/// What the levels in the rows are like.
#[derive(Clone, Copy)]
pub(super) enum Levels<'a> {
    /// Unsigned bytes, perhaps widened, and their zero.
    Short(u8),
    /// The same, where each row has its own zero and scale.
    ByRow(&'a [Line]),
    /// A full 16 bits around zero, whose sums outgrow 32.
    Long(&'a [Line]),
}

/// Rows of levels, and the panels that they are multiplied by.
///
/// The unsafe methods need each run and panel to be readable, and their part of the output to be
/// this thread's. With bands, the thread must hold the matrix unit.
pub(super) struct Strip<'a> {
    pub left: *const u8,
    /// The levels before each row.
    pub starts: &'a [usize],
    /// A row is made of runs of `turns` turns, at these bytes from its start.
    pub runs: &'a [usize],
    pub turns: usize,
    pub levels: Levels<'a>,
    /// The same rows, if the matrix unit is to multiply them.
    pub bands: Option<&'a Bands<'a>>,
    /// One for every sixteen columns; several only where [`tile_size`] allows.
    pub panels: &'a [Panel<'a>],
    pub finish: &'a Finish<'a>,
    /// The output's rows before the first.
    pub top: usize,
    pub columns: Range<usize>,
    /// Weights to fetch meanwhile, and how many bytes of them in each turn.
    pub upcoming: *const u8,
    pub upcoming_step: usize,
}

/// The rows of a tile, and how many panels a strip may have.
pub(super) fn tile_size(cpu: &Cpu, method: Method) -> [usize; 2] {
    fn rooms<M: Multiplier>(_: M) -> [usize; 2] {
        [M::ROOM, M::NARROW_ROOM]
    }
    let room = match (method, cpu.isa()) {
        (Method::Bytes(_), _) => dispatch_widest!(cpu, unit => rooms(unit)[1]),
        (Method::Words, Isa::Skylake) => dispatch_widest!(cpu, unit => rooms(unit)[0]),
        _ => dispatch!(cpu, simd => rooms(simd)[0]),
    };
    [room.min(ROW_UNIT), (room / ROW_UNIT).max(1)]
}

impl Strip<'_> {
    pub(super) unsafe fn multiply(&mut self, cpu: &Cpu, method: Method) {
        // SAFETY: the same contract.
        unsafe {
            match (method, cpu.isa()) {
                (Method::Bytes(count), _) => dispatch_widest!(cpu, unit => match count {
                    4 => self.largest_tiles::<_, 4>(unit),
                    2 => self.largest_tiles::<_, 2>(unit),
                    _ => self.largest_tiles::<_, 1>(unit),
                }),
                (Method::Words, Isa::Skylake) => {
                    dispatch_widest!(cpu, unit => self.multiply_words(unit))
                }
                (Method::Words, _) => dispatch!(cpu, simd => self.multiply_words(simd)),
                _ => dispatch!(cpu, simd => self.multiply_quads(simd)),
            }
        }
    }

    #[inline(always)]
    unsafe fn multiply_quads<S: Integers>(&mut self, simd: S) {
        // SAFETY: the same contract.
        unsafe {
            if cfg!(target_arch = "aarch64") && simd.has_signed_quads() {
                self.largest_tiles::<S, SIGNED_QUADS>(simd)
            } else if const { <S as Lanes>::LANES == WIDE } && self.bands.is_some() {
                self.whole_strip::<S, 4, BANDS>(simd)
            } else {
                self.largest_tiles::<S, QUADS>(simd)
            }
        }
    }

    #[inline(always)]
    unsafe fn multiply_words<M: Multiplier>(&mut self, unit: M) {
        // SAFETY: the same contract.
        unsafe {
            match self.levels {
                Levels::Short(_) | Levels::ByRow(_) => self.largest_tiles::<M, WORDS>(unit),
                Levels::Long(_) => self.largest_tiles::<M, LONG_WORDS>(unit),
            }
        }
    }

    #[inline(always)]
    unsafe fn largest_tiles<M: Multiplier, const TURN: usize>(&mut self, unit: M) {
        const fn room<M: Multiplier>(turn: usize) -> usize {
            if turn < WORDS { M::NARROW_ROOM } else { M::ROOM }
        }
        // SAFETY: the same contract.
        unsafe {
            if const { room::<M>(TURN) < ROW_UNIT } {
                self.tiles::<M, 3, 1, TURN>(unit);
            } else if const { room::<M>(TURN) >= MAX_PANELS * ROW_UNIT } {
                self.whole_strip::<M, ROW_UNIT, TURN>(unit);
            } else if const { room::<M>(TURN) >= 2 * ROW_UNIT } && self.panels.len() == 2 {
                self.tiles::<M, ROW_UNIT, 2, TURN>(unit);
            } else {
                self.tiles::<M, ROW_UNIT, 1, TURN>(unit);
            }
        }
    }

    #[inline(always)]
    unsafe fn whole_strip<M: Multiplier, const ROWS: usize, const TURN: usize>(&mut self, unit: M) {
        // SAFETY: the same contract.
        unsafe {
            match self.panels.len() {
                1 => self.tiles::<M, ROWS, 1, TURN>(unit),
                2 => self.tiles::<M, ROWS, 2, TURN>(unit),
                3 => self.tiles::<M, ROWS, 3, TURN>(unit),
                _ => self.tiles::<M, ROWS, MAX_PANELS, TURN>(unit),
            }
        }
    }

    /// A function of its own, so that it has all the registers.
    #[inline(never)]
    unsafe fn tiles<M: Multiplier, const ROWS: usize, const PANELS: usize, const TURN: usize>(
        &mut self,
        unit: M,
    ) {
        // SAFETY: the same contract.
        unit.compile(
            #[inline(always)]
            move || unsafe {
                let simd = unit.finisher();
                let columns = self.finish.columns::<_, PANELS>(simd, self.columns.clone());
                let zero = if let Levels::Short(zero) = self.levels { i32::from(zero) } else { 0 };
                let mut starts = [Sums::splat(simd, 0); PANELS];
                for (start, panel) in starts.iter_mut().zip(&self.panels[..PANELS]) {
                    *start =
                        panel.totals(simd) * (if TURN == SIGNED_QUADS { 128 } else { 0 } - zero);
                }
                let (mut row, band) = (0, &mut BandSums::uninit());
                while row < self.starts.len() {
                    let end = match self.bands {
                        Some(bands) if TURN == BANDS => {
                            bands.multiply(row, self.panels, band, &mut self.upcoming)
                        }
                        _ => self.starts.len(),
                    };
                    while row + ROWS <= end {
                        self.tile::<M, ROWS, PANELS, TURN>(unit, row, starts, band, &columns);
                        row += ROWS;
                    }
                    while row < end {
                        self.tile::<M, 1, PANELS, TURN>(unit, row, starts, band, &columns);
                        row += 1;
                    }
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn tile<M: Multiplier, const ROWS: usize, const PANELS: usize, const TURN: usize>(
        &mut self,
        unit: M,
        row: usize,
        starts: [Sums<M::Finisher>; PANELS],
        band: &BandSums<M::Finisher>,
        columns: &Columns<'_, M::Finisher, PANELS>,
    ) {
        let level_bytes = if matches!(TURN, WORDS | LONG_WORDS) { 2 } else { 1 };
        let (simd, starts) = (unit.finisher(), starts.map(inlined!(|start| unit.block(start))));
        let offsets = &self.starts[row..row + ROWS];
        let mut tile = Tile {
            unit,
            left: array::from_fn(|next| self.left.wrapping_add(offsets[next] * level_bytes)),
            blocks: array::from_fn(|panel| self.panels[panel].blocks.as_ptr()),
            sums: [starts; ROWS],
        };
        let (top, runs, turns) = (self.top + row, self.runs.len(), self.turns);
        // SAFETY: the same contract.
        unsafe {
            if TURN != LONG_WORDS {
                match TURN {
                    BANDS => self.add_from_band(&mut tile, row, band),
                    _ => self.add_turns::<M, ROWS, PANELS, TURN>(&mut tile, 0..runs, 0..turns),
                }
                if TURN != WORDS {
                    unrolled::<PANELS>(inlined!(|panel: usize| tile.add_extras::<TURN>(
                        panel,
                        self.runs,
                        self.panels[panel].extras
                    )));
                }
                let Levels::ByRow(lines) = self.levels else {
                    return columns.put(top, ROWS, tile.totals());
                };
                return columns.put_floats::<ROWS>(
                    top,
                    ROWS,
                    inlined!(|next: usize, panel: usize| {
                        let (Line { scale, zero }, totals) =
                            (lines[row + next], self.panels[panel].totals(simd));
                        (unit.sums(tile.sums[next][panel]) - totals * zero)
                            .to_float::<Wide<M::Finisher>>()
                            * scale
                    }),
                );
            }
            let Levels::Long(lines) = self.levels else { return };
            // Whole numbers of up to 53 bits are exact.
            let mut totals = [[[0f64; WIDE]; PANELS]; ROWS];
            let (parts, safe_runs) = (turns.div_ceil(SAFE_TURNS), (SAFE_TURNS / turns).max(1));
            for part in 0..runs.div_ceil(safe_runs) * parts {
                let (run, turn) = (part / parts * safe_runs, part % parts * SAFE_TURNS);
                tile.sums = [starts; ROWS];
                self.add_turns::<M, ROWS, PANELS, WORDS>(
                    &mut tile,
                    run..runs.min(run + safe_runs),
                    turn..turns.min(turn + SAFE_TURNS),
                );
                let sums = tile.totals();
                for (totals, sums) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened())
                {
                    *totals = array::from_fn(|lane| totals[lane] + f64::from(sums[lane]));
                }
            }
            columns.put_floats::<ROWS>(
                top,
                ROWS,
                inlined!(|next: usize, panel: usize| {
                    array::from_fn(|lane| {
                        totals[next][panel][lane] as f32 * lines[row + next].scale
                    })
                    .simd_into(simd)
                }),
            );
        }
    }

    /// The rows' band must have been multiplied.
    #[inline(always)]
    unsafe fn add_from_band<M: Multiplier, const ROWS: usize, const PANELS: usize>(
        &self,
        tile: &mut Tile<M, ROWS, PANELS>,
        row: usize,
        band: &BandSums<M::Finisher>,
    ) {
        let Some(bands) = self.bands else { return };
        let (places, band) = (&bands.places[row..][..ROWS], band.as_ptr().cast::<Sums<_>>());
        unrolled::<ROWS>(inlined!(|row: usize| for (panel, sums) in
            tile.sums[row].iter_mut().enumerate()
        {
            // SAFETY: by the contract above.
            let more = unsafe { band.add(usize::from(places[row]) * MAX_PANELS + panel).read() };
            *sums = tile.unit.block(tile.unit.sums(*sums) + more);
        }));
    }

    #[inline(always)]
    unsafe fn add_turns<
        M: Multiplier,
        const ROWS: usize,
        const PANELS: usize,
        const TURN: usize,
    >(
        &mut self,
        tile: &mut Tile<M, ROWS, PANELS>,
        runs: Range<usize>,
        turns: Range<usize>,
    ) {
        let (mut upcoming, step) = (self.upcoming, self.upcoming_step);
        let blocks = match TURN {
            QUADS | SIGNED_QUADS => 1,
            WORDS => WORD_BLOCKS,
            _ => TURN,
        };
        // An image's first layer has many runs of one turn, which need no inner loop.
        if TURN >= QUADS && self.turns == 1 {
            for run in runs {
                // SAFETY: the same contract.
                unsafe { tile.add_block::<TURN>(self.runs[run], run) };
            }
            return;
        }
        for run in runs {
            let mut at = self.runs[run] + 4 * blocks * turns.start;
            let mut block = (run * self.turns + turns.start) * blocks;
            for _ in turns.clone() {
                prefetch(upcoming);
                upcoming = upcoming.wrapping_add(step);
                // SAFETY: the same contract.
                unsafe {
                    match TURN {
                        QUADS | SIGNED_QUADS => tile.add_block::<TURN>(at, block),
                        WORDS => unrolled::<WORD_BLOCKS>(inlined!(|next: usize| {
                            tile.add_block::<WORDS>(at + 4 * next, block + next);
                        })),
                        _ => tile.add_narrow::<TURN>(at, block),
                    }
                }
                (at, block) = (at + 4 * blocks, block + blocks);
            }
        }
        self.upcoming = upcoming;
    }
}
