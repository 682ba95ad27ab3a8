//! Convolutions and matrix products of `bfloat16` numbers, with `f32` sums.
//!
//! One instruction multiplies two neighbouring values of a row by two weights of each of sixteen
//! columns. So a *panel* is sixteen columns, and holds each one's first pair of weights, then each
//! one's second, and so on. Zeros fill the depth and the columns up to whole tiles.
//!
//! The input is rounded once, with its padding. Then a *piece* of work gathers the windows of some
//! output pixels into rows that stay in the L2 cache, and takes some of the panels past them.

mod units;

use std::ops::Range;

pub use units::Bf16Unit;
use units::{SIDE, Sums, Upcoming};

use crate::caches::l2_len;
use crate::cpu::share;
use crate::epilogue::Sink;
use crate::patches::Patches;
use crate::registers::{Registers, dispatch_widest};
use crate::walk::volume;
use crate::{Cpu, Epilogue, Filter, Window};

/// The columns in a panel.
const PANEL: usize = SIDE / 2;
const MOST_PIECE_ROWS: usize = 8 * SIDE;
/// Multiply-adds that take as long as one simple operation on one element in memory.
const PRODUCTS_PER_COST: usize = 32;

/// A convolution of one group. A matrix product is one with a single tap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bf16Convolution {
    /// The sizes of the weights, none of them zero.
    pub filter: Filter,
    /// What multiplies.
    pub unit: Bf16Unit,
}

/// The nearest `bfloat16`, with halves to even.
#[inline(always)]
fn rounded(x: f32) -> u16 {
    const QUIET: u32 = 1 << 22;
    let bits = x.to_bits();
    (if x.is_nan() { bits | QUIET } else { bits + 0x7fff + (bits >> 16 & 1) } >> 16) as u16
}

impl Bf16Convolution {
    /// How many values [`Bf16Convolution::pack`] makes. Saturates on overflow.
    pub fn packed_len(&self) -> usize {
        volume(&[self.filter.outputs.div_ceil(SIDE), SIDE, self.padded_depth()])
    }

    /// Rounds the weights, which come one output channel after another, and lays them out.
    ///
    /// # Panics
    /// If a slice has the wrong length.
    pub fn pack(&self, weights: &[f32], packed: &mut [u16]) {
        assert_eq!(weights.len(), volume(&[self.filter.outputs, self.depth()]));
        assert_eq!(packed.len(), self.packed_len());
        packed.fill(0);
        let panels = packed.chunks_exact_mut(PANEL * self.padded_depth());
        for (panel, columns) in panels.zip(weights.chunks(PANEL * self.depth())) {
            for (column, weights) in columns.chunks_exact(self.depth()).enumerate() {
                for (at, &weight) in weights.iter().enumerate() {
                    panel[(at / 2 * PANEL + column) * 2 + at % 2] = rounded(weight);
                }
            }
        }
    }

    /// How many values of scratch [`Bf16Convolution::run`] needs. Saturates on overflow.
    pub fn scratch_len(&self, cpu: &Cpu, window: &Window) -> usize {
        self.rows_len(window).saturating_mul(cpu.threads()).saturating_add(self.image_len(window))
    }

    /// Convolves `input`, padded with zeros.
    ///
    /// # Panics
    /// If a slice has the wrong length, or the filter has several groups.
    #[expect(clippy::too_many_arguments, reason = "each is a separate buffer or size")]
    pub fn run(
        &self,
        cpu: &Cpu,
        window: &Window,
        input: &[f32],
        packed: &[u16],
        epilogue: &Epilogue<'_>,
        scratch: &mut [f32],
        output: &mut [f32],
    ) {
        let Filter { groups, inputs, outputs, kernel } = self.filter;
        assert!(groups == 1 && window.axes.map(|axis| axis.kernel) == kernel);
        assert_eq!(packed.len(), self.packed_len());
        window.assert_fits(input, inputs, output, outputs);
        if output.is_empty() {
            return;
        }
        let (image, scratch) = scratch.split_at_mut(self.image_len(window));
        let (image, patches) = (bytemuck::cast_slice_mut(image), Patches::copied(window, inputs));
        let round = |from: &[f32], to: &mut [u16]| {
            crate::vectorized!(
                cpu,
                to.iter_mut().zip(from).for_each(|(to, &from)| *to = rounded(from))
            );
        };
        patches.fill(cpu, input, 0, round, image);

        let joined = self.filter.joined_taps(window.axes[2].dilation);
        let (runs, run_len, grid) = (patches.runs(joined), joined * inputs, patches.grid());
        let (rows, height, strips) =
            (grid.count(), self.piece_rows(window), outputs.div_ceil(SIDE));
        let (bands, sink) = (rows.div_ceil(height), Sink::new(output, outputs, epilogue));
        let cost = volume(&[rows.max(SIDE), packed.len()]) / PRODUCTS_PER_COST;
        let parts = cpu.task_count(cost).div_ceil(bands).min(strips.div_ceil(2));
        let (pieces, room) = (bands * parts, self.rows_len(window));
        cpu.for_each_lone_job(pieces, cost / pieces, scratch, room, &|cpu, piece, room| {
            let (top, gathered) = (piece / parts * height, bytemuck::cast_slice_mut(room));
            let own = top..rows.min(top + height);
            for (row, values) in own.clone().zip(gathered.chunks_exact_mut(self.row_stride())) {
                let (window, (values, padding)) =
                    (&image[grid.locate(row).0..], values.split_at_mut(self.depth()));
                for (&run, values) in runs.iter().zip(values.chunks_exact_mut(run_len)) {
                    values.copy_from_slice(&window[run..][..run_len]);
                }
                padding.fill(0);
            }
            let strips = share(strips, parts, piece % parts);
            // SAFETY: no other piece has both these rows and these strips.
            unsafe { self.multiply(cpu, gathered, own, packed, strips, &sink) };
        });
    }

    /// Computes the outputs of `rows`, whose windows are `gathered`, in strips of a tile's width.
    ///
    /// # Safety
    /// Those outputs must exist, and be this thread's.
    unsafe fn multiply(
        &self,
        cpu: &Cpu,
        gathered: &[u16],
        rows: Range<usize>,
        packed: &[u16],
        strips: Range<usize>,
        sink: &Sink,
    ) {
        let (stride, strip_len) = (self.row_stride(), SIDE * self.padded_depth());
        let (unit, sums) = (self.unit.hold(), &mut Sums::ZERO.clone());
        for strip in strips {
            let (first, weights) = (strip * SIDE, &packed[strip * strip_len..][..strip_len]);
            let columns = SIDE.min(self.filter.outputs - first);
            let upcoming = &mut Upcoming::after(weights, rows.len());
            for (top, left) in rows.clone().step_by(SIDE).zip(gathered.chunks_exact(SIDE * stride))
            {
                let (count, sink) = (SIDE.min(rows.end - top), sink.at(top, first));
                sink.prefetch([0, 0], [count, columns]);
                unit.multiply(left, count, weights, upcoming, sums);
                // SAFETY: the tile's outputs are among the caller's.
                unsafe {
                    dispatch_widest!(cpu, simd => store(simd, &sums.0[..count], columns, &sink));
                    sink.finish(cpu, count, columns);
                }
            }
        }
    }

    fn depth(&self) -> usize {
        self.filter.taps().saturating_mul(self.filter.inputs)
    }

    fn padded_depth(&self) -> usize {
        self.depth().div_ceil(SIDE).saturating_mul(SIDE)
    }

    /// An odd number of cache lines, so that the rows spread over all the sets of the cache.
    fn row_stride(&self) -> usize {
        self.padded_depth() | SIDE
    }

    /// Whole tiles that fill up to half of the L2 cache.
    fn piece_rows(&self, window: &Window) -> usize {
        let fitting = (l2_len() / self.row_stride()).clamp(SIDE, MOST_PIECE_ROWS) / SIDE * SIDE;
        window.output_pixels().clamp(1, fitting).next_multiple_of(SIDE)
    }

    /// In `f32`s, as is the next.
    fn rows_len(&self, window: &Window) -> usize {
        self.row_stride().saturating_mul(self.piece_rows(window) / 2)
    }

    fn image_len(&self, window: &Window) -> usize {
        Patches::copied(window, self.filter.inputs).len().div_ceil(SIDE).saturating_mul(SIDE / 2)
    }
}

/// # Safety
/// The sink must have these rows and columns for this thread.
#[inline(always)]
unsafe fn store<S: Registers>(simd: S, sums: &[[f32; SIDE]], columns: usize, sink: &Sink) {
    for column in (0..columns).step_by(S::LANES) {
        // SAFETY: a row of sums is whole vectors, and the sink is told how many columns remain.
        unsafe {
            let bias = sink.bias(simd, column, columns - column);
            for (row, sums) in sums.iter().enumerate() {
                let sum = simd.load(sums[column..].as_ptr()) + bias;
                sink.put(simd, [row, column], [1, columns - column], [[sum]]);
            }
        }
    }
}
