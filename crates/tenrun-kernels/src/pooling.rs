//! Maximum and average pooling of channels-last inputs.
//!
//! Vectors run along the channels. Padding is never made: each output pixel visits only the taps that
//! fall on the input.

use std::ops::Range;

use crate::simd::{Lanes, dispatch, inlined};
use crate::wide::{WIDE, WideLanes};
use crate::window::LinesUnder;
use crate::{Cpu, Window};

/// What is taken of the inputs under a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// The largest: NaN if any is, and -∞ if there are none.
    Max,
    /// The mean: NaN if there are none.
    Average,
    /// The mean, with padding counted as zeros. Taps past `padding_after` are not counted.
    PaddedAverage {
        /// The padding after the depth, height and width.
        padding_after: [usize; 3],
    },
}

/// Pools each of the `channels` of `input` by itself.
///
/// # Panics
/// If a slice does not fit the window.
pub fn pool(
    cpu: &Cpu,
    pooling: Pooling,
    window: &Window,
    channels: usize,
    input: &[f32],
    output: &mut [f32],
) {
    window.assert_fits(input, channels, output, channels);
    let cost = channels.saturating_mul(window.taps().min(window.input_pixels()).div_ceil(2));
    cpu.for_each_chunk(output, channels, cost, |first, pixels| {
        let mut pixel = Pixel::before(first, window, input, channels);
        dispatch!(cpu, simd => for output in pixels.chunks_exact_mut(channels) {
            pixel.advance();
            match pixel.divisor(pooling) {
                None => pixel.pool::<_, true>(simd, 1.0, output),
                Some(divisor) => pixel.pool::<_, false>(simd, divisor, output),
            }
        });
    });
}

/// The inputs under one place of a window that fits `input`.
pub(crate) struct Pixel<'a, T> {
    window: &'a Window,
    input: &'a [T],
    channels: usize,
    next: usize,
    line: [usize; 3],
    under: LinesUnder,
    place: usize,
    taps: Range<usize>,
}

impl<'a, T> Pixel<'a, T> {
    /// What [`Pixel::advance`] moves to output pixel `next`.
    pub(crate) fn before(next: usize, window: &'a Window, input: &'a [T], channels: usize) -> Self {
        let place = window.axes[2].output - 1;
        Self {
            window,
            input,
            channels,
            next,
            line: [0; 3],
            under: LinesUnder::default(),
            place,
            taps: 0..0,
        }
    }

    #[inline(always)]
    pub(crate) fn advance(&mut self) {
        let width = &self.window.axes[2];
        self.place += 1;
        if self.place == width.output {
            self.line = self.window.locate_line(self.next / width.output);
            (self.under, self.place) =
                (self.window.lines_under(self.line), self.next % width.output);
        }
        (self.taps, self.next) = (width.taps(self.place), self.next + 1);
    }

    /// Calls `visit` with the input from `channel` of each tap on.
    #[inline(always)]
    pub(crate) fn for_each_tap(&self, channel: usize, mut visit: impl FnMut(&[T])) {
        let Self { input, channels, place, .. } = *self;
        let width = self.window.axes[2];
        self.under.for_each(inlined!(|first_pixel: usize, _| {
            for tap in self.taps.clone() {
                visit(&input[(first_pixel + width.position(place, tap)) * channels + channel..]);
            }
        }));
    }

    #[inline(always)]
    pub(crate) fn divisor(&self, pooling: Pooling) -> Option<f32> {
        let [_, z, y] = self.line;
        match pooling {
            Pooling::Max => None,
            Pooling::Average => Some((self.under.count() * self.taps.len()) as f32),
            Pooling::PaddedAverage { padding_after } => {
                let axes = self.window.axes.iter().zip([z, y, self.place]).zip(padding_after);
                let counts = axes.map(|((axis, place), after)| {
                    let end = axis.padding.saturating_add(axis.input).saturating_add(after);
                    axis.taps_on(place, 0..end).len() as f32
                });
                Some(counts.product())
            }
        }
    }
}

impl Pixel<'_, f32> {
    #[inline(always)]
    fn pool<S: Lanes, const MAX: bool>(&self, simd: S, divisor: f32, output: &mut [f32]) {
        let mut channel = 0;
        while channel < self.channels {
            let rest = &mut output[channel..];
            // Enough registers are filled together to hide the latency of a step.
            channel += match rest.len() / WIDE {
                4.. if S::LANES == WIDE => self.vectors::<S, MAX, 4>(simd, divisor, channel, rest),
                2.. => self.vectors::<S, MAX, 2>(simd, divisor, channel, rest),
                _ => self.vectors::<S, MAX, 1>(simd, divisor, channel, rest),
            };
        }
    }

    /// Fills the start of `output`, and gives the channels that so many vectors hold.
    #[inline(always)]
    fn vectors<S: Lanes, const MAX: bool, const COUNT: usize>(
        &self,
        simd: S,
        divisor: f32,
        channel: usize,
        output: &mut [f32],
    ) -> usize {
        let mut totals = [simd.wide(if MAX { f32::NEG_INFINITY } else { 0.0 }); COUNT];
        let count = if COUNT == 1 { output.len() } else { WIDE };
        self.for_each_tap(
            channel,
            inlined!(|values: &[f32]| {
                for (vector, total) in totals.iter_mut().enumerate() {
                    // SAFETY: the tap is on the input, and the output has no more channels.
                    let value =
                        unsafe { simd.load_wide(values.as_ptr().add(vector * WIDE), count) };
                    *total = if MAX { simd.maximum(*total, value) } else { *total + value };
                }
            }),
        );
        for (vector, total) in totals.into_iter().enumerate() {
            simd.write(&mut output[vector * WIDE..], if MAX { total } else { total / divisor });
        }
        COUNT * WIDE
    }
}
