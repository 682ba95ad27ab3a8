//! The second half of a transposed convolution: adding up overlapping windows, often called col2im.
//!
//! A matrix product has already made a window of values from each input pixel. Here each output
//! pixel gathers the values that fall on it, so no two threads write the same pixel. Away from the
//! edges, pixels that lie a stride apart are under the same taps, and share one list of them.

use std::ops::Range;

use smallvec::SmallVec;

use crate::epilogue::Sink;
use crate::registers::{Registers, dispatch_widest};
use crate::simd::{array_of, inlined, unrolled};
use crate::walk::volume;
use crate::{Cpu, Epilogue, Window, WindowAxis};

/// Pixels that are summed together.
const PIXELS: usize = 4;

/// Pairs of a place and a tap, each counted over all axes.
type Overlaps = SmallVec<[(usize, usize); 32]>;

/// Adds each tap of each place of `window` to the pixel of `image` that it falls on.
///
/// `places` is laid out as place, group, tap, channel of the group. `image` is the window's input.
///
/// # Panics
/// If a slice does not fit the window.
pub fn overlap_add(
    cpu: &Cpu,
    window: &Window,
    [groups, channels]: [usize; 2],
    places: &[f32],
    epilogue: &Epilogue<'_>,
    image: &mut [f32],
) {
    let steps = [volume(&[groups, window.taps(), channels]), channels];
    Terms { window, groups, channels, places, steps, weights: None }.add(cpu, epilogue, image);
}

/// [`overlap_add`] where each channel is a group. A tap's value is the place's times a weight, so no
/// product need come first. `weights` has the channels of each tap side by side.
///
/// # Panics
/// If a slice does not fit the window.
pub fn overlap_add_depthwise(
    cpu: &Cpu,
    window: &Window,
    weights: &[f32],
    places: &[f32],
    epilogue: &Epilogue<'_>,
    image: &mut [f32],
) {
    let (channels, weights) = (weights.len() / window.taps(), Some(weights));
    let terms = Terms { window, groups: 1, channels, places, steps: [channels, 0], weights };
    terms.add(cpu, epilogue, image);
}

#[derive(Clone, Copy)]
struct Terms<'a> {
    window: &'a Window,
    groups: usize,
    /// Those of a group.
    channels: usize,
    places: &'a [f32],
    /// The distance in `places` to the next place, and to the next tap.
    steps: [usize; 2],
    weights: Option<&'a [f32]>,
}

impl Terms<'_> {
    fn add(&self, cpu: &Cpu, epilogue: &Epilogue<'_>, image: &mut [f32]) {
        let (window, channels) = (self.window, volume(&[self.groups, self.channels]));
        window.assert_fits(image, channels, self.places, self.steps[0]);
        if image.is_empty() {
            return;
        }
        let (sink, width) = (Sink::new(image, channels, epilogue), window.axes[2].input);
        let terms = volume(&[window.output_pixels(), window.taps()]);
        let cost = volume(&[1 + terms / window.input_pixels(), self.groups, self.channels.max(8)]);
        cpu.for_each_range(window.input_pixels(), cost, &|pixels| {
            for line in pixels.start / width..pixels.end.div_ceil(width) {
                let start = line * width;
                let span = pixels.start.saturating_sub(start)..width.min(pixels.end - start);
                // SAFETY: the slices fit the window, and each pixel is in one range.
                unsafe { self.add_line(cpu, line, span, sink.at(start, 0)) };
            }
        });
    }

    /// # Safety
    /// The slices must fit the window, and that `span` of the line belong to this thread.
    unsafe fn add_line(&self, cpu: &Cpu, line: usize, span: Range<usize>, sink: Sink) {
        let ([depth, height, width], mut overlaps) = (self.window.axes, Overlaps::new());
        let (plane, mut planes, mut lines) =
            (line / height.input, Overlaps::new(), Overlaps::new());
        find_overlaps(&depth, plane % depth.input, &[(plane / depth.input, 0)], &mut planes);
        find_overlaps(&height, line % height.input, &planes, &mut lines);
        for mut x in span.clone().take(width.stride) {
            while x < span.end {
                let alike = find_overlaps(&width, x, &lines, &mut overlaps);
                let count = alike.min((span.end - x).div_ceil(width.stride));
                let sink = sink.at(x, 0).every(width.stride.min(width.input));
                // SAFETY: so many pixels lie in the span, and each has these overlaps a place further.
                unsafe {
                    dispatch_widest!(cpu.fitting(self.channels), simd => match self.weights {
                        Some(_) => self.add_alike::<_, true>(simd, &overlaps, count, sink),
                        None => self.add_alike::<_, false>(simd, &overlaps, count, sink),
                    });
                }
                x = x.saturating_add(count * width.stride);
            }
        }
        // SAFETY: all of the span has been stored.
        unsafe { sink.at(span.start, 0).finish(cpu, span.len(), self.groups * self.channels) };
    }

    /// # Safety
    /// Each overlap's place must be the first of `count`, and the sink have so many rows.
    #[inline(always)]
    unsafe fn add_alike<S: Registers, const WEIGHS: bool>(
        &self,
        simd: S,
        overlaps: &[(usize, usize)],
        count: usize,
        sink: Sink,
    ) {
        let Self { groups, channels, steps: [place_step, tap_step], .. } = *self;
        let (weights, group_step) =
            (self.weights.unwrap_or_default().as_ptr(), place_step / groups);
        for first in (0..count).step_by(PIXELS) {
            // The last pixel stands in for any that are missing.
            let starts: [_; PIXELS] = array_of(|next| (first + next).min(count - 1) * place_step);
            for group in 0..groups {
                let places = self.places.as_ptr().wrapping_add(group * group_step);
                for channel in (0..channels).step_by(S::LANES) {
                    let (column, lanes) = (group * channels + channel, channels - channel);
                    // SAFETY: the places and taps exist, and no access passes the group's channels.
                    unsafe {
                        let mut sums = [[sink.bias(simd, column, lanes)]; PIXELS];
                        for &(place, tap) in overlaps {
                            let values = places.add(place * place_step + tap * tap_step + channel);
                            let factors = match WEIGHS {
                                true => {
                                    simd.load_up_to(weights.add(tap * channels + channel), lanes)
                                }
                                false => simd.splat(1.0),
                            };
                            unrolled::<PIXELS>(inlined!(|next: usize| {
                                let values = simd.load_up_to(values.add(starts[next]), lanes);
                                sums[next][0] = simd.mul_add(values, factors, sums[next][0]);
                            }));
                        }
                        sink.put(simd, [first, column], [count - first, lanes], sums);
                    }
                }
            }
        }
    }
}

/// Finds what falls on `position` of an axis, for each of the `outer` axes' overlaps. Gives how many
/// positions, a stride apart, are under just these taps.
fn find_overlaps(
    axis: &WindowAxis,
    position: usize,
    outer: &[(usize, usize)],
    found: &mut Overlaps,
) -> usize {
    let WindowAxis { output: places, kernel, stride, dilation, .. } = *axis;
    found.clear();
    if places == 0 || outer.is_empty() {
        return usize::MAX;
    }
    let position = position + axis.padding;
    let least = (position + 1).saturating_sub(places.saturating_mul(stride)).div_ceil(dilation);
    let (first, step) = match dilation {
        1 => (least + (position - least) % stride, stride),
        _ => (least, 1),
    };
    let mut alike = usize::MAX;
    for tap in (first..kernel).step_by(step) {
        let distance = position.abs_diff(tap * dilation);
        if !distance.is_multiple_of(stride) {
            continue;
        }
        if tap * dilation > position {
            return alike.min(distance / stride);
        }
        let place = distance / stride;
        alike = alike.min(places - place);
        found.extend(outer.iter().map(|outer| (outer.0 * places + place, outer.1 * kernel + tap)));
    }
    alike
}
