use smallvec::SmallVec;

use tenrun_kernels::WindowAxis;

use crate::support::*;

/// What lies around an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Padding {
    /// The amounts before and after each spatial axis.
    Explicit(Vec<(usize, usize)>),
    /// Enough for `ceil(size / stride)` outputs; an odd element goes after.
    SameUpper,
    /// The same, but an odd element goes before.
    SameLower,
}

/// How a kernel slides over the spatial axes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// The distance between neighbouring outputs, along each spatial axis.
    pub strides: Vec<usize>,
    /// The distance between neighbouring taps.
    pub dilations: Vec<usize>,
    /// What lies around the image.
    pub padding: Padding,
}

/// A window's course along one axis of known size.
#[derive(Clone, Copy, Debug)]
pub struct Slide {
    /// The length of the input.
    pub input: usize,
    /// The number of windows.
    pub output: usize,
    /// The elements in a window.
    pub taps: usize,
    /// From one window to the next.
    pub stride: usize,
    /// From one tap to the next.
    pub dilation: usize,
    /// The padding in front.
    pub before: usize,
    /// The padding behind.
    pub after: usize,
}

pub(crate) type Slides = SmallVec<[Slide; 3]>;

/// Which windows of a pool may reach past the padding, by less than a stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overhang {
    /// None.
    Never,
    /// The only one, where no whole window fits.
    Only,
    /// The last one, as long as it starts before the padding.
    Last,
}

impl Window {
    /// Strides and dilations of 1, and no padding.
    pub fn plain(spatial_rank: usize) -> Self {
        let padding = Padding::Explicit(vec![(0, 0); spatial_rank]);
        Self { strides: vec![1; spatial_rank], dilations: vec![1; spatial_rank], padding }
    }

    /// Whether a kernel of one tap meets each pixel once.
    pub fn is_plain(&self) -> bool {
        let pads = if let Padding::Explicit(pads) = &self.padding { &pads[..] } else { &[] };
        pads.iter().all(|&pad| pad == (0, 0)) && self.strides.iter().all(|&stride| stride == 1)
    }

    /// The axes of an image or a kernel that this window fits: one on each side of the spatial ones.
    #[doc(hidden)]
    pub fn dims_of(&self, fact: &Fact, role: &str) -> Result<Vec<Dim>> {
        // No sum or product of two such numbers overflows.
        const LARGEST: usize = 1 << (usize::BITS / 2 - 2);
        let spatial = self.strides.len();
        let fits_padding = match &self.padding {
            Padding::Explicit(pads) => {
                pads.len() == spatial && pads.iter().all(|&(a, b)| a.max(b) <= LARGEST)
            }
            Padding::SameUpper | Padding::SameLower => true,
        };
        let fits_steps = self.dilations.len() == spatial
            && self.strides.iter().chain(&self.dilations).all(|step| (1..=LARGEST).contains(step));
        ensure!(spatial > 0 && fits_padding && fits_steps, "{self:?} is not a valid window");
        let dims = fact.dims.clone().unwrap_or_else(|| vec![Dim::Unknown; spatial + 2]);
        ensure!(dims.len() == spatial + 2, "{role} must have rank {}, but is {fact}", spatial + 2);
        Ok(dims)
    }

    /// The course along one spatial axis.
    pub(crate) fn slide(
        &self,
        axis: usize,
        input: usize,
        taps: usize,
        overhang: Overhang,
    ) -> Result<Slide> {
        let (stride, dilation) = (self.strides[axis], self.dilations[axis]);
        let extent =
            taps.checked_sub(1).and_then(|gaps| gaps.checked_mul(dilation)?.checked_add(1));
        let extent = extent.filter(|&extent| extent.max(input) <= usize::MAX / 4);
        let extent =
            extent.ok_or_else(|| invalid!("cannot slide {taps} taps over {input} elements"))?;
        let missing = (input.div_ceil(stride) * stride + extent).saturating_sub(input + stride);
        let (before, after) = match &self.padding {
            Padding::Explicit(pads) => pads[axis],
            Padding::SameUpper => (missing / 2, missing.div_ceil(2)),
            Padding::SameLower => (missing.div_ceil(2), missing / 2),
        };
        let padded = before + input + after;
        let round_up = overhang == Overhang::Last || overhang == Overhang::Only && padded < extent;
        let reach = padded + stride + if round_up { stride - 1 } else { 0 };
        ensure!(
            reach >= extent + stride || input == 0,
            "a window of {extent} does not fit in {padded} elements"
        );
        let mut output = reach.saturating_sub(extent) / stride;
        if round_up && output > 0 && (output - 1) * stride >= before + input {
            output -= 1;
        }
        Ok(Slide { input, output, taps, stride, dilation, before, after })
    }

    /// The course along each spatial axis of an image of `shape`.
    #[doc(hidden)]
    pub fn slides(&self, shape: &[usize], taps: &[usize], overhang: Overhang) -> Result<Slides> {
        let mut slides = Slides::new();
        for axis in 0..self.strides.len() {
            slides.push(self.slide(axis, shape[axis + 1], taps[axis], overhang)?);
        }
        Ok(slides)
    }

    /// The result of sliding over `image`, with `channels` channels.
    pub(crate) fn result_dims(
        &self,
        image: &[Dim],
        taps: &[Dim],
        overhang: Overhang,
        channels: Dim,
    ) -> Result<Vec<Dim>> {
        let mut dims = vec![image[0]];
        for axis in 0..self.strides.len() {
            let sizes = image[axis + 1].known().zip(taps[axis].known());
            let slide =
                sizes.map(|(input, taps)| self.slide(axis, input, taps, overhang)).transpose()?;
            dims.push(slide.map(|slide| slide.output).into());
        }
        dims.push(channels);
        Ok(dims)
    }
}

/// The most spatial axes that the kernels take.
pub const KERNEL_AXES: usize = 3;

/// A value for each of the kernels' axes: the last of `values`, and `missing` before them.
pub(crate) fn kernel_axes<T: Copy>(
    values: impl DoubleEndedIterator<Item = T>,
    missing: T,
) -> [T; KERNEL_AXES] {
    let mut axes = [missing; KERNEL_AXES];
    axes.iter_mut().rev().zip(values.rev()).for_each(|(axis, value)| *axis = value);
    axes
}

/// The same course as the kernels describe it.
pub fn kernel_window(batch: usize, slides: &[Slide]) -> tenrun_kernels::Window {
    let axis = |&Slide { input, output, taps, stride, dilation, before, .. }| WindowAxis {
        input,
        output,
        kernel: taps,
        stride,
        dilation,
        padding: before,
    };
    tenrun_kernels::Window { batch, axes: kernel_axes(slides.iter().map(axis), WindowAxis::UNIT) }
}

/// Calls `visit(tap, pixel)` for each tap of one output pixel that falls inside the input.
///
/// Pixels count through all images of a batch, in row-major order.
pub(crate) fn for_each_tap(
    slides: &[Slide],
    output_pixel: usize,
    cost_per_tap: usize,
    visit: &mut dyn FnMut(usize, usize),
) -> Result<()> {
    walk_taps(slides, output_pixel, &mut |tap, pixel| {
        visit(tap, pixel);
        Ok(pace(cost_per_tap)?)
    })
}

fn walk_taps(
    slides: &[Slide],
    output_pixel: usize,
    visit: &mut dyn FnMut(usize, usize) -> Result<()>,
) -> Result<()> {
    let Some((slide, outer)) = slides.split_last() else { return visit(0, output_pixel) };
    let start = output_pixel % slide.output * slide.stride;
    let tap_at =
        |position: usize| position.saturating_sub(start).div_ceil(slide.dilation).min(slide.taps);
    walk_taps(outer, output_pixel / slide.output, &mut |outer_tap, outer_pixel| {
        for tap in tap_at(slide.before)..tap_at(slide.before + slide.input) {
            let position = start + tap * slide.dilation - slide.before;
            visit(outer_tap * slide.taps + tap, outer_pixel * slide.input + position)?;
        }
        Ok(pace(1)?)
    })
}
