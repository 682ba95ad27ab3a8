//! Convolution in groups of two, four or eight channels, with as many outputs as inputs.
//!
//! As a matrix product, such a group would fill part of a tile, from very short runs. Here a vector has
//! neighbouring channels, as in a depthwise convolution. For each input of a group in turn, a shuffle
//! repeats that input across its own group's lanes, so no value reaches another group.
//!
//! The packed weights have a panel for every sixteen channels, with a row for each tap and each turn.

use fearless_simd::prelude::*;

use super::{Filter, Job};
use crate::patches::Patches;
use crate::simd::{Lanes, array_of, dispatch, inlined, unrolled};
use crate::walk::volume;
use crate::wide::WIDE;

/// The pixels whose sums are in registers together.
const TILE: usize = 8;
/// The pixels that pass all the channels before the next ones do.
const PIECE: usize = 7 * TILE;

pub(super) fn suits(filter: &Filter) -> bool {
    let Filter { inputs, outputs, .. } = *filter;
    let channels = filter.output_channels();
    inputs == outputs
        && matches!(inputs, 2 | 4 | 8)
        && channels >= WIDE
        && channels.is_multiple_of(8)
}

pub(super) fn packed_len(filter: &Filter) -> usize {
    volume(&[filter.output_channels().div_ceil(WIDE), filter.taps(), filter.inputs, WIDE])
}

pub(super) fn pack(filter: &Filter, weights: &[f32], packed: &mut [f32]) {
    let depth = filter.taps() * filter.inputs;
    for (panel, columns) in packed.chunks_mut(WIDE * depth).zip(weights.chunks(WIDE * depth)) {
        for (at, weight) in panel.iter_mut().enumerate() {
            *weight = columns.get(at % WIDE * depth + at / WIDE).copied().unwrap_or(0.0);
        }
    }
}

pub(super) fn run(job: &Job<'_>, packed: &[f32], scratch: &mut [f32]) {
    let Job { cpu, filter, window, .. } = *job;
    assert!(suits(filter));
    let (channels, depth) = (filter.output_channels(), filter.taps() * filter.inputs);
    let (patches, input) = Patches::padded(cpu, window, channels, job.input, scratch);
    let (grid, taps, pixels) = (patches.grid(), &patches.runs(1), window.output_pixels());
    let cost = volume(&[PIECE, channels, depth]) / 8;
    // Vectors must divide the channels.
    let isa = cpu.fitting(if channels.is_multiple_of(WIDE) { WIDE } else { 8 });
    cpu.for_each_range(pixels.div_ceil(PIECE), cost, &|pieces| {
        for top in pieces.map(|piece| piece * PIECE) {
            // Windows that a last tile lacks are read at the input's start, and dropped.
            let (mut starts, count) = ([0; PIECE], PIECE.min(pixels - top));
            grid.locate_all(top, &mut starts[..count]);
            let tiles = &starts.as_chunks().0[..count.div_ceil(TILE)];
            // SAFETY: every window lies inside `input`, and each piece has its own pixels.
            unsafe {
                dispatch!(isa, simd => for channel in (0..channels).step_by(lanes(simd)) {
                    let column = Column {
                        input: input[channel - channel % filter.inputs..].as_ptr(),
                        taps,
                        weights: packed[channel / WIDE * WIDE * depth + channel % WIDE..].as_ptr(),
                    };
                    let bias = job.sink.bias(simd, channel, lanes(simd));
                    for (row, starts) in (0..).step_by(TILE).zip(tiles) {
                        let sums = match filter.inputs {
                            8 => column.sums::<_, 8>(simd, starts, bias),
                            4 => column.sums::<_, 4>(simd, starts, bias),
                            _ => column.sums::<_, 2>(simd, starts, bias),
                        };
                        job.sink.put(simd, [top + row, channel], [count - row, lanes(simd)], sums);
                    }
                });
                job.sink.at(top, 0).finish(cpu, count, channels);
            }
        }
    });
}

#[inline(always)]
fn lanes<S: Lanes>(_: S) -> usize {
    S::LANES
}

/// One vector of channels.
struct Column<'a> {
    /// From the first input of its first group on.
    input: *const f32,
    /// Where each tap lies, from the start of a window.
    taps: &'a [usize],
    weights: *const f32,
}

impl Column<'_> {
    /// # Safety
    /// Each tap of each window must be in the input, and the weights be packed for `GROUP`.
    #[inline(always)]
    unsafe fn sums<S: Lanes, const GROUP: usize>(
        &self,
        simd: S,
        starts: &[usize; TILE],
        bias: S::f32s,
    ) -> [[S::f32s; 1]; TILE] {
        let mut sums = [[bias]; TILE];
        let windows: [_; TILE] = array_of(|pixel| self.input.wrapping_add(starts[pixel]));
        for (index, &tap) in self.taps.iter().enumerate() {
            // SAFETY: the caller vouches for this tap's inputs and weights.
            unsafe {
                let first = self.weights.add(index * GROUP * WIDE);
                if const { GROUP >= S::LANES } {
                    // A vector lies in one group, so a load can repeat the input.
                    unrolled::<GROUP>(inlined!(|turn: usize| {
                        let weights = simd.load(first.add(turn * WIDE));
                        unrolled::<TILE>(inlined!(|pixel: usize| {
                            let repeated = simd.splat(*windows[pixel].add(tap + turn));
                            sums[pixel][0] =
                                simd.in_order(repeated.mul_add(weights, sums[pixel][0]));
                        }));
                    }));
                    continue;
                }
                let weights: [_; GROUP] =
                    array_of(inlined!(|turn: usize| simd.load(first.add(turn * WIDE))));
                unrolled::<TILE>(inlined!(|pixel: usize| {
                    // The compiler would rather load each repeated value by itself.
                    let values = simd.in_order(simd.load(windows[pixel].add(tap)));
                    unrolled::<GROUP>(inlined!(|turn: usize| {
                        let own = inlined!(|lane: usize| values[lane - lane % GROUP + turn]);
                        let repeated = S::f32s::from_fn(simd, own);
                        sums[pixel][0] = repeated.mul_add(weights[turn], sums[pixel][0]);
                    }));
                }));
            }
        }
        sums
    }
}
