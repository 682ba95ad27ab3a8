//! Depthwise convolution, in which each output channel reads one input channel.
//!
//! The weights are packed as `[tap, channel]`, and vectors run along the channels. There is only one
//! multiply-add for each weight and input, so loads set the pace. For the common widths of 3, 5 and 7
//! taps, a line of weights stays in registers while eight neighbouring outputs are summed, and each
//! input that is loaded serves all of those that it reaches. With a dilation, the neighbours are
//! that far apart, since those are the outputs that share inputs.

use std::ops::Range;
use std::ptr::null;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Filter, Job};
use crate::epilogue::Sink;
use crate::registers::{Registers, dispatch_widest};
use crate::simd::{inlined, unrolled};
use crate::window::LinesUnder;
use crate::{Cpu, Window, WindowAxis, strided_copy};

/// Neighbouring outputs that are summed together: enough to hide the latency of a multiply-add.
const PIXELS: usize = 8;
/// The most input lines under them.
const MAX_LINES: usize = 9;
/// Vectors of channels that are summed together when pixels are taken singly.
const VECTORS: usize = 4;

/// Puts the channels of each tap side by side.
pub(super) fn pack(filter: &Filter, weights: &[f32], packed: &mut [f32]) {
    assert_eq!(filter.inputs, 1);
    for (tap, packed) in packed.chunks_exact_mut(filter.output_channels()).enumerate() {
        packed
            .iter_mut()
            .zip(weights[tap..].iter().step_by(filter.taps()))
            .for_each(|(to, from)| *to = *from);
    }
}

/// With several outputs in a group, room for each input repeated that many times.
pub(super) fn scratch_len(filter: &Filter, window: &Window) -> usize {
    let repeated = if filter.outputs == 1 { 0 } else { window.input_pixels() };
    repeated.saturating_mul(filter.output_channels())
}

pub(super) fn run(job: &Job<'_>, packed: &[f32], scratch: &mut [f32]) {
    let Job { cpu, filter, window, sink, .. } = *job;
    assert_eq!(filter.inputs, 1);
    let repeats = filter.outputs;
    if repeats > 1 {
        let (from, to) = (cast_slice(job.input), cast_slice_mut(scratch));
        let (size, shape) = (size_of::<f32>(), [job.input.len(), repeats]);
        strided_copy(cpu, size, &shape, from, 0, &[1, 0], to, 0, &[repeats, 1]);
    }
    let input = if repeats == 1 { job.input } else { scratch };
    let (width, channels) = (window.axes[2].output, filter.output_channels());
    let source = Source { window, input, channels, weights: packed, tap_step: channels };
    // Long lines are cut up, as a signal has only one.
    let piece = width.min(32 * PIXELS);
    let pieces = width.div_ceil(piece);
    let cost = (piece * channels).saturating_mul(filter.taps().div_ceil(4));
    cpu.for_each_range(window.output_pixels() / width * pieces, cost, &|range| {
        for (line, start) in range.map(|at| (at / pieces, at % pieces * piece)) {
            let places = start..width.min(start + piece);
            // SAFETY: the slices fit the window, and each piece is computed once.
            unsafe { source.compute(cpu, line, places, sink.at(line * width, 0)) };
        }
    });
}

/// An input and the weights for its channels.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub window: &'a Window,
    /// Whole lines. If they are fewer than the window's, they are a ring: the first follows the last.
    pub input: &'a [f32],
    pub channels: usize,
    pub weights: &'a [f32],
    /// The distance between the weights of two taps.
    pub tap_step: usize,
}

impl Source<'_> {
    /// Computes some places of an output line, into a sink that is seen from the line's start.
    ///
    /// # Safety
    /// The weights must have all channels for each tap, and the places belong to this thread.
    pub(super) unsafe fn compute(&self, cpu: &Cpu, line: usize, places: Range<usize>, sink: Sink) {
        let (width, Range { start, end }) = (self.window.axes[2], places);
        let under = self.window.lines_under(self.window.locate_line(line));
        let vectors = cpu.fitting(self.channels);
        let fits = self.channels >= vectors.isa().lanes() && under.count() <= MAX_LINES;
        let regular = fits && width.output > width.dilation;
        let line = OutputLine { source: *self, width, under, sink };
        // SAFETY: the weights have all channels, and the places are this thread's. `regular`
        // ensures a whole vector of channels and few enough lines, which `neighbours` needs.
        unsafe {
            dispatch_widest!(vectors, simd => match (width.kernel, width.stride) {
                (3, 1) if regular => line.neighbours::<_, 3, 1, 10>(simd, start, end),
                (3, 2) if regular => line.neighbours::<_, 3, 2, 17>(simd, start, end),
                (5, 1) if regular => line.neighbours::<_, 5, 1, 12>(simd, start, end),
                (5, 2) if regular => line.neighbours::<_, 5, 2, 19>(simd, start, end),
                (7, 1) if regular => line.neighbours::<_, 7, 1, 14>(simd, start, end),
                _ => for place in start..end {
                    line.pixel(simd, place);
                },
            });
            sink.at(start, 0).finish(cpu, end - start, self.channels);
        }
    }

    /// Where a line's first pixel is, and the weights of its first tap.
    #[inline(always)]
    fn line(&self, pixel: usize, tap: usize) -> [*const f32; 2] {
        let (start, len) = (pixel * self.channels, self.input.len());
        let start = if start < len { start } else { start % len.max(1) };
        [self.input[start..].as_ptr(), self.weights[tap * self.tap_step..].as_ptr()]
    }
}

/// A line of the output. Its unsafe methods need weights for all channels of each tap, and the
/// places that they are given must be this thread's.
struct OutputLine<'a> {
    source: Source<'a>,
    width: WindowAxis,
    under: LinesUnder,
    sink: Sink,
}

impl OutputLine<'_> {
    /// `COLUMNS` is how many inputs of a line lie under `PIXELS` outputs.
    #[inline(never)]
    unsafe fn neighbours<
        S: Registers,
        const KERNEL: usize,
        const STRIDE: usize,
        const COLUMNS: usize,
    >(
        &self,
        simd: S,
        start: usize,
        end: usize,
    ) {
        const { assert!(COLUMNS == (PIXELS - 1) * STRIDE + KERNEL) };
        simd.compile(
            #[inline(always)]
            move || {
                let Self { source, width, .. } = *self;
                let mut lines = [[null(); 2]; MAX_LINES];
                let mut unset = lines.iter_mut();
                self.under.for_each(inlined!(|pixel: usize, tap: usize| {
                    if let Some(line) = unset.next() {
                        *line = source.line(pixel, tap);
                    }
                }));
                let lines = &lines[..self.under.count()];
                let gap = width.dilation;
                let whole_below = width.input.saturating_sub((COLUMNS - 1).saturating_mul(gap));
                for mut place in start..end.min(start + gap) {
                    while place < end {
                        let is_whole = width.position(place, 0) < whole_below
                            && place + (PIXELS - 1) * gap < end;
                        // SAFETY: the columns named are inside the input, and `count` outputs exist.
                        unsafe {
                            if is_whole {
                                self.tile::<S, KERNEL, STRIDE, COLUMNS>(
                                    simd, lines, place, PIXELS, !0,
                                );
                            } else {
                                let count =
                                    (0..PIXELS).take_while(|next| place + next * gap < end).count();
                                let span =
                                    WindowAxis { kernel: (count - 1) * STRIDE + KERNEL, ..width };
                                let Range { start: first, end: last } = span.taps(place);
                                let inside = (1 << last) - (1 << first);
                                self.tile::<S, KERNEL, STRIDE, COLUMNS>(
                                    simd, lines, place, count, inside,
                                );
                            }
                        }
                        place += PIXELS * gap;
                    }
                }
            },
        );
    }

    /// All channels of `count` outputs. `inside` has a bit for each column that is not padding.
    #[inline(always)]
    unsafe fn tile<S: Registers, const KERNEL: usize, const STRIDE: usize, const COLUMNS: usize>(
        &self,
        simd: S,
        lines: &[[*const f32; 2]],
        place: usize,
        count: usize,
        inside: u32,
    ) {
        let Source { channels, tap_step, .. } = self.source;
        let first = self.width.position(place, 0).wrapping_mul(channels);
        let (step, sink) =
            (self.width.dilation * channels, self.sink.at(place, 0).every(self.width.dilation));
        for vector in 0..channels.div_ceil(S::LANES) {
            // The last vector overlaps the one before, which leaves no remainder.
            let channel = (vector * S::LANES).min(channels - S::LANES);
            // SAFETY: each pixel and tap has all the channels.
            unsafe {
                let mut sums = [[self.sink.bias(simd, channel, S::LANES)]; PIXELS];
                for [line, weights] in lines {
                    let mut taps = [simd.splat(0.0); KERNEL];
                    for (tap, factors) in taps.iter_mut().enumerate() {
                        *factors = simd.load(weights.add(tap * tap_step + channel));
                    }
                    let pixels = line.wrapping_add(first).wrapping_add(channel);
                    unrolled::<COLUMNS>(inlined!(|column: usize| if inside & 1 << column != 0 {
                        let values = simd.in_order(simd.load(pixels.wrapping_add(column * step)));
                        for (output, [sum]) in sums.iter_mut().enumerate() {
                            if let Some(&factors) = taps.get(column.wrapping_sub(output * STRIDE)) {
                                *sum = simd.mul_add(values, factors, *sum);
                            }
                        }
                    }));
                }
                sink.put(simd, [0, channel], [count, S::LANES], sums);
            }
        }
    }

    /// One output pixel of any window.
    #[inline(always)]
    unsafe fn pixel<S: Registers>(&self, simd: S, place: usize) {
        let (mut channel, channels) = (0, self.source.channels);
        // SAFETY: each call is given no more channels than remain.
        unsafe {
            while channel + VECTORS * S::LANES <= channels {
                self.vectors::<S, VECTORS>(simd, place, channel, S::LANES);
                channel += VECTORS * S::LANES;
            }
            while channel < channels {
                self.vectors::<S, 1>(simd, place, channel, channels - channel);
                channel += S::LANES;
            }
        }
    }

    /// `COUNT` vectors of up to `lanes` channels each.
    #[inline(always)]
    unsafe fn vectors<S: Registers, const COUNT: usize>(
        &self,
        simd: S,
        place: usize,
        channel: usize,
        lanes: usize,
    ) {
        let (taps, Source { channels, tap_step, .. }) = (self.width.taps(place), self.source);
        let mut sums = [simd.splat(0.0); COUNT];
        // SAFETY: only taps on the input are visited.
        unsafe {
            for (vector, sum) in sums.iter_mut().enumerate() {
                *sum = self.sink.bias(simd, channel + vector * S::LANES, lanes);
            }
            self.under.for_each(inlined!(|pixel: usize, first_tap: usize| {
                let [line, weights] = self.source.line(pixel, first_tap);
                for tap in taps.clone() {
                    let values = line.add(self.width.position(place, tap) * channels + channel);
                    let weights = weights.add(tap * tap_step + channel);
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        let weights = simd.load_up_to(weights.add(vector * S::LANES), lanes);
                        let values = simd.load_up_to(values.add(vector * S::LANES), lanes);
                        *sum = simd.mul_add(values, weights, *sum);
                    }
                }
            }));
            self.sink.put(simd, [place, channel], [1, channels - channel], [sums]);
        }
    }
}
