//! Takes some tiles of some lines through the three stages.
//!
//! A plane holds one point of every tile, by line, then by step of the dilation, then along the line.
//! Before the product, there are more lines and tiles: those that the kernel reaches.

use std::ops::Range;

use smallvec::SmallVec;

use super::super::winograd::{LEAST_ENERGY, MOST_ENERGY_RATIO, vectors};
use super::super::{Job, direct};
use super::Lines;
use super::points::{Points, TILE, mix};
use crate::Epilogue;
use crate::epilogue::Sink;
use crate::gemm::{Operands, Product};
use crate::patches::RowGrid;
use crate::registers::{Registers, dispatch_widest};
use crate::simd::{array_of, inlined, unrolled};

/// Sums of squares: of all the inputs that a tile's points are made of, and of its third and fourth.
type Energies = [f32; 3];

pub(super) struct Block<'a> {
    pub method: &'a Lines,
    pub job: &'a Job<'a>,
    pub image: usize,
    pub rows: Range<usize>,
    pub tiles: Range<usize>,
    pub planes: [usize; 3],
}

/// A tile's line of the image, and the place of its first output along that.
#[derive(Clone, Copy)]
struct Place {
    row: usize,
    x: usize,
}

impl Block<'_> {
    /// # Safety
    /// The block's outputs must be this thread's, and `room` as large as the planes say.
    pub(super) unsafe fn compute(&self, packed: &[f32], room: &mut [f32]) {
        let (Job { cpu, filter, .. }, Lines { points, segments, height, .. }) =
            (*self.job, *self.method);
        let (before, rest) = room.split_at_mut(points * self.planes[0]);
        let (after, energies) = rest.split_at_mut(points * self.planes[1]);
        let (energies, (transformed, plain)) =
            (energies.as_chunks_mut().0, packed.split_at(self.method.packed_lens(cpu)[0]));
        macro_rules! for_points {
            ($channels:expr, $stage:ident($($argument:expr),*)) => {
                dispatch_widest!(cpu.fitting($channels), simd => match points {
                    6 => self.$stage::<_, 6>(simd, $($argument),*),
                    7 => self.$stage::<_, 7>(simd, $($argument),*),
                    _ => self.$stage::<_, 8>(simd, $($argument),*),
                })
            };
        }
        let (gap, line) = (self.gap(), self.reached_tiles() * filter.inputs);
        let runs = SmallVec::<[usize; 16]>::from_iter((0..height).map(|row| row * gap * line));
        let grid = RowGrid {
            lens: [self.tiles.len(), gap * self.rows.len(), 1, 1],
            strides: [filter.inputs, line, 0, 0],
        };
        let product = Product {
            grid: grid.merged(),
            runs: &runs,
            run_len: segments * filter.inputs,
            columns: filter.outputs,
        };
        let packing = self.method.packing(cpu);
        let weights = packing.weights(transformed, points);
        // SAFETY: the planes have room for the block, each point has its own, and the outputs are
        // this thread's.
        unsafe {
            for_points!(filter.inputs, gather(before, energies));
            let sink = Sink::new(after, filter.outputs, &Epilogue::default());
            product.run(cpu, points, &|point| Operands {
                left: &before[point * self.planes[0]..],
                weights: weights.skip(point * packing.len()),
                sink: sink.at(0, point * self.planes[1]),
            });
            for_points!(filter.outputs, scatter(after));
            self.finish();
            self.for_each_tile(0, 0, |line, tile, place| {
                if !self.is_even(&energies[line * self.reached_tiles() + tile..]) {
                    self.convolve_directly(place, plain, before);
                }
            });
        }
    }

    fn gap(&self) -> usize {
        self.job.window.axes[2].dilation
    }

    fn reached_tiles(&self) -> usize {
        self.tiles.len() + self.method.segments - 1
    }

    /// Gives `visit` each tile's line and position in a plane, with some more rows and tiles.
    #[inline(always)]
    fn for_each_tile(
        &self,
        more_rows: usize,
        more_tiles: usize,
        mut visit: impl FnMut(usize, usize, Place),
    ) {
        let gap = self.gap();
        for (index, row) in (self.rows.start..self.rows.end + more_rows).enumerate() {
            for (position, tile) in (self.tiles.start..self.tiles.end + more_tiles).enumerate() {
                for step in 0..gap {
                    visit(index * gap + step, position, Place { row, x: tile * TILE * gap + step });
                }
            }
        }
    }

    /// The input under a tap of the window at `place`, unless that is padding.
    #[inline(always)]
    fn pixel(&self, place: Place, row: usize, tap: usize) -> Option<&[f32]> {
        let ([_, height, width], channels) = (self.job.window.axes, self.job.filter.inputs);
        let (y, x) = (height.position(place.row, row), width.position(place.x, tap));
        (y < height.input && x < width.input).then(|| {
            &self.job.input[((self.image * height.input + y) * width.input + x) * channels..]
                [..channels]
        })
    }

    /// The output as the tile at `place` sees it, and how many of the tile's pixels it has.
    #[inline(always)]
    fn sink(&self, Place { row, x }: Place) -> (Sink, usize) {
        let ([_, height, width], gap) = (self.job.window.axes, self.gap());
        let sink = self.job.sink.at((self.image * height.output + row) * width.output + x, 0);
        (sink.every(gap), (0..TILE).filter(|next| x + next * gap < width.output).count())
    }

    #[inline(always)]
    unsafe fn gather<S: Registers, const N: usize>(
        &self,
        simd: S,
        planes: &mut [f32],
        energies: &mut [Energies],
    ) {
        let (channels, tiles, least) =
            (self.job.filter.inputs, self.reached_tiles(), simd.splat(LEAST_ENERGY));
        let (target, plane) = (planes.as_mut_ptr(), self.planes[0]);
        // SAFETY: a pixel has at least a vector of channels, and each plane room for every tile.
        self.for_each_tile(
            self.method.height - 1,
            self.method.segments - 1,
            inlined!(|line: usize, tile: usize, place| unsafe {
                let pixels: [_; N] =
                    array_of(inlined!(|tap| self.pixel(place, 0, tap).map(<[f32]>::as_ptr)));
                let (target, mut squares) =
                    (target.add((line * tiles + tile) * channels), [least; 4]);
                for channel in vectors::<S>(channels) {
                    let read = inlined!(|tap: usize| match pixels[tap] {
                        Some(pixel) => simd.load(pixel.add(channel)),
                        None => simd.splat(0.0),
                    });
                    let values: [_; N] = array_of(read);
                    unrolled::<N>(inlined!(|at: usize| {
                        let own = &mut squares[if at < 4 { at } else { at % 2 }];
                        *own = simd.mul_add(values[at], values[at], *own);
                        let point = mix(simd, Points::<N>::OF_INPUTS[at], values);
                        simd.store_up_to(target.add(at * plane + channel), S::LANES, point);
                    }));
                }
                let all = (squares[0] + squares[1]) + (squares[2] + squares[3]);
                energies[line * tiles + tile] =
                    [simd.total(all), simd.total(squares[2]), simd.total(squares[3])];
            }),
        );
    }

    #[inline(always)]
    unsafe fn scatter<S: Registers, const N: usize>(&self, simd: S, planes: &[f32]) {
        let (channels, plane) = (self.job.filter.outputs, self.planes[1]);
        // SAFETY: each plane has every tile, and only outputs that exist are stored.
        self.for_each_tile(
            0,
            0,
            inlined!(|line: usize, tile: usize, place| unsafe {
                let source = planes.as_ptr().add((line * self.tiles.len() + tile) * channels);
                let (sink, count) = self.sink(place);
                for channel in vectors::<S>(channels) {
                    let points: [_; N] =
                        array_of(inlined!(|at: usize| simd.load(source.add(at * plane + channel))));
                    let bias = sink.bias(simd, channel, S::LANES);
                    let sums: [_; TILE] = array_of(inlined!(|at: usize| [mix(
                        simd,
                        Points::<N>::TO_OUTPUTS[at],
                        points
                    ) + bias]));
                    sink.put(simd, [0, channel], [count, S::LANES], sums);
                }
            }),
        );
    }

    /// Applies the activation to all the block's outputs.
    unsafe fn finish(&self) {
        let (Job { cpu, filter, window, sink, .. }, span) = (*self.job, TILE * self.gap());
        let ([_, height, width], first) = (window.axes, self.tiles.start * span);
        let count = width.output.min(self.tiles.end * span) - first;
        for row in self.rows.clone() {
            let sink = sink.at((self.image * height.output + row) * width.output + first, 0);
            // SAFETY: these are outputs of the block.
            unsafe { sink.finish(cpu, count, filter.outputs) };
        }
    }

    /// Whether nothing that a tile reads is far larger than the weakest of its windows. `energies`
    /// start at its first segment.
    #[inline]
    fn is_even(&self, energies: &[Energies]) -> bool {
        let Lines { height, taps, segments, .. } = *self.method;
        let (mut all, mut weakest) = (0.0, [0.0; 2]);
        for line in energies.chunks(self.gap() * self.reached_tiles()).take(height) {
            all += line[..segments].iter().map(|energies| energies[0]).sum::<f32>();
            // Every window holds the fourth pixel of each whole segment, or with three taps the third
            // or the fourth. Both count, or an outlier there would be compared with itself alone.
            for [_, third, fourth] in &line[..(taps / TILE).max(1)] {
                weakest[0] += third;
                weakest[1] += fourth;
            }
        }
        all.is_finite() && weakest.iter().all(|weakest| all <= MOST_ENERGY_RATIO * weakest)
    }

    /// Computes a tile from the direct method's `weights`. `room` must hold all that it reads.
    #[cold]
    unsafe fn convolve_directly(&self, place: Place, weights: &[f32], room: &mut [f32]) {
        let (Job { cpu, filter, .. }, Lines { height, taps, .. }) = (*self.job, *self.method);
        let (channels, pixels) = (filter.inputs, taps + TILE - 1);
        let patch = &mut room[..height * pixels * channels];
        for (at, target) in patch.chunks_exact_mut(channels).enumerate() {
            match self.pixel(place, at / pixels, at % pixels) {
                Some(pixel) => target.copy_from_slice(pixel),
                None => target.fill(0.0),
            }
        }
        let runs =
            SmallVec::<[usize; 16]>::from_iter((0..height).map(|row| row * pixels * channels));
        let (sink, count) = self.sink(place);
        let product = Product {
            runs: &runs,
            ..Product::plain(count, channels, taps * channels, filter.outputs)
        };
        let weights = direct::packing(cpu, filter).weights(weights, 1);
        // SAFETY: each window lies in the patch, and the tile's outputs are this thread's.
        unsafe { product.run(cpu, 1, &|_| Operands { left: patch, weights, sink }) };
    }
}
