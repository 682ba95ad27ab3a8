//! Finds the tiles that Winograd's method would get wrong, and computes them directly.
//!
//! Its rounding errors grow with the largest value of the whole patch, and a direct sum's with the
//! largest of one window. The two are alike unless the patch is uneven: far larger than one of its
//! windows. Sizes are compared as sums of squares, here called energies. Those are NaN or infinite
//! for every value that could overflow in a transform.

use super::super::direct;
use super::transform::{LEAST_ENERGY, OutputTile, vectors};
use crate::WindowAxis;
use crate::gemm::{Operands, Product};
use crate::registers::Registers;

/// An even patch has no value over 256 times as large as its weakest window, which leaves errors
/// of at most about one part in 10,000 there.
pub(crate) const MOST_ENERGY_RATIO: f32 = 65_536.0;

impl OutputTile<'_> {
    /// Whether a patch of this `energy` is even.
    #[inline(always)]
    pub(super) fn is_even<S: Registers>(&self, simd: S, side: usize, energy: f32) -> bool {
        // Every window holds one of the patch's middle pixels, and is at least as strong as that.
        let ([_, height, width], [rows, columns]) = (self.job.window.axes, self.size(side));
        let mut is_even = energy.is_finite();
        for row in middles(height, self.corner[0], rows) {
            for column in middles(width, self.corner[1], columns) {
                let own = self.pixel(row, column).map_or(0.0, |it| energy_of(simd, it));
                is_even &= energy <= MOST_ENERGY_RATIO * own;
            }
        }
        is_even
    }

    /// Computes the tile from the direct method's `weights`. `room` must hold a patch.
    ///
    /// # Safety
    /// No other thread may use the tile's pixels of the output.
    #[cold]
    pub(super) unsafe fn convolve_directly(&self, side: usize, weights: &[f32], room: &mut [f32]) {
        let (cpu, filter) = (self.job.cpu, self.job.filter);
        let (channels, line) = (filter.inputs, (side + 2) * filter.inputs);
        let patch = &mut room[..(side + 2) * line];
        for (at, target) in patch.chunks_exact_mut(channels).enumerate() {
            match self.pixel(at / (side + 2), at % (side + 2)) {
                Some(pixel) => target.copy_from_slice(pixel),
                None => target.fill(0.0),
            }
        }
        let [rows, columns] = self.size(side);
        let windows = Product::plain(columns, channels, 3 * channels, filter.outputs);
        let product = Product { runs: &[0, line, 2 * line], ..windows };
        let weights = direct::packing(cpu, filter).weights(weights, 1);
        let (sink, width) = (self.sink(), self.job.window.axes[2].output);
        let row = |row: usize| Operands {
            left: &patch[row * line..],
            weights,
            sink: sink.at(row * width, 0),
        };
        // SAFETY: each window lies in the patch, and each product has its own row of the tile.
        unsafe { product.run(cpu, rows, &row) };
    }
}

/// Two places along one axis of a patch, such that each of the first `windows` windows holds one.
/// Were it only one, an outlier there would be compared with nothing but itself.
#[inline(always)]
fn middles(axis: WindowAxis, corner: usize, windows: usize) -> [usize; 2] {
    let last_in_image = (axis.padding + axis.input).saturating_sub(corner + 1);
    // The first three windows share place 2, and the fourth starts at 3. Where the image ends
    // earlier, its last pixel serves, as long as the last window holds that.
    let second = (windows.max(3) - 1).min(last_in_image.max(windows - 1));
    [second.saturating_sub(1), second]
}

#[inline(always)]
fn energy_of<S: Registers>(simd: S, values: &[f32]) -> f32 {
    let mut squares = simd.splat(LEAST_ENERGY);
    for first in vectors::<S>(values.len()) {
        // SAFETY: the slice is a whole vector.
        let vector = unsafe { simd.load(values[first..first + S::LANES].as_ptr()) };
        squares = simd.mul_add(vector, vector, squares);
    }
    simd.total(squares)
}
