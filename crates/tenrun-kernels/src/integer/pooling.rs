//! Maximum and average pooling of bytes.
//!
//! Vectors run along the channels, 64 at a time. A maximum is taken of the bytes themselves, since
//! levels are in the same order as their real numbers. An average is an exact sum, rounded once.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::encoding::Encoding;
use super::lanes::{BLOCK_BYTES, Integers, Rounding, Sums, quarters};
use crate::pooling::Pixel;
use crate::simd::{array_of, dispatch, inlined, unrolled};
use crate::wide::Wide;
use crate::{Cpu, Pooling, Window};

/// Pools each of the `channels` of `input` by itself. A maximum keeps the input's encoding, and an
/// average takes the output's. Sums wrap past 8 million taps.
///
/// # Panics
/// If a slice does not fit the window.
pub fn pool(
    cpu: &Cpu,
    pooling: Pooling,
    window: &Window,
    channels: usize,
    (input, from): (&[u8], Encoding),
    (output, to): (&mut [u8], Encoding),
) {
    window.assert_fits(input, channels, output, channels);
    let (rounding, factor) = (Rounding::new(to), from.scale / to.scale);
    let cost = channels.saturating_mul(window.taps().min(window.input_pixels()).div_ceil(4));
    cpu.for_each_chunk(output, channels, cost, |first, pixels| {
        let mut pixel = Pixel::before(first, window, input, channels);
        dispatch!(cpu, simd => for output in pixels.chunks_exact_mut(channels) {
            pixel.advance();
            let Some(divisor) = pixel.divisor(pooling) else {
                keep_greatest(simd, &pixel, from.flip(), output);
                continue;
            };
            for (channel, output) in (0..).step_by(BLOCK_BYTES).zip(output.chunks_mut(BLOCK_BYTES)) {
                let sums = sums(simd, &pixel, channel, from);
                let means = array_of(inlined!(|at: usize| sums[at].to_float::<Wide<_>>() / divisor * factor));
                simd.write_block(output, simd.round_to_bytes(means, rounding));
            }
        });
    });
}

#[inline(always)]
fn keep_greatest<S: Integers>(simd: S, pixel: &Pixel<'_, u8>, flip: u8, output: &mut [u8]) {
    for (channel, output) in (0..).step_by(BLOCK_BYTES).zip(output.chunks_mut(BLOCK_BYTES)) {
        let mut most = u8x64::splat(simd, 0);
        let include = inlined!(|bytes: &[u8]| most = most.max(simd.read_block(bytes) ^ flip));
        pixel.for_each_tap(channel, include);
        simd.write_block(output, most ^ flip);
    }
}

/// The sums of 64 channels, less the zero point.
#[inline(always)]
fn sums<S: Integers>(
    simd: S,
    pixel: &Pixel<'_, u8>,
    channel: usize,
    from: Encoding,
) -> [Sums<S>; 4] {
    let (mut sums, mut count) = ([Sums::splat(simd, 0); 4], 0i32);
    pixel.for_each_tap(
        channel,
        inlined!(|bytes: &[u8]| {
            let levels = quarters(simd.read_block(bytes) ^ from.flip());
            unrolled::<4>(inlined!(|at: usize| sums[at] += simd.widen_to_sums(levels[at])));
            count = count.wrapping_add(1);
        }),
    );
    array_of(inlined!(|at: usize| sums[at] - count.wrapping_mul(from.zero().into())))
}
