//! A window that slides over channels-last images, as in convolution and pooling.

use std::ops::Range;

use crate::walk::volume;

/// How a window moves along one spatial axis. Whatever it covers outside the input is padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowAxis {
    /// The input's length.
    pub input: usize,
    /// How many places the window takes.
    pub output: usize,
    /// How many taps the window has.
    pub kernel: usize,
    /// The distance between places.
    pub stride: usize,
    /// The distance between taps.
    pub dilation: usize,
    /// How far before the input the first place starts.
    pub padding: usize,
}

impl WindowAxis {
    /// Stands in for an axis that an input does not have.
    pub const UNIT: Self =
        Self { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, padding: 0 };

    /// How much of the padded input the places cover together.
    pub(crate) fn reach(&self) -> usize {
        let last_place = self.output.saturating_sub(1).saturating_mul(self.stride);
        last_place.saturating_add((self.kernel - 1).saturating_mul(self.dilation)).saturating_add(1)
    }

    /// The taps of `place` that fall on `span` of the padded input.
    #[inline]
    pub(crate) fn taps_on(&self, place: usize, span: Range<usize>) -> Range<usize> {
        let taps_before = |position: usize| {
            let distance = position.saturating_sub(place * self.stride);
            let taps = if self.dilation == 1 { distance } else { distance.div_ceil(self.dilation) };
            taps.min(self.kernel)
        };
        taps_before(span.start)..taps_before(span.end)
    }

    /// The taps of `place` that fall on the input.
    #[inline]
    pub(crate) fn taps(&self, place: usize) -> Range<usize> {
        self.taps_on(place, self.padding..self.padding.saturating_add(self.input))
    }

    /// Where in the input a tap lies. One in the padding gives `input` or more.
    #[inline]
    pub(crate) fn position(&self, place: usize, tap: usize) -> usize {
        (place * self.stride + tap * self.dilation).wrapping_sub(self.padding)
    }
}

/// A window over a batch of inputs, each laid out as depth, height, width, channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// How many inputs there are.
    pub batch: usize,
    /// Depth, height and width. An input of fewer axes starts with [`WindowAxis::UNIT`].
    pub axes: [WindowAxis; 3],
}

impl Window {
    /// Meets each of `rows` pixels once, as a matrix product does.
    pub fn of_rows(rows: usize) -> Self {
        let line = WindowAxis { input: rows, output: rows, ..WindowAxis::UNIT };
        Self { batch: 1, axes: [WindowAxis::UNIT, WindowAxis::UNIT, line] }
    }

    /// Whether it meets each pixel once, and alone.
    pub(crate) fn is_pointwise(&self) -> bool {
        self.axes
            .iter()
            .all(|it| (it.kernel, it.stride, it.padding, it.output) == (1, 1, 0, it.input))
    }

    pub(crate) fn input_pixels(&self) -> usize {
        volume(&self.axes.map(|axis| axis.input)).saturating_mul(self.batch)
    }

    pub(crate) fn output_pixels(&self) -> usize {
        volume(&self.axes.map(|axis| axis.output)).saturating_mul(self.batch)
    }

    pub(crate) fn taps(&self) -> usize {
        volume(&self.axes.map(|axis| axis.kernel))
    }

    /// Checks that the slices hold the pixels, and that no position overflows.
    pub(crate) fn assert_fits<T>(
        &self,
        input: &[T],
        input_channels: usize,
        output: &[T],
        output_channels: usize,
    ) {
        self.assert_holds(input.len(), input_channels);
        assert_eq!(output.len(), self.output_pixels().saturating_mul(output_channels));
    }

    /// [`Window::assert_fits`] for the input alone.
    pub(crate) fn assert_holds(&self, len: usize, channels: usize) {
        for axis in &self.axes {
            assert!(axis.kernel > 0 && axis.stride > 0 && axis.dilation > 0);
            assert!(axis.reach() < usize::MAX && isize::try_from(axis.padding).is_ok());
        }
        assert_eq!(len, self.input_pixels().saturating_mul(channels));
    }

    /// The window for some output lines of one flat image, and the input lines that it covers.
    pub(crate) fn band(&self, lines: Range<usize>) -> (Self, Range<usize>) {
        let [depth, height, width] = self.axes;
        let unpadded = |position: usize| position.saturating_sub(height.padding).min(height.input);
        let top = lines.start * height.stride;
        let covered = unpadded(top)..unpadded(WindowAxis { output: lines.end, ..height }.reach());
        let padding = height.padding.saturating_sub(top);
        let height = WindowAxis { input: covered.len(), output: lines.len(), padding, ..height };
        (Self { batch: 1, axes: [depth, height, width] }, covered)
    }

    /// The image, depth and height of a line of output pixels, which runs along the width.
    pub(crate) fn locate_line(&self, line: usize) -> [usize; 3] {
        let [depth, height, _] = &self.axes;
        let plane = line / height.output;
        [plane / depth.output, plane % depth.output, line % height.output]
    }

    /// The lines of the input under a line of the output: for each, the index of its first pixel,
    /// and of the first of its taps.
    #[inline(always)]
    pub(crate) fn lines_under(&self, [image, z, y]: [usize; 3]) -> LinesUnder {
        let [depth, height, width] = &self.axes;
        let (planes, rows) = (depth.taps(z), height.taps(y));
        if planes.is_empty() || rows.is_empty() {
            return LinesUnder::default();
        }
        let plane = image * depth.input + depth.position(z, planes.start);
        let line_len = width.input;
        LinesUnder {
            counts: [planes.len(), rows.len()],
            first_pixel: (plane * height.input + height.position(y, rows.start)) * line_len,
            pixel_steps: [
                depth.dilation.wrapping_mul(height.input * line_len),
                height.dilation.wrapping_mul(line_len),
            ],
            first_tap: (planes.start * height.kernel + rows.start) * width.kernel,
            tap_steps: [height.kernel * width.kernel, width.kernel],
        }
    }
}

/// A grid of input lines, by depth and height.
#[derive(Clone, Copy, Default)]
pub(crate) struct LinesUnder {
    counts: [usize; 2],
    first_pixel: usize,
    pixel_steps: [usize; 2],
    first_tap: usize,
    tap_steps: [usize; 2],
}

impl LinesUnder {
    pub(crate) fn count(&self) -> usize {
        self.counts[0] * self.counts[1]
    }

    /// Calls `visit` with the index of each line's first pixel, and of its first tap.
    #[inline(always)]
    pub(crate) fn for_each(&self, mut visit: impl FnMut(usize, usize)) {
        for plane in 0..self.counts[0] {
            for row in 0..self.counts[1] {
                let offset = |steps: [usize; 2]| plane * steps[0] + row * steps[1];
                visit(
                    self.first_pixel + offset(self.pixel_steps),
                    self.first_tap + offset(self.tap_steps),
                );
            }
        }
    }
}
