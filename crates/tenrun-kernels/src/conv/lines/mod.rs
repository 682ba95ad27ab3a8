//! Winograd's method along lines, for sound and for long kernels. It needs about half the
//! multiplications of the direct method.
//!
//! A *tile* is four outputs of a line, which lie as far apart as the taps do. The kernel is cut into
//! *segments* of four taps, so one tile's inputs for a segment are the next tile's for the segment
//! before. Then:
//!
//! 1. The inputs under each tile's first segment are transformed into 6 to 8 *points*, once.
//! 2. For each point, a direct convolution over the tiles sums the segments, lines and channels.
//! 3. Each tile's sums are transformed back into its outputs.
//!
//! As in [`winograd`](super::winograd), a tile whose inputs are uneven is computed again, directly.
//! So the packed weights are a matrix for each point, followed by those of the direct method.

mod block;
mod points;

use block::Block;
use points::{TILE, tap_factors};

use super::winograd::{TRANSFORM_COST, multiplying_cost};
use super::{Filter, Job, direct};
use crate::caches::l2_len;
use crate::cpu::share;
use crate::gemm::{Packing, Product, TILE_ROWS};
use crate::walk::volume;
use crate::{Cpu, Matrix, Window, WindowAxis};

/// The method triples the memory of the weights, so larger ones stay direct.
const MOST_WEIGHTS: usize = 1 << 20;
/// A block has a line for each step of the dilation.
const MOST_DILATION: usize = 32;
/// The narrowest vectors that the transforms use on any CPU.
const LEAST_CHANNELS: usize = 8;
/// The fewest tiles that repay reading all the weights.
const LEAST_BLOCK_TILES: usize = 16 * TILE_ROWS;

#[derive(Clone, Copy)]
pub(super) struct Lines {
    filter: Filter,
    /// The kernel's lines, and the taps along each.
    height: usize,
    taps: usize,
    points: usize,
    segments: usize,
}

/// How the output is cut into blocks: each image into bands of lines, and each band into pieces.
#[derive(Clone, Copy)]
struct Cut {
    /// Of one line, at one step of the dilation.
    tiles: usize,
    bands: usize,
    pieces: usize,
}

/// The same window. If its images are one pixel wide, their columns become lines.
fn upright(window: &Window) -> Window {
    match window.axes {
        [depth, height, WindowAxis::UNIT] => {
            Window { axes: [depth, WindowAxis::UNIT, height], ..*window }
        }
        _ => *window,
    }
}

impl Lines {
    /// The taps lie along the width, or along the height if there is only one across.
    pub(super) fn new(filter: &Filter) -> Self {
        let [height, taps] = match filter.kernel {
            [_, taps, 1] => [1, taps],
            [_, height, taps] => [height, taps],
        };
        let (points, segments) = match taps {
            ..=3 => (6, 1),
            _ if taps % TILE == 1 => (8, taps / TILE),
            _ => (7, taps.div_ceil(TILE)),
        };
        Self { filter: *filter, height, taps, points, segments }
    }

    /// Whether it can compute such windows, and is clearly faster on them.
    pub(super) fn pays(&self, window: &Window) -> bool {
        let (Filter { groups, inputs, outputs, .. }, [depth, height, width]) =
            (self.filter, upright(window).axes);
        let suits = groups == 1
            && inputs.min(outputs) >= LEAST_CHANNELS
            && depth == WindowAxis::UNIT
            && (height.stride, height.dilation, width.stride) == (1, 1, 1)
            && self.taps >= 3
            && self.taps == width.kernel
            && width.dilation <= MOST_DILATION
            && volume(&[self.points, self.depth(), outputs]) <= MOST_WEIGHTS
            // Evenness is judged by a pixel of each segment, and a few channels are often all zero.
            && self.depth() >= 2 * LEAST_CHANNELS;
        // The batch is left out, so that it cannot change a result.
        suits && {
            let tiles = volume(&[
                height.output,
                width.dilation,
                width.output.div_ceil(TILE * width.dilation),
            ]);
            let transforming =
                TRANSFORM_COST * tiles as f64 * (1.0 / inputs as f64 + 1.0 / outputs as f64);
            let own = (self.height * self.segments) as f64 * multiplying_cost(tiles) + transforming;
            let direct = self.filter.taps() as f64
                * multiplying_cost(volume(&[height.output, width.output]));
            self.points as f64 * own < 0.85 * direct
        }
    }

    /// The products in each sum of a point.
    fn depth(&self) -> usize {
        volume(&[self.height, self.segments, self.filter.inputs])
    }

    fn packing(&self, cpu: &Cpu) -> Packing {
        Packing::in_panels(cpu, self.depth(), self.filter.outputs)
    }

    /// The transformed weights, then those of the direct method.
    pub(super) fn packed_lens(&self, cpu: &Cpu) -> [usize; 2] {
        [
            self.packing(cpu).len().saturating_mul(self.points),
            direct::packing(cpu, &self.filter).len(),
        ]
    }

    pub(super) fn pack(&self, cpu: &Cpu, weights: &[f32], packed: &mut [f32]) {
        const PIECE: usize = 256;
        let (transformed, plain) = packed.split_at_mut(self.packed_lens(cpu)[0]);
        direct::pack(cpu, &self.filter, weights, plain);
        transformed.fill(0.0);
        let (packing, inputs, serial) = (self.packing(cpu), self.filter.inputs, Cpu::serial());
        for (point, matrix) in transformed.chunks_exact_mut(packing.len()).enumerate() {
            let factors = tap_factors(self.points, point);
            for (index, line) in weights.chunks_exact(self.taps * inputs).enumerate() {
                for segment in 0..self.segments {
                    // Only the last segment can have a fifth tap.
                    let count = if segment + 1 < self.segments { TILE } else { self.taps };
                    let taps = line[segment * TILE * inputs..].chunks(inputs).take(count);
                    for first in (0..inputs).step_by(PIECE) {
                        let mut sums = [0.0; PIECE];
                        for (tap, factor) in taps.clone().zip(factors.clone()) {
                            let pairs = sums.iter_mut().zip(&tap[first..]);
                            pairs.for_each(|(sum, &weight)| *sum += factor * f64::from(weight));
                        }
                        let (values, rows) =
                            (&sums.map(|sum| sum as f32), PIECE.min(inputs - first));
                        let top = (index % self.height * self.segments + segment) * inputs + first;
                        let column = Matrix::row_major(values, rows, 1);
                        packing.pack_piece(&serial, [top, index / self.height], &column, matrix);
                    }
                }
            }
        }
    }

    /// A block passes all three stages while it is in the cache.
    fn cut(&self, cpu: &Cpu, window: &Window) -> Cut {
        let ([_, height, width], Filter { inputs, outputs, .. }) = (window.axes, self.filter);
        let (tiles, threads) = (width.output.div_ceil(TILE * width.dilation), cpu.threads());
        let fitting = (l2_len() / 4 / self.points / (inputs + outputs)).max(LEAST_BLOCK_TILES);
        let wanted = volume(&[height.output, width.dilation, tiles]).div_ceil(fitting);
        let wanted = if wanted >= threads { wanted.next_multiple_of(threads) } else { wanted };
        let bands = wanted.min(height.output);
        Cut { tiles, bands, pieces: wanted.div_ceil(bands).min(tiles) }
    }

    /// The room that the largest block needs: for one point before its product and after, and for
    /// the energies. An odd number of cache lines keeps the points from evicting each other.
    fn plane_lens(&self, window: &Window, cut: Cut) -> [usize; 3] {
        let [_, height, width] = window.axes;
        let (rows, tiles) = (height.output.div_ceil(cut.bands), cut.tiles.div_ceil(cut.pieces));
        let before = volume(&[rows + self.height - 1, width.dilation, tiles + self.segments - 1]);
        let after = volume(&[rows, width.dilation, tiles]);
        [(before, self.filter.inputs), (after, self.filter.outputs), (before, 3)]
            .map(|(tiles, each)| (tiles.saturating_mul(each).div_ceil(16) | 1).saturating_mul(16))
    }

    fn room(&self, [before, after, energies]: [usize; 3]) -> usize {
        before.saturating_add(after).saturating_mul(self.points).saturating_add(energies)
    }

    pub(super) fn scratch_len(&self, cpu: &Cpu, window: &Window) -> usize {
        let window = &upright(window);
        let cut = self.cut(cpu, window);
        let blocks = volume(&[window.batch, cut.bands, cut.pieces]);
        self.room(self.plane_lens(window, cut)).saturating_mul(blocks.min(cpu.threads()))
    }

    /// The window must be one that [pays](Self::pays).
    pub(super) fn run(&self, job: &Job<'_>, packed: &[f32], scratch: &mut [f32]) {
        let window = &upright(job.window);
        let cut @ Cut { tiles, bands, pieces } = self.cut(job.cpu, window);
        let (blocks, planes) = (window.batch * bands * pieces, self.plane_lens(window, cut));
        let rows = window.output_pixels().div_ceil(TILE * blocks);
        let cost = Product::plain(rows, 0, self.depth(), self.filter.outputs).cost() * self.points;
        job.cpu.for_each_job(blocks, cost, scratch, self.room(planes), &|cpu, index, room| {
            let block = Block {
                method: self,
                job: &Job { cpu, window, ..*job },
                image: index / pieces / bands,
                rows: share(window.axes[1].output, bands, index / pieces % bands),
                tiles: share(tiles, pieces, index % pieces),
                planes,
            };
            // SAFETY: each block has its own outputs, and room for the largest block.
            unsafe { block.compute(packed, room) };
        });
    }
}
