//! The second half of a transposed convolution: adding up overlapping windows, often called col2im.
//!
//! A matrix product has already made a window of values from each input pixel. Here each output
//! pixel gathers the values that fall on it, so no two threads write the same pixel.

use std::ops::Range;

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
    let [depth, height, width] = window.axes;
    let overlap = Overlap { width, channels, group_channels, taps };
    let cost = 4 * places.len().div_ceil(window.input_pixels().max(1)) + channels;
    cpu.for_each_chunk(image, channels, cost, |mut pixel, mut pixels| {
        pixels.fill(0.0);
        while !pixels.is_empty() {
            let (line, x) = (pixel / width.input, pixel % width.input);
            let (plane, count) =
                (line / height.input, (width.input - x).min(pixels.len() / channels));
            let (piece, rest) = pixels.split_at_mut(count * channels);
            for (z_tap, z) in places_over(depth, plane % depth.input) {
                for (y_tap, y) in places_over(height, line % height.input) {
                    let source = (plane / depth.input * depth.output + z) * height.output + y;
                    let places = &places[source * width.output * taps * channels..];
                    overlap.add_line(
                        places,
                        (z_tap * height.kernel + y_tap) * width.kernel,
                        x..x + count,
                        piece,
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

struct Overlap {
    width: WindowAxis,
    channels: usize,
    group_channels: usize,
    taps: usize,
}

impl Overlap {
    /// Adds one line of taps of one line of places to `span` of a line of pixels.
    fn add_line(&self, places: &[f32], first_tap: usize, span: Range<usize>, pixels: &mut [f32]) {
        let Self { width, channels, group_channels, taps } = *self;
        for tap in 0..width.kernel {
            for place in places_of(&width, tap, span.clone()) {
                let mut source = place * taps * channels + (first_tap + tap) * group_channels;
                let mut target = (width.position(place, tap) - span.start) * channels;
                let end = target + channels;
                while target < end {
                    let sums = pixels[target..target + group_channels].iter_mut();
                    sums.zip(&places[source..]).for_each(|(sum, term)| *sum += term);
                    (source, target) = (source + taps * group_channels, target + group_channels);
                }
            }
        }
    }
}
