//! Winograd's transforms of weights, inputs and products.
//!
//! F(2,3) interpolates at 0, ±1 and ∞, and F(4,3) at 0, ±A, ±B and ∞.

use std::{array, ptr};

use super::super::Job;
use crate::epilogue::Sink;
use crate::registers::Registers;
use crate::simd::inlined;

// These lose fewer bits than the usual 1 and 2, and their powers are exact.
const A: f32 = 0.625;
const B: f32 = 1.5;
/// The side of the largest patch. Smaller ones use the start of each array.
const PATCH: usize = 6;

/// Sums of squares start here, which keeps them clear of the slow subnormal numbers.
pub(crate) const LEAST_ENERGY: f32 = f32::MIN_POSITIVE;

/// How many 3×3 filters are transformed at a time.
pub(super) const FILTERS: usize = 512;

/// Transforms filters, given tap by tap, into the slice that `target` gives for each point.
pub(super) fn weights<'a>(
    side: usize,
    taps: &[[f32; FILTERS]; 9],
    target: impl Fn(usize) -> &'a mut [f32],
) {
    const fn powers(point: f32, divisor: f32) -> [f32; 3] {
        [1.0 / divisor, point / divisor, point * point / divisor]
    }
    const AT_A: f32 = 2.0 * A * A * (A * A - B * B);
    const AT_B: f32 = 2.0 * B * B * (B * B - A * A);
    const AT_INFINITY: [f32; 3] = [0.0, 0.0, 1.0];
    const SMALL: &[[f32; 3]] =
        &[powers(0.0, 1.0), powers(1.0, 2.0), powers(-1.0, 2.0), AT_INFINITY];
    const LARGE: &[[f32; 3]] = &[
        powers(0.0, A * A * B * B),
        powers(A, AT_A),
        powers(-A, AT_A),
        powers(B, AT_B),
        powers(-B, AT_B),
        AT_INFINITY,
    ];

    let mix = |by: &[f32; 3], [first, second, third]: [&[f32]; 3], target: &mut [f32]| {
        for (((target, first), second), third) in
            target.iter_mut().zip(first).zip(second).zip(third)
        {
            *target = by[0] * first + by[1] * second + by[2] * third;
        }
    };
    let matrix = if side == 2 { SMALL } else { LARGE };
    let mut line = [[0.0; FILTERS]; 3];
    for (y, vertical) in matrix.iter().enumerate() {
        for (x, mixed) in line.iter_mut().enumerate() {
            mix(vertical, [&taps[x], &taps[3 + x], &taps[6 + x]], mixed);
        }
        for (x, horizontal) in matrix.iter().enumerate() {
            mix(horizontal, [&line[0], &line[1], &line[2]], target(y * matrix.len() + x));
        }
    }
}

#[inline(always)]
fn to_points<S: Registers, const SIDE: usize>(
    simd: S,
    d: [S::Vector; PATCH],
) -> [S::Vector; PATCH] {
    if SIDE == 2 {
        return [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1], d[0], d[0]];
    }
    let mul_add = inlined!(|x, factor, sum| simd.mul_add(x, simd.splat(factor), sum));
    let (even_a, odd_a) = (mul_add(d[2], -B * B, d[4]), mul_add(d[1], -B * B, d[3]));
    let (even_b, odd_b) = (mul_add(d[2], -A * A, d[4]), mul_add(d[1], -A * A, d[3]));
    [
        mul_add(d[0], A * A * B * B, mul_add(d[2], -A * A - B * B, d[4])),
        mul_add(odd_a, A, even_a),
        mul_add(odd_a, -A, even_a),
        mul_add(odd_b, B, even_b),
        mul_add(odd_b, -B, even_b),
        mul_add(d[1], A * A * B * B, mul_add(d[3], -A * A - B * B, d[5])),
    ]
}

#[inline(always)]
fn from_points<S: Registers, const SIDE: usize>(simd: S, m: [S::Vector; PATCH]) -> [S::Vector; 4] {
    let (even_a, odd_a) = (m[1] + m[2], m[1] - m[2]);
    if SIDE == 2 {
        return [m[0] + even_a, odd_a + m[3], m[0], m[0]];
    }
    let mul_add = inlined!(|x, factor, sum| simd.mul_add(x, simd.splat(factor), sum));
    let (even_b, odd_b) = (m[3] + m[4], m[3] - m[4]);
    [
        m[0] + even_a + even_b,
        mul_add(odd_a, A, odd_b * B),
        mul_add(even_a, A * A, even_b * (B * B)),
        mul_add(odd_a, A * A * A, mul_add(odd_b, B * B * B, m[5])),
    ]
}

/// Element `index` of each line.
#[inline(always)]
fn across<T: Copy, const LEN: usize>(lines: &[[T; LEN]; PATCH], index: usize) -> [T; PATCH] {
    array::from_fn(|line| lines[line][index])
}

/// The first channel of each vector. The last overlaps the one before, which leaves no remainder.
#[inline(always)]
pub(crate) fn vectors<S: Registers>(channels: usize) -> impl Iterator<Item = usize> {
    (0..channels.div_ceil(S::LANES)).map(move |vector| (vector * S::LANES).min(channels - S::LANES))
}

/// A square of the output.
///
/// Its unsafe methods take a pointer to the channels of its first point. Those of each further point
/// lie `plane` values on. All of them must be valid, and no other thread may have this tile.
pub(super) struct OutputTile<'a> {
    pub job: &'a Job<'a>,
    pub image: usize,
    /// The row and column of its first pixel.
    pub corner: [usize; 2],
}

impl OutputTile<'_> {
    /// The channels of the input at a row and column of the patch, unless that is padding.
    #[inline(always)]
    pub(super) fn pixel(&self, row: usize, column: usize) -> Option<&[f32]> {
        let ([_, height, width], channels) = (self.job.window.axes, self.job.filter.inputs);
        let y = (self.corner[0] + row).wrapping_sub(height.padding);
        let x = (self.corner[1] + column).wrapping_sub(width.padding);
        (y < height.input && x < width.input).then(|| {
            let index = (self.image * height.input + y) * width.input + x;
            &self.job.input[index * channels..][..channels]
        })
    }

    /// How many of the tile's rows and columns are in the output.
    #[inline(always)]
    pub(super) fn size(&self, side: usize) -> [usize; 2] {
        let [_, height, width] = self.job.window.axes;
        [side.min(height.output - self.corner[0]), side.min(width.output - self.corner[1])]
    }

    /// The output, seen from the tile's first pixel.
    #[inline(always)]
    pub(super) fn sink(&self) -> Sink {
        let ([_, height, width], [top, left]) = (self.job.window.axes, self.corner);
        self.job.sink.at((self.image * height.output + top) * width.output + left, 0)
    }

    /// Transforms the patch of input under the tile, and gives the sum of its squares.
    #[inline(always)]
    pub(super) unsafe fn gather<S: Registers>(
        &self,
        simd: S,
        side: usize,
        target: *mut f32,
        plane: usize,
    ) -> f32 {
        // SAFETY: `side` is 2 or 4, so the points written are those that `target` has room for.
        unsafe {
            if side == 2 {
                self.gather_sized::<S, 2>(simd, target, plane)
            } else {
                self.gather_sized::<S, 4>(simd, target, plane)
            }
        }
    }

    /// Transforms the tile's products into its pixels.
    #[inline(always)]
    pub(super) unsafe fn scatter<S: Registers>(
        &self,
        simd: S,
        side: usize,
        source: *const f32,
        plane: usize,
    ) {
        // SAFETY: `side` is 2 or 4, so the points read are those that `source` holds.
        unsafe {
            if side == 2 {
                self.scatter_sized::<S, 2>(simd, source, plane)
            } else {
                self.scatter_sized::<S, 4>(simd, source, plane)
            }
        }
    }

    #[inline(always)]
    unsafe fn gather_sized<S: Registers, const SIDE: usize>(
        &self,
        simd: S,
        target: *mut f32,
        plane: usize,
    ) -> f32 {
        let channels = self.job.filter.inputs;
        let mut pixels = [[ptr::null::<f32>(); PATCH]; PATCH];
        for (row, pixels) in pixels[..SIDE + 2].iter_mut().enumerate() {
            for (column, pixel) in pixels[..SIDE + 2].iter_mut().enumerate() {
                *pixel = self.pixel(row, column).map_or(ptr::null(), <[f32]>::as_ptr);
            }
        }
        let zeros = [simd.splat(0.0); PATCH];
        let (mut lines, least) = ([zeros; PATCH], simd.splat(LEAST_ENERGY));
        let mut energy = least;
        for channel in vectors::<S>(channels) {
            for (line, pixels) in lines[..SIDE + 2].iter_mut().zip(&pixels) {
                let (mut values, mut squares) = (zeros, least);
                for (value, pixel) in values[..SIDE + 2].iter_mut().zip(pixels) {
                    if !pixel.is_null() {
                        // SAFETY: the pixel is in the input, and has at least a vector of channels.
                        *value = unsafe { simd.load(pixel.add(channel)) };
                        squares = simd.mul_add(*value, *value, squares);
                    }
                }
                energy += squares;
                *line = to_points::<S, SIDE>(simd, values);
            }
            for x in 0..SIDE + 2 {
                let points = to_points::<S, SIDE>(simd, across(&lines, x));
                for (y, &point) in points[..SIDE + 2].iter().enumerate() {
                    // SAFETY: `target` has a plane for each point, and the vector ends within the
                    // channels.
                    unsafe {
                        simd.store_up_to(
                            target.add((y * (SIDE + 2) + x) * plane + channel),
                            S::LANES,
                            point,
                        )
                    };
                }
            }
        }
        simd.total(energy)
    }

    #[inline(always)]
    unsafe fn scatter_sized<S: Registers, const SIDE: usize>(
        &self,
        simd: S,
        source: *const f32,
        plane: usize,
    ) {
        let (width, channels) = (self.job.window.axes[2], self.job.filter.outputs);
        let ([rows, columns], sink) = (self.size(SIDE), self.sink());
        let mut lines = [[simd.splat(0.0); 4]; PATCH];
        // SAFETY: `source` has a plane for each point, and each vector ends within the channels.
        // Only pixels that exist are stored, and they are this tile's.
        unsafe {
            for channel in vectors::<S>(channels) {
                for (x, line) in lines[..SIDE + 2].iter_mut().enumerate() {
                    let mut points = [simd.splat(0.0); PATCH];
                    for (y, point) in points[..SIDE + 2].iter_mut().enumerate() {
                        *point = simd.load(source.add((y * (SIDE + 2) + x) * plane + channel));
                    }
                    *line = from_points::<S, SIDE>(simd, points);
                }
                let bias = sink.bias(simd, channel, S::LANES);
                for y in 0..rows {
                    let sums = from_points::<S, SIDE>(simd, across(&lines, y));
                    for (x, &sum) in sums[..SIDE].iter().enumerate() {
                        if x < columns {
                            let corner = [y * width.output + x, channel];
                            sink.put(simd, corner, [1, S::LANES], [[sum + bias]]);
                        }
                    }
                }
            }
            for y in 0..rows {
                sink.at(y * width.output, 0).finish(self.job.cpu, columns, channels);
            }
        }
    }
}
