//! The depthwise kernel for any window.
//!
//! A first pass widens a band of the input, padding included, into scratch. Each block there holds a
//! pixel's sixteen channels, interleaved with those of the pixel under the next tap along the line.
//! The second pass then needs one load and one multiply-add for every two taps, and no test for the
//! edges.

use fearless_simd::i16x32;
use fearless_simd::prelude::*;

use super::piece::{PIXELS, Piece};
use super::weights::Block;
use crate::integer::lanes::{BLOCK_BYTES, Integers};
use crate::simd::inlined;
use crate::walk::volume;
use crate::{Window, WindowAxis};

/// The layout of a widened band, in blocks.
#[derive(Clone, Copy)]
pub(super) struct WidenedBand {
    /// The input pixels from one block of a line to the next.
    spacing: usize,
    line_len: usize,
    lines: usize,
}

impl WidenedBand {
    pub(super) fn new(window: &Window, output_lines: usize) -> Self {
        let [_, height, width] = window.axes;
        let spacing = if width.stride.is_multiple_of(2) { 2 } else { 1 };
        let (output, kernel) =
            (width.output.next_multiple_of(PIXELS), 2 * width.kernel.div_ceil(2) - 1);
        let line_len = WindowAxis { output, kernel, ..width }.reach().div_ceil(spacing);
        Self { spacing, line_len, lines: WindowAxis { output: output_lines, ..height }.reach() }
    }

    pub(super) fn bytes(self) -> usize {
        volume(&[self.lines, self.line_len, BLOCK_BYTES])
    }

    #[inline(always)]
    pub(super) fn widen<S: Integers>(self, simd: S, piece: &Piece<'_>, blocks: &mut [Block]) {
        let [_, height, width] = piece.window.axes;
        for (index, blocks) in
            blocks[..self.lines * self.line_len].chunks_mut(self.line_len).enumerate()
        {
            let line = piece.line(height.position(piece.lines.start, 0).wrapping_add(index));
            let mut x = width.position(0, 0);
            for block in blocks {
                let read = inlined!(|x| simd.spread(line.read(simd, x), piece.encoding.flip()));
                *block =
                    simd.pair(read(x), read(x.wrapping_add(width.dilation))).to_bytes().to_array();
                x = x.wrapping_add(self.spacing);
            }
        }
    }

    /// # Safety
    /// The piece must be this thread's.
    #[inline(always)]
    pub(super) unsafe fn convolve<S: Integers>(self, simd: S, piece: &Piece<'_>, blocks: &[Block]) {
        let ([_, height, width], start) = (piece.window.axes, piece.start(simd, 0));
        let (pairs, blocks) = (width.kernel.div_ceil(2), &blocks[..self.lines * self.line_len]);
        let (pixel_step, pair_step) =
            (width.stride / self.spacing, width.dilation.wrapping_mul(2 / self.spacing));
        let output = piece.output(simd);
        for (line, y) in piece.lines.clone().enumerate() {
            for x in (0..width.output).step_by(PIXELS) {
                let mut sums = [[start]; PIXELS];
                for (row, weights) in
                    piece.panel(0)[1..].chunks(pairs).take(height.kernel).enumerate()
                {
                    let mut at = (line * height.stride + row * height.dilation) * self.line_len
                        + x * pixel_step;
                    for weights in weights {
                        let weights = i16x32::from_bytes((*weights).simd_into(simd));
                        for (pixel, [sums]) in sums.iter_mut().enumerate() {
                            // SAFETY: `new` made each line long enough for whole groups of `PIXELS`.
                            let levels = unsafe { blocks.get_unchecked(at + pixel * pixel_step) };
                            *sums += i16x32::from_bytes((*levels).simd_into(simd))
                                .pairwise_dot_product(weights);
                        }
                        at = at.wrapping_add(pair_step);
                    }
                }
                // SAFETY: these pixels are in a line of the piece, which is this thread's.
                unsafe { output.put(piece.first_pixel(y) + x, width.output - x, sums) };
            }
        }
    }
}
