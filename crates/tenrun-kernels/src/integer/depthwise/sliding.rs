//! For three by three taps: the window's columns stay in registers as it slides along a line.

use std::hint::black_box;

use fearless_simd::prelude::*;
use fearless_simd::{i16x32, u8x16};

use super::{Line, PIXELS, Piece, quads};
use crate::Window;
use crate::integer::lanes::{Integers, Sums};
use crate::simd::{inlined, unrolled};

pub(super) const KERNEL: [usize; 3] = [1, 3, 3];
/// The upper two taps of each column, then the bottom row.
pub(super) const TAP_PAIRS: [[Option<usize>; 2]; 5] = [
    [Some(0), Some(3)],
    [Some(1), Some(4)],
    [Some(2), Some(5)],
    [Some(6), Some(7)],
    [None, Some(8)],
];

pub(super) fn suits(window: &Window) -> bool {
    let [depth, height, width] = &window.axes;
    (depth.kernel, height.kernel, width.kernel) == KERNEL.into()
        && width.stride <= 2
        && width.dilation == 1
}

/// # Safety
/// The piece must be this thread's.
#[inline(always)]
pub(super) unsafe fn convolve<S: Integers>(simd: S, piece: &Piece<'_>) {
    let (flip, start) = (piece.encoding.flip(), piece.start(simd, 0));
    let blocks = &piece.panel(0)[piece.panel_len - quads::TAPS.len() - TAP_PAIRS.len()..];
    let blocks: &[_; TAP_PAIRS.len()] = blocks.first_chunk().expect("packed for these taps");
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
    // SAFETY: the same contract.
    unsafe {
        match piece.window.axes[2].stride {
            1 => slide::<S, _, 1>(simd, piece, prepare, sum),
            _ => slide::<S, _, 2>(simd, piece, prepare, sum),
        }
    }
}

/// Three lines of the input.
struct Lines<'a> {
    lines: [Line<'a>; 3],
    /// Where each starts, and its stride. A line of padding is one pixel that repeats.
    starts: [(*const u8, usize); 3],
    /// The pixels at which all three can be read from there.
    whole: usize,
}

impl<'a> Lines<'a> {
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
            // SAFETY: it was just checked.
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
        let lines = Lines::new(piece, y, &padding);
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
            // SAFETY: the same contract.
            unsafe { output.put(piece.first_pixel(y) + first, width.output - first, sums) };
        }
    }
}
