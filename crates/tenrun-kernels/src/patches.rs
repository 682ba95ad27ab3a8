//! The windows of a convolution as the rows of a matrix, read where they lie.
//!
//! An input that needs padding is copied once with its border, so that all windows look alike.

use smallvec::SmallVec;

use crate::walk::volume;
use crate::{Cpu, Window};

/// Where the rows of a left operand start: on a grid of four axes, innermost first.
#[derive(Clone, Copy)]
pub(crate) struct RowGrid {
    pub lens: [usize; 4],
    pub strides: [usize; 4],
}

impl RowGrid {
    pub(crate) fn evenly_spaced(rows: usize, stride: usize) -> Self {
        Self { lens: [rows, 1, 1, 1], strides: [stride, 0, 0, 0] }
    }

    pub(crate) fn count(&self) -> usize {
        self.lens.iter().product()
    }

    /// The offset of `row`, and how many rows from there on are evenly spaced.
    #[inline]
    pub(crate) fn locate(&self, row: usize) -> (usize, usize) {
        if row < self.lens[0] {
            return (row * self.strides[0], self.lens[0] - row);
        }
        let (mut offset, mut rest) = (0, row);
        for (len, stride) in self.lens.into_iter().zip(self.strides) {
            (offset, rest) = (offset + rest % len * stride, rest / len);
        }
        (offset, self.lens[0] - row % self.lens[0])
    }

    /// Finds the offsets of the rows from `first` on.
    #[inline]
    pub(crate) fn locate_all(&self, mut first: usize, mut offsets: &mut [usize]) {
        while !offsets.is_empty() {
            let (mut start, in_line) = self.locate(first);
            let (line, rest) = offsets.split_at_mut(in_line.min(offsets.len()));
            for offset in line {
                *offset = start;
                start = start.wrapping_add(self.strides[0]);
            }
            (first, offsets) = (first + in_line, rest);
        }
    }

    /// The same rows, in lines that are as long as their spacing allows.
    pub(crate) fn merged(mut self) -> Self {
        for axis in 1..self.lens.len() {
            if self.lens[axis] > 1
                && self.strides[axis] != self.lens[0].wrapping_mul(self.strides[0])
            {
                break;
            }
            self.lens[0] *= std::mem::replace(&mut self.lens[axis], 1);
        }
        self
    }
}

/// The images that the windows are read from.
#[derive(Clone, Copy)]
pub(crate) struct Patches<'a> {
    window: &'a Window,
    /// Of one image.
    size: [usize; 3],
    /// The values in a pixel.
    channels: usize,
}

impl<'a> Patches<'a> {
    /// The input itself, if it needs no padding.
    pub(crate) fn in_place(window: &'a Window, channels: usize) -> Option<Self> {
        let fits = window.axes.iter().all(|axis| axis.padding == 0 && axis.reach() <= axis.input);
        fits.then(|| Self { window, size: window.axes.map(|axis| axis.input), channels })
    }

    /// A copy with padding, for [`Patches::fill`] to make.
    pub(crate) fn copied(window: &'a Window, channels: usize) -> Self {
        Self { window, size: window.axes.map(|axis| axis.reach()), channels }
    }

    /// The images to read floats from: `input`, or a padded copy of it in `scratch`.
    pub(crate) fn padded(
        cpu: &Cpu,
        window: &'a Window,
        channels: usize,
        input: &'a [f32],
        scratch: &'a mut [f32],
    ) -> (Self, &'a [f32]) {
        if let Some(patches) = Self::in_place(window, channels) {
            return (patches, input);
        }
        let patches = Self::copied(window, channels);
        patches.fill(cpu, input, 0.0, |from, to| to.copy_from_slice(from), scratch);
        (patches, scratch)
    }

    /// How many values the images have. Saturates on overflow.
    pub(crate) fn len(&self) -> usize {
        volume(&[self.window.batch, volume(&self.size), self.channels])
    }

    /// Where each window starts.
    pub(crate) fn grid(&self) -> RowGrid {
        let ([depth, height, width], [plane, line, pixel]) = (self.window.axes, self.steps());
        // A stride that is never taken may be large enough to overflow.
        let strides = [
            width.stride.wrapping_mul(pixel),
            height.stride.wrapping_mul(line),
            depth.stride.wrapping_mul(plane),
            self.size[0] * plane,
        ];
        RowGrid { lens: [width.output, height.output, depth.output, self.window.batch], strides }
            .merged()
    }

    /// Where in a window each run of `joined` taps starts.
    pub(crate) fn runs(&self, joined: usize) -> SmallVec<[usize; 128]> {
        let ([depth, height, width], [plane, line, pixel]) = (self.window.axes, self.steps());
        let mut runs = SmallVec::new();
        for z in 0..depth.kernel {
            for y in 0..height.kernel {
                let start = z * depth.dilation * plane + y * height.dilation * line;
                runs.extend((0..width.kernel / joined).map(|x| start + x * width.dilation * pixel));
            }
        }
        runs
    }

    /// Makes the copy: `convert` copies a line's values, and `zero` surrounds them.
    pub(crate) fn fill<T: Sync, U: Copy + Send + Sync>(
        &self,
        cpu: &Cpu,
        input: &[T],
        zero: U,
        convert: impl Fn(&[T], &mut [U]) + Sync,
        copy: &mut [U],
    ) {
        let (Self { size, channels, .. }, [depth, height, width]) = (*self, self.window.axes);
        let line_len = size[2] * channels;
        let before = width.padding.min(size[2]) * channels;
        let copied = (width.input * channels).min(line_len - before);
        let cost = line_len * size_of::<U>() / size_of::<f32>();
        cpu.for_each_chunk(&mut copy[..self.len()], line_len, cost, |first, lines| {
            // One long fill is quicker than two for each short line.
            let is_short = size_of::<U>() * line_len <= 256;
            if is_short {
                lines.fill(zero);
            }
            let mut place = [first / size[1] / size[0], first / size[1] % size[0], first % size[1]];
            for line in lines.chunks_exact_mut(line_len) {
                let [image, z, y] = place;
                place = match (z + 1 < size[0], y + 1 < size[1]) {
                    (_, true) => [image, z, y + 1],
                    (true, _) => [image, z + 1, 0],
                    _ => [image + 1, 0, 0],
                };
                let (z, y) = (z.wrapping_sub(depth.padding), y.wrapping_sub(height.padding));
                let own = if z < depth.input && y < height.input { copied } else { 0 };
                if own > 0 {
                    let start = ((image * depth.input + z) * height.input + y) * width.input;
                    convert(&input[start * channels..][..own], &mut line[before..][..own]);
                }
                if !is_short {
                    line[..before].fill(zero);
                    line[before + own..].fill(zero);
                }
            }
        });
    }

    /// The values in a plane, a line and a pixel.
    pub(crate) fn steps(&self) -> [usize; 3] {
        let line = self.size[2] * self.channels;
        [self.size[1] * line, line, self.channels]
    }
}
