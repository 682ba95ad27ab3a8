//! The depthwise kernel for 3×3 taps.
//!
//! The window slides along a line with its three columns in registers, already widened and
//! interleaved, so each new pixel loads only one new column, or two with a stride of 2. The nine taps
//! then take five multiply-adds of pairs.

use std::hint::black_box;

use fearless_simd::prelude::*;
use fearless_simd::{i16x32, u8x16};

use super::piece::{InputLine, PIXELS, Piece};
use super::weights::{QUAD_TAPS, SLIDING_TAPS, THREE_BY_THREE};
use crate::Window;
use crate::integer::lanes::{Integers, Sums};
use crate::simd::{inlined, unrolled};

pub(super) fn suits(window: &Window) -> bool {
    let [depth, height, width] = &window.axes;
    (depth.kernel, height.kernel, width.kernel) == THREE_BY_THREE.into()
        && width.stride <= 2
        && width.dilation == 1
}

/// # Safety
/// The piece must be this thread's.
#[inline(always)]
pub(super) unsafe fn convolve<S: Integers>(simd: S, piece: &Piece<'_>) {
    let (flip, start) = (piece.encoding.flip(), piece.start(simd, 0));
    let blocks = &piece.panel(0)[piece.panel_len - QUAD_TAPS.len() - SLIDING_TAPS.len()..];
    let blocks: &[_; SLIDING_TAPS.len()] = blocks.first_chunk().expect("packed for these taps");
    let prepare = inlined!(|[top, middle, bottom]: [u8x16<S>; 3]| {
        (simd.pair(simd.spread(top, flip), simd.spread(middle, flip)), simd.spread(bottom, flip))
    });
    let sum = inlined!(|[left, middle, right]: [(i16x32<S>, S::Spread); 3]| {
        // Weights that were kept from pixel to pixel would crowd the window out of the registers.
        let (blocks, mut sums) = (black_box(blocks), start);
        let mut add = inlined!(|levels: i16x32<S>, block: usize| {
            let weights = i16x32::from_bytes(blocks[block].simd_into(simd));
            sums = simd.pin(sums + levels.pairwise_dot_product(weights));
        });
        add(left.0, 0);
        add(simd.pair(left.1, middle.1), 3);
        add(middle.0, 1);
        add(right.0, 2);
        add(simd.pair(middle.1, right.1), 4);
        sums
    });
    // SAFETY: the piece is this thread's, and `suits` allows no other stride.
    unsafe {
        match piece.window.axes[2].stride {
            1 => slide::<S, _, 1>(simd, piece, prepare, sum),
            _ => slide::<S, _, 2>(simd, piece, prepare, sum),
        }
    }
}

/// The lines of the input under one line of the output.
struct ThreeLines<'a> {
    lines: [InputLine<'a>; 3],
    /// Where each starts, and its stride. A line of padding is one pixel that repeats.
    starts: [(*const u8, usize); 3],
    /// The pixels at which all three can be read from there.
    whole: usize,
}

impl<'a> ThreeLines<'a> {
    #[inline(always)]
    fn new(piece: &Piece<'a>, y: usize, padding: &'a [u8; 16]) -> Self {
        let [_, height, width] = &piece.window.axes;
        let line = inlined!(|tap| piece.line(height.position(y, tap)));
        let lines = [line(0), line(1), line(2)];
        let start = inlined!(|tap: usize| match lines[tap].len {
            0 => (padding.as_ptr(), 0),
            _ => (lines[tap].bytes.as_ptr(), piece.stride),
        });
        let are_whole = lines.iter().all(|line| line.whole == line.len);
        Self {
            lines,
            starts: [start(0), start(1), start(2)],
            whole: if are_whole { width.input } else { 0 },
        }
    }

    /// The bytes of a column.
    #[inline(always)]
    fn column<S: Integers>(&self, simd: S, x: usize) -> [u8x16<S>; 3] {
        if x < self.whole {
            // SAFETY: `x` is less than `whole`.
            return unsafe { self.whole_column(x) };
        }
        [self.lines[0].read(simd, x), self.lines[1].read(simd, x), self.lines[2].read(simd, x)]
    }

    /// # Safety
    /// `x` must be less than `whole`.
    #[inline(always)]
    unsafe fn whole_column<S: Integers>(&self, x: usize) -> [u8x16<S>; 3] {
        // SAFETY: each line has a whole vector at each such pixel.
        let read = inlined!(|(start, stride): (*const u8, usize)| unsafe {
            start.add(x * stride).cast::<u8x16<S>>().read_unaligned()
        });
        [read(self.starts[0]), read(self.starts[1]), read(self.starts[2])]
    }
}

/// `prepare` is called once for each column of the input, and `sum` takes three of its results.
#[inline(always)]
unsafe fn slide<S: Integers, Column: Copy, const STRIDE: usize>(
    simd: S,
    piece: &Piece<'_>,
    prepare: impl Fn([u8x16<S>; 3]) -> Column,
    sum: impl Fn([Column; 3]) -> Sums<S>,
) {
    let (width, padding) = (piece.window.axes[2], [piece.encoding.zero_point; 16]);
    let output = piece.output(simd);
    for y in piece.lines.clone() {
        let lines = ThreeLines::new(piece, y, &padding);
        let checked = inlined!(|x: usize| prepare(lines.column(simd, x)));
        let mut window = [checked(width.position(0, 0)); 3];
        window[1] = if STRIDE == 1 { checked(width.position(0, 1)) } else { window[0] };
        for first in (0..width.output).step_by(PIXELS) {
            let x = width.position(first, 3 - STRIDE);
            let mut sums = [[Sums::splat(simd, 0)]; PIXELS];
            macro_rules! advance {
                ($column:expr) => {
                    unrolled::<PIXELS>(inlined!(|pixel: usize| {
                        for next in 0..STRIDE {
                            window[3 - STRIDE + next] =
                                $column(x.wrapping_add(pixel * STRIDE + next));
                        }
                        sums[pixel] = [sum(window)];
                        window = [window[STRIDE], window[2], window[2]];
                    }))
                };
            }
            if x < lines.whole.saturating_sub(PIXELS * STRIDE - 1) {
                // SAFETY: all the columns of these pixels are whole.
                advance!(inlined!(|x| prepare(unsafe { lines.whole_column(x) })));
            } else {
                advance!(checked);
            }
            // SAFETY: these pixels are in a line of the piece, which is this thread's.
            unsafe { output.put(piece.first_pixel(y) + first, width.output - first, sums) };
        }
    }
}
