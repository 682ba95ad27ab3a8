//! Winograd's convolution for 3×3 taps, which trades multiplications for larger weights.
//!
//! The output is cut into tiles of 2×2 or 4×4 pixels, and goes through three stages:
//!
//! 1. The 4×4 or 6×6 *patch* of input under each tile is transformed into 16 or 36 *points*.
//! 2. For each point, one matrix product takes all tiles from input channels to output channels.
//! 3. Each tile's products are transformed back into its pixels.
//!
//! A 4×4 tile so takes 36 multiplications for each pair of channels, where the direct method takes
//! 144.
//!
//! The transforms mix all of a patch into each pixel of its tile, so a NaN or an outlier would spoil
//! pixels whose windows do not hold it. Such tiles are computed again, directly. The packed weights
//! are therefore a matrix for each point, followed by those of the direct method.

mod transform;
mod uneven;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{ConvMethod, Filter, Job, direct};
use crate::cpu::share;
use crate::epilogue::Sink;
use crate::gemm::{Operands, Packing, Product, TILE_ROWS};
use crate::registers::dispatch_widest;
use crate::shared_slice::SharedSlice;
use crate::simd::MAX_LANES;
use crate::walk::volume;
use crate::{Cpu, Epilogue, Matrix, Window, WindowAxis};
use transform::{FILTERS, OutputTile};
pub(super) use transform::{LEAST_ENERGY, vectors};
pub(super) use uneven::MOST_ENERGY_RATIO;

/// Weights of more values than this are too slow to read once for every few tiles.
const CACHED_WEIGHTS: usize = 1 << 20;
const MOST_BLOCK_TILES: usize = 16 * TILE_ROWS;

/// The time to transform a value, in multiply-adds.
pub(super) const TRANSFORM_COST: f64 = 12.0;

/// The time to multiply some rows by a weight, in multiply-adds. Fetching it from memory takes as
/// long as 13, and partly overlaps with them.
pub(super) fn multiplying_cost(rows: usize) -> f64 {
    (rows as f64).max(13.0) + (rows as f64).min(13.0) / 2.0
}

/// The variant that is worth its larger weights for such windows, if any is.
pub(super) fn choose(filter: &Filter, window: &Window) -> Option<ConvMethod> {
    if !suits(filter, window) {
        return None;
    }
    let (inputs, outputs) = (filter.inputs as f64, filter.outputs as f64);
    let cost = |side| {
        let winograd = Winograd::new(side, filter);
        let tiles = winograd.tile_count(window);
        let transforming = TRANSFORM_COST * tiles as f64 * (1.0 / inputs + 1.0 / outputs);
        winograd.points() as f64 * (multiplying_cost(tiles) + transforming)
    };
    let (small, large) = (cost(2), cost(4));
    let method = if large < small { ConvMethod::Winograd4 } else { ConvMethod::Winograd2 };
    (small.min(large) < 0.85 * 9.0 * multiplying_cost(window.output_pixels())).then_some(method)
}

fn suits(filter: &Filter, window: &Window) -> bool {
    let [depth, height, width] = window.axes;
    let dense = |axis: WindowAxis| axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
    let wide = filter.groups == 1 && filter.inputs.min(filter.outputs) >= MAX_LANES;
    wide && depth == WindowAxis::UNIT && dense(height) && dense(width)
}

#[derive(Clone, Copy)]
pub(super) struct Winograd {
    /// The side of an output tile: 2 or 4.
    side: usize,
    inputs: usize,
    outputs: usize,
}

impl Winograd {
    pub(super) fn new(side: usize, filter: &Filter) -> Self {
        Self { side, inputs: filter.inputs, outputs: filter.outputs }
    }

    fn points(&self) -> usize {
        (self.side + 2).pow(2)
    }

    fn tile_grid(&self, window: &Window) -> [usize; 3] {
        let [_, height, width] = window.axes;
        [window.batch, height.output.div_ceil(self.side), width.output.div_ceil(self.side)]
    }

    fn tile_count(&self, window: &Window) -> usize {
        volume(&self.tile_grid(window))
    }

    fn packing(&self, cpu: &Cpu) -> Packing {
        Packing::in_panels(cpu, self.inputs, self.outputs)
    }

    fn transformed_len(&self, cpu: &Cpu) -> usize {
        self.packing(cpu).len().saturating_mul(self.points())
    }

    fn filter(&self) -> Filter {
        Filter { groups: 1, inputs: self.inputs, outputs: self.outputs, kernel: [1, 3, 3] }
    }

    pub(super) fn packed_len(&self, cpu: &Cpu) -> usize {
        self.transformed_len(cpu).saturating_add(direct::packing(cpu, &self.filter()).len())
    }

    pub(super) fn pack(&self, cpu: &Cpu, weights: &[f32], packed: &mut [f32]) {
        let (packed, plain) = packed.split_at_mut(self.transformed_len(cpu));
        direct::pack(cpu, &self.filter(), weights, plain);
        let packing = self.packing(cpu);
        let (width, filter_len) = (packing.width(), 9 * self.inputs);
        let packed = SharedSlice::new(packed);
        cpu.for_each_index(self.outputs.div_ceil(width), &|panel| {
            let columns = width.min(self.outputs - panel * width);
            let mut taps = [[0.0; FILTERS]; 9];
            for input in (0..self.inputs).step_by(FILTERS / width) {
                let depth = (FILTERS / width).min(self.inputs - input);
                for (tap, filters) in taps.iter_mut().enumerate() {
                    let values = &weights[panel * width * filter_len + tap * self.inputs + input..];
                    let block =
                        Matrix { values, shape: [depth, columns], strides: [1, filter_len] };
                    Packing::in_panels(cpu, depth, columns).pack(
                        &Cpu::serial(),
                        &block,
                        &mut filters[..depth * width],
                    );
                }
                transform::weights(self.side, &taps, |point| {
                    let start = point * packing.len() + (panel * self.inputs + input) * width;
                    // SAFETY: each panel belongs to one task, which visits each row once.
                    unsafe { packed.part(start..start + depth * width) }
                });
            }
        });
    }

    /// How many blocks of tiles there are. A block passes all three stages while it is in cache.
    fn block_count(&self, cpu: &Cpu, tiles: usize) -> usize {
        if self.transformed_len(cpu) > CACHED_WEIGHTS {
            return tiles.div_ceil(MOST_BLOCK_TILES);
        }
        let blocks = tiles.div_ceil(5 * TILE_ROWS);
        let enough = tiles >= 2 * TILE_ROWS * cpu.threads();
        if enough { blocks.next_multiple_of(cpu.threads()) } else { blocks }
    }

    /// The room that one point of a block takes before and after its product. An odd number of
    /// cache lines keeps the points from evicting each other.
    fn plane_lens(&self, tiles: usize, blocks: usize) -> [usize; 2] {
        let lines = |channels: usize| channels.saturating_mul(tiles.div_ceil(blocks)).div_ceil(16);
        [self.inputs, self.outputs].map(|channels| (lines(channels) | 1).saturating_mul(16))
    }

    pub(super) fn scratch_len(&self, cpu: &Cpu, window: &Window) -> usize {
        let tiles = self.tile_count(window);
        let blocks = self.block_count(cpu, tiles);
        let [before, after] = self.plane_lens(tiles, blocks);
        volume(&[before.saturating_add(after), self.points(), blocks.min(cpu.threads())])
    }

    pub(super) fn run(&self, job: &Job<'_>, packed: &[f32], scratch: &mut [f32]) {
        assert!(suits(job.filter, job.window));
        let tiles = self.tile_count(job.window);
        let blocks = self.block_count(job.cpu, tiles);
        let planes = self.plane_lens(tiles, blocks);
        let room = (planes[0] + planes[1]) * self.points();
        let cost = self.product(tiles.div_ceil(blocks)).cost() * self.points();
        job.cpu.for_each_job(blocks, cost, scratch, room, &|cpu, block, scratch| {
            self.run_block(
                &Job { cpu, ..*job },
                packed,
                share(tiles, blocks, block),
                planes,
                scratch,
            );
        });
    }

    fn product(&self, tiles: usize) -> Product<'static> {
        Product::plain(tiles, self.inputs, self.inputs, self.outputs)
    }

    fn run_block(
        &self,
        job: &Job<'_>,
        packed: &[f32],
        tiles: Range<usize>,
        planes: [usize; 2],
        scratch: &mut [f32],
    ) {
        let (cpu, points) = (job.cpu, self.points());
        let (patches, products) = scratch.split_at_mut(planes[0] * points);
        let [_, rows, columns] = self.tile_grid(job.window);
        let tile = |index: usize| {
            let (line, column) = ((tiles.start + index) / columns, (tiles.start + index) % columns);
            OutputTile {
                job,
                image: line / rows,
                corner: [line % rows * self.side, column * self.side],
            }
        };

        let is_uneven = [const { AtomicBool::new(false) }; MOST_BLOCK_TILES];
        let shared = SharedSlice::new(patches);
        cpu.for_each_range(tiles.len(), 2 * points * self.inputs, &|range| {
            for index in range {
                let (tile, target) =
                    (tile(index), shared.start().wrapping_add(index * self.inputs));
                // SAFETY: each tile has its own row in each plane.
                let is_even = unsafe {
                    dispatch_widest!(cpu, simd => {
                        let energy = tile.gather(simd, self.side, target, planes[0]);
                        tile.is_even(simd, self.side, energy)
                    })
                };
                is_uneven[index].store(!is_even, Relaxed);
            }
        });

        let packing = self.packing(cpu);
        let (transformed, plain) = packed.split_at(self.transformed_len(cpu));
        let weights = packing.weights(transformed, points);
        let sink = Sink::new(products, self.outputs, &Epilogue::default());
        let point = |point: usize| Operands {
            left: &patches[point * planes[0]..],
            weights: weights.skip(point * packing.len()),
            sink: sink.at(0, point * planes[1]),
        };
        // SAFETY: a plane has room for all the block's tiles.
        unsafe { self.product(tiles.len()).run(cpu, points, &point) };

        cpu.for_each_range(tiles.len(), 2 * points * self.outputs, &|range| {
            for index in range {
                let (tile, source) = (tile(index), products[index * self.outputs..].as_ptr());
                // SAFETY: each tile has its own pixels of the output.
                unsafe {
                    dispatch_widest!(cpu, simd => tile.scatter(simd, self.side, source, planes[1]))
                };
            }
        });

        for index in (0..tiles.len()).filter(|&index| is_uneven[index].load(Relaxed)) {
            // SAFETY: the tile belongs to this block, whose other threads have finished.
            unsafe { tile(index).convolve_directly(self.side, plain, patches) };
        }
    }
}
