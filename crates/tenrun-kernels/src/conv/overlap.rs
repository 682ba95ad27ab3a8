//! The second half of a transposed convolution: adding up overlapping windows, often called col2im.
//!
//! A matrix product has already made a window of values from each input pixel. Here each output
//! pixel gathers the values that fall on it, so no two threads write the same pixel.

use std::ops::Range;

use crate::simd::inlined;
use crate::walk::volume;
use crate::{Cpu, Window, WindowAxis};

/// Adds each tap of each place of `window` to the pixel of `image` that it falls on, from zero.
///
/// `places` is laid out as place, group, tap, channel of the group. `image` is the window's input.
///
/// # Panics
/// If a slice does not fit the window.
pub fn overlap_add(
    cpu: &Cpu,
    window: &Window,
    groups: usize,
    group_channels: usize,
    places: &[f32],
    image: &mut [f32],
) {
    let (channels, taps) = (volume(&[groups, group_channels]), window.taps());
    window.assert_fits(image, channels, places, channels.saturating_mul(taps));
    let cost = 4 * places.len().div_ceil(window.input_pixels().max(1)) + channels;
    for_each_overlap(
        cpu,
        window,
        channels,
        cost,
        image,
        inlined!(|place, tap, sums: &mut [f32]| {
            let groups = places[place * taps * channels + tap * group_channels..]
                .chunks(taps * group_channels);
            for (sums, terms) in sums.chunks_exact_mut(group_channels).zip(groups) {
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
        }),
    );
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
    image: &mut [f32],
) {
    let channels = weights.len() / window.taps();
    window.assert_fits(image, channels, places, channels);
    let cost =
        volume(&[places.len(), window.taps()]).div_ceil(window.input_pixels().max(1)) + channels;
    for_each_overlap(
        cpu,
        window,
        channels,
        cost,
        image,
        inlined!(|place: usize, tap: usize, sums: &mut [f32]| {
            let factors = places[place * channels..].iter().zip(&weights[tap * channels..]);
            sums.iter_mut().zip(factors).for_each(|(sum, (value, weight))| *sum += value * weight);
        }),
    );
}

/// Zeroes `image`, and calls `add` with each place and tap that falls on a pixel, and that pixel.
#[inline(always)]
fn for_each_overlap(
    cpu: &Cpu,
    window: &Window,
    channels: usize,
    cost: usize,
    image: &mut [f32],
    add: impl Fn(usize, usize, &mut [f32]) + Sync,
) {
    let [depth, height, width] = window.axes;
    cpu.for_each_chunk(image, channels, cost, |mut pixel, mut pixels| {
        while !pixels.is_empty() {
            let (line, x) = (pixel / width.input, pixel % width.input);
            let (plane, count) =
                (line / height.input, (width.input - x).min(pixels.len() / channels));
            let (piece, rest) = pixels.split_at_mut(count * channels);
            piece.fill(0.0);
            for (z_tap, z) in places_over(depth, plane % depth.input) {
                for (y_tap, y) in places_over(height, line % height.input) {
                    let source = (plane / depth.input * depth.output + z) * height.output + y;
                    let first_tap = (z_tap * height.kernel + y_tap) * width.kernel;
                    crate::vectorized!(
                        cpu,
                        for tap in 0..width.kernel {
                            for place in places_of(&width, tap, x..x + count) {
                                let sums =
                                    &mut piece[(width.position(place, tap) - x) * channels..];
                                add(
                                    source * width.output + place,
                                    first_tap + tap,
                                    &mut sums[..channels],
                                );
                            }
                        }
                    );
                }
            }
            (pixel, pixels) = (pixel + count, rest);
        }
    });
}

/// Each tap that falls on `position` of the input, and the place from which it does.
fn places_over(axis: WindowAxis, position: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..axis.kernel)
        .filter_map(move |tap| Some((tap, places_of(&axis, tap, position..position + 1).next()?)))
}

/// The places from which `tap` falls on `span` of the input.
fn places_of(axis: &WindowAxis, tap: usize, span: Range<usize>) -> Range<usize> {
    let first_reaching = |position: usize| {
        let distance = (position + axis.padding).saturating_sub(tap * axis.dilation);
        distance.div_ceil(axis.stride).min(axis.output)
    };
    first_reaching(span.start)..first_reaching(span.end)
}
