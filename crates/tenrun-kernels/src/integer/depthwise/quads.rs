//! The depthwise kernel for 3×3 weights that fit an `i8`, on CPUs with VNNI.
//!
//! The three bytes of a column of the window are interleaved into a quad for each channel, so one
//! instruction multiplies and adds a whole column. Each column is read once, and added to the
//! sums of all the windows that hold it. Those stay in registers, and so do the weights.

use std::hint::select_unpredictable;
use std::{array, slice};

use fearless_simd::i16x32;
use fearless_simd::prelude::*;

use super::piece::Piece;
use super::weights::QUAD_TAPS;
use crate::integer::lanes::{BLOCK_BYTES, Integers, Sums};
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
    let add = inlined!(|mut sums: [Sums<S>; PANELS], levels: [i16x32<S>; PANELS], tap: usize| {
        for panel in 0..PANELS {
            sums[panel] = simd.add_quads(sums[panel], levels[panel], weights[panel][tap]);
        }
        sums
    });
    for y in piece.lines.clone() {
        // A line of padding is one pixel that repeats.
        let lines: [_; 3] =
            array::from_fn(inlined!(|tap| match piece.line(height.position(y, tap)) {
                line if line.len == 0 => (padding.as_ptr(), 0),
                line => (line.bytes.as_ptr(), piece.stride),
            }));
        // A branch here would have the compiler shuffle all the registers for each pixel.
        let column = inlined!(|x: usize| {
            let read = inlined!(|(start, step): (*const u8, usize)| {
                let inside = start.wrapping_add(x.wrapping_mul(step));
                let pixel = select_unpredictable(x < width.input, inside, padding.as_ptr());
                // SAFETY: each pixel of a line has the piece's channels, and so has the padding.
                simd.read_block(unsafe { slice::from_raw_parts(pixel, count) })
            });
            simd.stack::<PANELS>([read(lines[0]), read(lines[1]), read(lines[2])], flip)
        });
        let (pixels, mut x) = (piece.first_pixel(y).., width.position(0, 0));
        let mut next = inlined!(|| {
            x = x.wrapping_add(1);
            column(x.wrapping_sub(1))
        });
        // The sums of the windows that have had one column, and two.
        let mut begun = add(starts, next(), 0);
        if width.stride == 1 {
            let middle = next();
            let mut advanced = add(begun, middle, 1);
            begun = add(starts, middle, 0);
            for pixel in pixels.take(width.output) {
                let levels = next();
                // SAFETY: the pixel is in a line of the piece, which is this thread's.
                unsafe { output.put(pixel, 1, [add(advanced, levels, 2)]) };
                (advanced, begun) = (add(begun, levels, 1), add(starts, levels, 0));
            }
        } else {
            for pixel in pixels.take(width.output) {
                let (advanced, right) = (add(begun, next(), 1), next());
                // SAFETY: the pixel is in a line of the piece, which is this thread's.
                unsafe { output.put(pixel, 1, [add(advanced, right, 2)]) };
                begun = add(starts, right, 0);
            }
        }
    }
}
