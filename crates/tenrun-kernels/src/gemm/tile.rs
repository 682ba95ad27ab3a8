//! The innermost loops of every `f32` matrix product and direct convolution.
//!
//! A *tile* of the output, usually 6 rows by 2 vectors (4 with AVX-512), stays in registers for the
//! whole depth. Each step loads one row of the panel, broadcasts one value of each left row, and
//! does a multiply-add for every sum. That is 12 multiply-adds for 8 loads, so the arithmetic sets
//! the pace, and not memory. Products with fewer rows use wider tiles, to keep enough sums in flight.
//!
//! An output element is the same chain of multiply-adds in a tile of any size, so how a product is
//! cut up never changes its result.

use std::array;

use super::weights::{Layout, Weights};
use crate::epilogue::Sink;
use crate::registers::{BF16, F16, F32, Registers, Stored, Widen, dispatch_widest};
use crate::simd::{CACHE_LINE, MAX_LANES, array_of, inlined, opaque, prefetch, unrolled};
use crate::{Cpu, FloatFormat, Isa};

/// V8 does all the loads of an iteration first, and has fifteen registers for those and the sums. Small
/// tiles that are not unrolled reach 95% of the peak there, and the usual ones 60%.
const IS_WASM: bool = cfg!(target_family = "wasm");

/// The rows in the usual tile: with two vectors each, six fill the sixteen registers of AVX2.
pub(crate) const TILE_ROWS: usize = if IS_WASM { 4 } else { 6 };
/// A number of rows that every height of tile divides.
pub(super) const TALL_ROWS: usize = 12;
/// The rows in a tile of one vector, in a tall strip.
const THIN_ROWS: usize = if IS_WASM { 6 } else { TALL_ROWS };
/// Steps of depth in one iteration of the inner loop.
pub(super) const UNROLL: usize = if IS_WASM { 1 } else { 4 };

/// A few rows of the left operand times some columns of the weights.
///
/// A strip is *sound* if its rows and weights may be read, and its part of the sink exists and is
/// this thread's alone. All the unsafe methods need a sound strip.
pub(super) struct Strip<'a> {
    /// Where each row starts. Those past `rows` may be read as well.
    pub left: [*const f32; TALL_ROWS],
    /// Up to `TILE_ROWS`, or a multiple of `TALL_ROWS` that lie `row_step` values apart.
    pub rows: usize,
    pub row_step: usize,
    /// A row is made of runs of `run_len` values, at these offsets from its start.
    pub runs: &'a [usize],
    pub run_len: usize,
    /// Panels must be packed, unless there is only one row.
    pub weights: Weights,
    pub columns: usize,
    pub sink: Sink,
    /// What will be wanted soon, and how many bytes of it each iteration should prefetch.
    pub upcoming: *const u8,
    pub upcoming_step: usize,
}

/// How wide the weights are that a tile loop is compiled for.
trait Width {
    const IS_HALF: bool;
}

/// `f32` weights.
struct Full;
/// Both 16-bit formats, which share a loop's bias and epilogue to save compile time.
struct Half;

impl Width for Full {
    const IS_HALF: bool = false;
}

impl Width for Half {
    const IS_HALF: bool = true;
}

impl Strip<'_> {
    /// Computes the strip and stores its results.
    pub(super) unsafe fn compute(&mut self, cpu: &Cpu) {
        // SAFETY: the strip is sound, and each layout and format goes to the loop that reads it.
        // `finish` touches only the outputs that were just stored.
        unsafe {
            if self.weights.layout == Layout::Columns {
                dispatch_widest!(cpu.fitting(self.run_len), simd => self.multiply_columns(simd));
            } else if self.weights.format != FloatFormat::F32 {
                dispatch_widest!(cpu, simd => self.multiply_halves(simd));
            } else {
                // Columns that fill only half a vector are left to narrower ones.
                let (lanes, mut end) = (cpu.isa().lanes(), self.columns);
                let narrower = cpu.fitting(end % lanes);
                if self.rows >= TALL_ROWS
                    && narrower.isa() < cpu.isa()
                    && (1..=lanes / 2).contains(&(end % lanes))
                    && (end < lanes || Isa::halves_vectors())
                {
                    end -= end % lanes;
                    dispatch_widest!(narrower, simd => self.tiles::<_, Full, TALL_ROWS, 1>(simd, end, self.columns));
                }
                dispatch_widest!(cpu, simd => self.multiply_panels(simd, end));
            }
            self.sink.finish(cpu, self.rows, self.columns);
        }
    }

    /// Picks tiles with enough sums to hide the latency of a multiply-add.
    #[inline(always)]
    unsafe fn multiply_panels<S: Widen>(&mut self, simd: S, end: usize) {
        let vectors = end.div_ceil(S::LANES);
        let is_tall = self.rows >= TALL_ROWS;
        let unpaired = if is_tall && vectors % 2 == 1 { vectors.min(3) } else { vectors % 2 };
        let paired = end.min((vectors - unpaired) * S::LANES);
        // AVX-512 has twice the registers.
        let wide =
            if const { S::LANES == 16 } { paired.min((vectors - unpaired) / 4 * 64) } else { 0 };
        // SAFETY: the ranges of columns are disjoint and end at `end`. A tile of two vectors starts
        // at a panel, and one of three is used only where a third vector exists.
        unsafe {
            match self.rows {
                1 => return self.tiles::<S, Full, 1, 8>(simd, 0, end),
                2 => return self.tiles::<S, Full, 2, 4>(simd, 0, end),
                3 if !IS_WASM && vectors > 2 => return self.tiles::<S, Full, 3, 4>(simd, 0, end),
                3 | 4 => self.whole_panels::<S, 4>(simd, wide, paired),
                5 if !IS_WASM => self.whole_panels::<S, 5>(simd, wide, paired),
                _ => self.whole_panels::<S, TILE_ROWS>(simd, wide, paired),
            }
            match unpaired {
                0 => {}
                // Four rows would leave AVX2 no spare register, and a sum would go to memory.
                3 if const { S::LANES == 8 || IS_WASM } => {
                    self.tiles::<S, Full, 3, 3>(simd, paired, end)
                }
                3 => self.tiles::<S, Full, 4, 3>(simd, paired, end),
                _ if is_tall => self.tiles::<S, Full, THIN_ROWS, 1>(simd, paired, end),
                _ => self.tiles::<S, Full, TILE_ROWS, 1>(simd, paired, end),
            }
        }
    }

    /// Only products with few rows come here, and they wait for memory, so few shapes of tile do.
    #[inline(always)]
    unsafe fn multiply_halves<S: Widen>(&mut self, simd: S) {
        let end = self.columns;
        // SAFETY: the tiles cover the strip's columns, and read only whole panels that exist.
        unsafe {
            match self.rows {
                1 => self.tiles::<S, Half, 1, 8>(simd, 0, end),
                2 => self.tiles::<S, Half, 2, 4>(simd, 0, end),
                3 | 4 => self.tiles_of_halves::<S, 4>(simd),
                _ => self.tiles_of_halves::<S, TILE_ROWS>(simd),
            }
        }
    }

    #[inline(always)]
    unsafe fn tiles_of_halves<S: Widen, const ROWS: usize>(&mut self, simd: S) {
        // SAFETY: the tiles cover the strip's columns, and read only whole panels that exist.
        unsafe {
            // AVX-512 has twice the registers.
            if const { S::LANES == 16 } {
                self.tiles::<S, Half, ROWS, 4>(simd, 0, self.columns);
            } else {
                self.tiles::<S, Half, ROWS, 2>(simd, 0, self.columns);
            }
        }
    }

    /// Two panels at a time up to column `wide`, and then one at a time up to `end`.
    #[inline(always)]
    unsafe fn whole_panels<S: Widen, const ROWS: usize>(
        &mut self,
        simd: S,
        wide: usize,
        end: usize,
    ) {
        // SAFETY: both ranges start at a panel, and end within the strip's columns.
        unsafe {
            if const { S::LANES == 16 } && wide > 0 {
                self.tiles::<S, Full, ROWS, 4>(simd, 0, wide);
            }
            if wide < end {
                self.tiles::<S, Full, ROWS, 2>(simd, wide, end);
            }
        }
    }

    /// Computes columns `start..end`. It is never inlined, so that it has all the registers.
    #[inline(never)]
    unsafe fn tiles<S: Widen, W: Width, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        start: usize,
        end: usize,
    ) {
        // SAFETY: `bias` and `put` are told how many columns and rows remain, and touch no others.
        // A tile may read spare rows, which a sound strip allows.
        simd.compile(
            #[inline(always)]
            move || unsafe {
                let (mut row, is_deep) = (0, self.run_len * self.runs.len() >= 32);
                while row < self.rows {
                    let mut column = start;
                    while column < end {
                        let count = end - column;
                        let mut bias = [simd.splat(0.0); VECTORS];
                        for (vector, bias) in bias.iter_mut().enumerate() {
                            let first = vector * S::LANES;
                            if count >= VECTORS * S::LANES {
                                *bias = self.sink.bias(simd, column + first, S::LANES);
                            } else if first < count {
                                *bias = self.sink.bias(simd, column + first, count - first);
                            }
                        }
                        if is_deep {
                            self.sink.prefetch([row, column], [ROWS, VECTORS * S::LANES]);
                        }
                        let (sums, corner) = ([bias; ROWS], [row, column]);
                        let sums = if const { !W::IS_HALF } {
                            self.accumulate::<S, F32, ROWS, VECTORS>(simd, sums, corner, count)
                        } else if self.weights.format == FloatFormat::F16 {
                            self.accumulate::<S, F16, ROWS, VECTORS>(simd, sums, corner, count)
                        } else {
                            self.accumulate::<S, BF16, ROWS, VECTORS>(simd, sums, corner, count)
                        };
                        self.sink.put(simd, [row, column], [self.rows - row, count], sums);
                        column += VECTORS * S::LANES;
                    }
                    row += ROWS;
                }
            },
        );
    }

    /// Adds the products of one tile to its sums. The first `count` of its columns exist.
    #[inline(always)]
    unsafe fn accumulate<S: Widen, T: Stored, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        mut sums: [[S::Vector; VECTORS]; ROWS],
        [row, column]: [usize; 2],
        count: usize,
    ) -> [[S::Vector; VECTORS]; ROWS] {
        let panel_width = 2 * S::LANES;
        let (start, column_step) = (self.weights.start.cast::<T::Bits>(), self.weights.column_step);
        let depth_step =
            if ROWS == 1 || VECTORS == 1 { self.weights.depth_step } else { panel_width };
        // Panels are whole, and one that does not exist is replaced with the last that does.
        let panels: [_; VECTORS] = array::from_fn(|vector| {
            if VECTORS == 1 {
                // The panels may be those of wider vectors.
                let within = column & (depth_step - 1);
                return start.wrapping_add((column - within) * column_step + within);
            }
            let last = if VECTORS > 3 { (count - 1) / panel_width } else { 1 };
            let first = column + (vector / 2).min(last) * panel_width;
            start.wrapping_add(first * column_step + vector % 2 * S::LANES)
        });
        if const { ROWS == TALL_ROWS } {
            // SAFETY: only tall strips get such tiles, and the panel is as deep as the rows.
            return unsafe {
                self.accumulate_tall::<S, T, ROWS, VECTORS>(simd, sums, row, panels[0])
            };
        }
        let left: [_; ROWS] = array::from_fn(|at| self.left[at]);
        let (mut upcoming, mut depth) = (self.upcoming, 0);
        // An iteration of the largest tile has time for more.
        let fetches = if ROWS * VECTORS > 16 { 8 } else { 2 };
        let upcoming_step = self.upcoming_step.min(fetches * CACHE_LINE);
        // SAFETY: `at` is within a run of every row. `depth` is within the panels, which are padded
        // to whole vectors.
        let mut step = inlined!(|at: usize| unsafe {
            if const { ROWS == 3 && VECTORS == 4 } {
                // AVX2 has registers for these rows' values, but not for all four vectors of weights.
                let values: [_; ROWS] =
                    array_of(inlined!(|row: usize| simd.splat(*left[row].add(at))));
                for (vector, panel) in panels.into_iter().enumerate() {
                    let weights = T::load(simd, panel.add(depth));
                    for (sums, value) in sums.iter_mut().zip(values) {
                        sums[vector] = simd.in_order(simd.mul_add(value, weights, sums[vector]));
                    }
                }
            } else {
                for (row, sums) in sums.iter_mut().enumerate() {
                    let value = simd.splat(*left[row].add(at));
                    for (sum, panel) in sums.iter_mut().zip(panels) {
                        *sum = simd.mul_add(value, T::load(simd, panel.add(depth)), *sum);
                    }
                }
            }
            depth += depth_step;
        });
        for &run in self.runs {
            let mut at = run + row * self.row_step;
            let end = at + self.run_len;
            for _ in 0..self.run_len / UNROLL {
                // Constant distances take no registers.
                let fetch = |line: usize| prefetch(upcoming.wrapping_add(line * CACHE_LINE));
                (0..2).for_each(fetch);
                if upcoming_step > 2 * CACHE_LINE {
                    (2..fetches).for_each(fetch);
                }
                for offset in 0..UNROLL {
                    step(at + offset);
                }
                (at, upcoming) = (at + UNROLL, upcoming.wrapping_add(upcoming_step));
            }
            while at < end {
                step(at);
                at += 1;
            }
        }
        self.upcoming = upcoming;
        sums
    }

    /// [`accumulate`](Self::accumulate) for one vector of a tall strip. x86 has no register for each
    /// of so many rows, but they are evenly spaced, so one pointer reaches three.
    #[inline(always)]
    unsafe fn accumulate_tall<S: Widen, T: Stored, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        mut sums: [[S::Vector; VECTORS]; ROWS],
        top: usize,
        mut panel: *const T::Bits,
    ) -> [[S::Vector; VECTORS]; ROWS] {
        const REACH: usize = 3;
        let (row_step, depth_step) = (self.row_step, self.weights.depth_step);
        let (mut upcoming, upcoming_step) = (self.upcoming, self.upcoming_step.min(2 * CACHE_LINE));
        for &run in self.runs {
            let mut starts: [_; TALL_ROWS / REACH] =
                array::from_fn(|at| self.left[0].wrapping_add(run + (top + REACH * at) * row_step));
            // SAFETY: the steps together cover one run of each row, and as much of the panel.
            let mut steps = inlined!(|count: usize| unsafe {
                for offset in 0..count {
                    let weights = T::load(simd, panel);
                    unrolled::<ROWS>(inlined!(|row: usize| {
                        let value =
                            simd.splat(*starts[row / REACH].add(row % REACH * row_step + offset));
                        sums[row][0] = simd.mul_add(value, weights, sums[row][0]);
                    }));
                    panel = opaque(panel.wrapping_add(depth_step));
                }
                starts = starts.map(|start| opaque(start.wrapping_add(count)));
            });
            for _ in 0..self.run_len / UNROLL {
                (0..2).for_each(|line| prefetch(upcoming.wrapping_add(line * CACHE_LINE)));
                upcoming = upcoming.wrapping_add(upcoming_step);
                steps(UNROLL);
            }
            for _ in self.run_len / UNROLL * UNROLL..self.run_len {
                steps(1);
            }
        }
        self.upcoming = upcoming;
        sums
    }

    #[inline(always)]
    unsafe fn multiply_columns<S: Registers>(&self, simd: S) {
        for row in (0..self.rows).step_by(TILE_ROWS) {
            let mut column = 0;
            while column < self.columns {
                // SAFETY: each tile is given no more columns than remain.
                column += unsafe {
                    match (self.rows, self.columns - column) {
                        (1, 4..) => self.dot_products::<S, 1, 4>(simd, [row, column]),
                        (1, _) => self.dot_products::<S, 1, 1>(simd, [row, column]),
                        (_, 2..) => self.dot_products::<S, TILE_ROWS, 2>(simd, [row, column]),
                        _ => self.dot_products::<S, TILE_ROWS, 1>(simd, [row, column]),
                    }
                };
            }
        }
    }

    /// A tile whose vectors run along the depth. Returns its width.
    #[inline(always)]
    unsafe fn dot_products<S: Registers, const ROWS: usize, const COLUMNS: usize>(
        &self,
        simd: S,
        [top, column]: [usize; 2],
    ) -> usize {
        let mut sums = [[simd.splat(0.0); COLUMNS]; ROWS];
        let (start, column_step) = (self.weights.start.cast::<f32>(), self.weights.column_step);
        // SAFETY: no load passes the end of a run.
        unsafe {
            let columns: [_; COLUMNS] = array::from_fn(|at| start.add((column + at) * column_step));
            for (index, &run) in self.runs.iter().enumerate() {
                let run = run + top * self.row_step;
                let mut step = inlined!(|at: usize, count: usize| {
                    for (row, sums) in sums.iter_mut().enumerate() {
                        let values = simd.load_up_to(self.left[row].add(run + at), count);
                        for (sum, column) in sums.iter_mut().zip(columns) {
                            let weights =
                                simd.load_up_to(column.add(index * self.run_len + at), count);
                            *sum = simd.mul_add(values, weights, *sum);
                        }
                    }
                });
                let (whole, rest) = (self.run_len / S::LANES, self.run_len % S::LANES);
                for vector in 0..whole {
                    step(vector * S::LANES, S::LANES);
                }
                if rest > 0 {
                    step(whole * S::LANES, rest);
                }
            }
            let bias = self.sink.bias(simd, column, COLUMNS);
            let mut totals = [[bias]; ROWS];
            for ([totals], sums) in totals.iter_mut().zip(sums) {
                let mut lanes = [0.0; MAX_LANES];
                for (lane, sum) in lanes.iter_mut().zip(sums) {
                    *lane = simd.total(sum);
                }
                *totals += simd.load(lanes.as_ptr());
            }
            self.sink.put(simd, [top, column], [self.rows - top, COLUMNS], totals);
        }
        COLUMNS
    }
}
