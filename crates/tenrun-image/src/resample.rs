//! Resampling that averages over all the pixels it shrinks, in 8-bit fixed point.
//!
//! This gives Pillow's very bytes, which models were trained on. fast_image_resize is several times
//! as fast, but its weights have 16 bits and it goes down the columns first, so its pixels differ.

use std::f64::consts::PI;
use std::ops::Range;

use tenrun_tensor::{DType, Interrupt, Result, Tensor, try_vec, try_with_capacity};

use crate::{Image, Interpolation};

/// Leaves room in an `i32` for a sum of weighted 8-bit samples.
const FRACTION_BITS: u32 = 22;
const HALF: i32 = 1 << (FRACTION_BITS - 1);

/// Which output pixels are made from which input pixels, along one axis.
pub(crate) struct Mapping {
    input: usize,
    /// The length of the input's middle that is resized.
    extent: f64,
    resized: usize,
    /// The part of the resized pixels that is wanted.
    kept: Range<usize>,
}

impl Mapping {
    /// Resizes the middle `extent` of `input` pixels to `output` pixels.
    pub fn whole(input: usize, extent: f64, output: usize) -> Self {
        Self { input, extent, resized: output, kept: 0..output }
    }

    /// Resizes all `input` pixels to `resized`, and keeps at most the middle `output` of those.
    pub fn middle(input: usize, resized: usize, output: usize) -> Self {
        let start = resized.saturating_sub(output) / 2;
        Self { input, extent: input as f64, resized, kept: start..start + output.min(resized) }
    }
}

impl Interpolation {
    /// How far from its centre the kernel reaches, in pixels.
    fn support(self) -> f64 {
        match self {
            Self::Nearest => 0.5,
            Self::Bilinear => 1.0,
            Self::Bicubic => 2.0,
            Self::Lanczos => 3.0,
        }
    }

    fn weight(self, distance: f64) -> f64 {
        let (x, sinc) = (distance.abs(), |x: f64| (x * PI).sin() / (x * PI));
        match self {
            Self::Nearest => 1.0,
            _ if x == 0.0 => 1.0,
            _ if x >= self.support() => 0.0,
            Self::Bilinear => 1.0 - x,
            // Keys' cubic, with a = -0.5.
            Self::Bicubic if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            Self::Bicubic => (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5,
            Self::Lanczos => sinc(x) * sinc(x / 3.0),
        }
    }
}

/// The weights that make each output pixel along one axis.
pub(crate) struct Filter {
    /// The input pixels of each output pixel.
    spans: Vec<Range<usize>>,
    /// `most_taps` slots for each output pixel.
    weights: Vec<i32>,
    most_taps: usize,
}

impl Filter {
    pub fn new(mapping: Mapping, interpolation: Interpolation) -> Result<Self> {
        let Mapping { input, extent, resized, kept } = mapping;
        // Single precision, as in Pillow.
        let margin = (input as f64 - extent) / 2.0;
        let (start, end) = (margin as f32, (margin + extent) as f32);
        let scale = f64::from(end - start) / resized as f64;
        // Widening the kernel as the picture shrinks is what makes it average.
        let widening = if interpolation == Interpolation::Nearest { 1.0 } else { scale.max(1.0) };
        let radius = interpolation.support() * widening;
        let most_taps = radius.ceil() as usize * 2 + 1;
        let mut weights = try_vec(0, kept.len().saturating_mul(most_taps))?;
        let mut spans = try_with_capacity(kept.len())?;
        for (index, slots) in kept.zip(weights.chunks_exact_mut(most_taps)) {
            let centre = f64::from(start) + (index as f64 + 0.5) * scale;
            let bound = |position: f64| ((position + 0.5) as usize).min(input);
            let span = bound(centre - radius)..bound(centre + radius);
            let weight = |at| interpolation.weight((at as f64 - centre + 0.5) / widening);
            let total: f64 = span.clone().map(weight).sum();
            for (slot, at) in slots.iter_mut().zip(span.clone()) {
                *slot = (weight(at) / total * f64::from(1 << FRACTION_BITS)).round() as i32;
            }
            spans.push(span);
        }
        Ok(Self { spans, weights, most_taps })
    }

    fn taps(&self) -> impl Iterator<Item = (Range<usize>, &[i32])> {
        self.spans.iter().cloned().zip(self.weights.chunks_exact(self.most_taps))
    }

    fn apply_along_row(&self, source: &[u8], target: &mut [u8], channels: usize) {
        for (pixel, (span, weights)) in target.chunks_exact_mut(channels).zip(self.taps()) {
            let window = source[span.start * channels..span.end * channels].chunks_exact(channels);
            for (channel, sample) in pixel.iter_mut().enumerate() {
                let terms =
                    window.clone().zip(weights).map(|(at, weight)| i32::from(at[channel]) * weight);
                *sample = to_sample(terms.sum());
            }
        }
    }
}

fn to_sample(sum: i32) -> u8 {
    ((sum + HALF) >> FRACTION_BITS).clamp(0, 255) as u8
}

/// The resampled image, as `uint8[height, width, channels]`.
pub(crate) fn resample(
    image: &Image,
    channels: usize,
    across: &Filter,
    down: &Filter,
) -> Result<Tensor> {
    let (width, height) = (across.spans.len(), down.spans.len());
    let mut result = Tensor::zeros(DType::U8, [height, width, channels])?;
    let row_len = width * channels;
    // Output rows ask for input rows in rising order, so a ring of the latest ones is enough.
    let mut ring = Tensor::zeros(DType::U8, [down.most_taps, row_len])?;
    let ring = ring.as_mut_slice::<u8>()?;
    let slot = |y: usize| y % down.most_taps * row_len..(y % down.most_taps + 1) * row_len;
    let mut source = try_vec(0, image.width() * channels)?;
    let mut sums = try_vec(0, row_len)?;
    let mut next_row = 0;
    for (row, (span, weights)) in
        result.as_mut_slice::<u8>()?.chunks_exact_mut(row_len).zip(down.taps())
    {
        Interrupt::check()?;
        for y in next_row.max(span.start)..span.end {
            image.read_row(y, channels, &mut source)?;
            across.apply_along_row(&source, &mut ring[slot(y)], channels);
        }
        next_row = span.end;
        sums.fill(0);
        for (y, weight) in span.zip(weights) {
            sums.iter_mut()
                .zip(&ring[slot(y)])
                .for_each(|(sum, &at)| *sum += i32::from(at) * weight);
        }
        row.iter_mut().zip(&sums).for_each(|(sample, &sum)| *sample = to_sample(sum));
    }
    Ok(result)
}
