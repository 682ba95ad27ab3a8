//! Maximum and average pooling of bytes.
//!
//! Vectors run along the channels. A maximum is taken of the bytes themselves, 64 at a time, since
//! levels are in the same order as their real numbers. An average is an exact sum, rounded once.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::encoding::Encoding;
use super::lanes::{BLOCK_BYTES, Integers, Rounding, Sums, quarters};
use crate::pooling::Pixel;
use crate::simd::{dispatch, inlined};
use crate::wide::{WIDE, Wide};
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
            for (channel, output) in (0..).step_by(WIDE).zip(output.chunks_mut(WIDE)) {
                let mean = sum(simd, &pixel, channel, from) / divisor;
                simd.write_bytes(output, quarters(simd.round_to_bytes([mean * factor; 4], rounding))[0]);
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

#[inline(always)]
fn sum<S: Integers>(simd: S, pixel: &Pixel<'_, u8>, channel: usize, from: Encoding) -> Wide<S> {
    let (mut sums, zero) = (Sums::splat(simd, 0), i32::from(from.zero()));
    let include = inlined!(|bytes: &[u8]| sums += simd.read_levels(bytes, from) - zero);
    pixel.for_each_tap(channel, include);
    sums.to_float()
}
