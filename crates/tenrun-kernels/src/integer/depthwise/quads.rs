//! The depthwise kernel for 3×3 weights that fit an `i8`, on CPUs with VNNI.
//!
//! The three bytes of a column of the window are interleaved into a quad for each channel, so one
//! instruction multiplies and adds a whole column. As the window slides along a line, two of its
//! three columns stay in registers, and so do the weights.

use std::{array, slice};

use fearless_simd::i16x32;
use fearless_simd::prelude::*;

use super::piece::Piece;
use super::weights::QUAD_TAPS;
use crate::integer::lanes::{BLOCK_BYTES, Integers};
use crate::integer::panel::{MAX_PANELS, TILE_ROWS};
use crate::simd::inlined;
use crate::wide::WIDE;

/// The most channels in a piece.
pub(super) fn channels_at_once<S: Integers>(_: S) -> usize {
    if S::ROOM < MAX_PANELS * TILE_ROWS { WIDE } else { MAX_PANELS * WIDE }
}

/// # Safety
/// The piece must be this thread's.
#[inline(always)]
pub(super) unsafe fn convolve<S: Integers>(simd: S, piece: &Piece<'_>) {
    // SAFETY: the piece is this thread's, and `channels_at_once` gave it this many panels.
    unsafe {
        if const { S::ROOM < MAX_PANELS * TILE_ROWS } {
            return slide::<S, 1>(simd, piece);
        }
        match piece.channels.len().div_ceil(WIDE) {
            1 => slide::<S, 1>(simd, piece),
            2 => slide::<S, 2>(simd, piece),
            3 => slide::<S, 3>(simd, piece),
            _ => slide::<S, MAX_PANELS>(simd, piece),
        }
    }
}

#[inline(always)]
unsafe fn slide<S: Integers, const PANELS: usize>(simd: S, piece: &Piece<'_>) {
    let ([_, height, width], count) = (piece.window.axes, piece.channels.len());
    let (flip, padding) = (piece.encoding.flip(), [piece.encoding.zero_point; BLOCK_BYTES]);
    let output = piece.finish.columns::<S, PANELS>(simd, piece.channels.clone());
    let mut starts = [piece.start(simd, 0); PANELS];
    let mut weights = [[i16x32::splat(simd, 0); QUAD_TAPS.len()]; PANELS];
    for panel in 0..PANELS {
        starts[panel] = piece.start(simd, panel);
        let blocks =
            piece.panel(panel).last_chunk::<{ QUAD_TAPS.len() }>().expect("packed for these taps");
        for (weights, &block) in weights[panel].iter_mut().zip(blocks) {
            *weights = i16x32::from_bytes(block.simd_into(simd));
        }
    }
    let outside = simd.stack::<PANELS>([padding.simd_into(simd); 3], flip);
    for y in piece.lines.clone() {
        // A line of padding is one pixel that repeats.
        let lines: [_; 3] =
            array::from_fn(inlined!(|tap| match piece.line(height.position(y, tap)) {
                line if line.len == 0 => (padding.as_ptr(), 0),
                line => (line.bytes.as_ptr(), piece.stride),
            }));
        let column = inlined!(|x: usize| {
            if x >= width.input {
                return outside;
            }
            // SAFETY: each pixel of a line has the piece's channels.
            let read = inlined!(|(start, step): (*const u8, usize)| unsafe {
                simd.read_block(slice::from_raw_parts(start.add(x * step), count))
            });
            simd.stack([read(lines[0]), read(lines[1]), read(lines[2])], flip)
        });
        let (mut left, mut middle) = (column(width.position(0, 0)), column(width.position(0, 1)));
        let (mut x, first) = (width.position(0, 2), piece.first_pixel(y));
        for pixel in first..first + width.output {
            let (right, mut sums) = (column(x), starts);
            for panel in 0..PANELS {
                for (levels, weights) in [left, middle, right].iter().zip(weights[panel]) {
                    sums[panel] = simd.add_quads(sums[panel], levels[panel], weights);
                }
            }
            // SAFETY: the pixel is in a line of the piece, which is this thread's.
            unsafe { output.put(pixel, 1, [sums]) };
            (left, middle) = if width.stride == 1 {
                (middle, right)
            } else {
                (right, column(x.wrapping_add(1)))
            };
            x = x.wrapping_add(width.stride);
        }
    }
}
