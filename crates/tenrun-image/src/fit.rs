//! Resizes a picture, and lays its pixels out as an input.

use std::sync::Arc;

use tenrun_tensor::{DType, Error, Quantization, Result, Tensor};

use crate::layout::Canvas;
use crate::levels::LEVELS;
use crate::resample::{Filter, Mapping, resample};
use crate::{Fit, Image, Layout, Preprocessing};

impl Image<'_> {
    /// The image as an input of the declared `shape`, in which `None` is a free size.
    ///
    /// The shape has 1 or 3 channels, first or last, and may begin with a batch axis.
    ///
    /// If `steps` [states a range](Preprocessing::states_range), the values are quantized as
    /// `quantization` says. If not, `int8` takes the pixels less 128, and any other type takes them
    /// as they are. This knows nothing of the model; `Model::fit_image` finds out what it wants.
    pub fn to_tensor(
        &self,
        shape: &[Option<usize>],
        dtype: DType,
        quantization: Option<&Quantization>,
        steps: &Preprocessing,
    ) -> Result<Tensor> {
        let resized = self.resized_size(steps.fit)?;
        let free_size = steps.size.or(resized).unwrap_or([self.height(), self.width()]);
        let free_channels = if steps.needs_colour() { 3 } else { self.channels() };
        let canvas = Canvas::new(shape, steps.layout, free_size, free_channels)?;
        let table = steps.table(canvas.channels, dtype, quantization)?;
        let mut input = Tensor::zeros(dtype, &canvas.shape)?;
        let mappings = match resized {
            Some([height, width]) => [
                Mapping::middle(self.height(), height, canvas.height),
                Mapping::middle(self.width(), width, canvas.width),
            ],
            None => self.onto(&canvas, steps.fit),
        };
        let [down, across] =
            mappings.map(|it| Filter::new(it, steps.interpolation.unwrap_or_default()));
        let pixels = resample(self, canvas.channels, &across?, &down?)?;
        let (table, pixels) = (table.as_bytes()?, Framed::new(&pixels, &canvas, steps)?);
        let size = table.len() / (canvas.channels * LEVELS);
        input.write_bytes(|bytes| {
            pixels.for_each_sample(|position, channel, level| {
                let entry = &table[(channel * LEVELS + usize::from(level)) * size..][..size];
                bytes[position * size..][..size].copy_from_slice(entry);
            });
        })?;
        input.set_quantization(quantization.cloned().map(Arc::new));
        Ok(input)
    }

    /// The height and width before the middle is taken, for a fit that names them.
    fn resized_size(&self, fit: Fit) -> Result<Option<[usize; 2]>> {
        let own = [self.height(), self.width()];
        let size = match fit {
            Fit::Resize(size) => size,
            Fit::ShortSide(short) => {
                own.map(|side| (short as f64 * side as f64 / own[0].min(own[1]) as f64) as usize)
            }
            _ => return Ok(None),
        };
        if size.contains(&0) {
            return Err(Error::Malformed("an image cannot be resized to no pixels".into()));
        }
        Ok(Some(size))
    }

    /// The rows and columns, at the canvas's size or short of it in one direction for a letterbox.
    fn onto(&self, canvas: &Canvas, fit: Fit) -> [Mapping; 2] {
        let (mut seen_width, mut seen_height) = (self.width() as f64, self.height() as f64);
        let (mut width, mut height) = (canvas.width, canvas.height);
        let (own, wanted) = (seen_width / seen_height, width as f64 / height as f64);
        let whole = |size: f64| (size.round_ties_even() as usize).max(1);
        match fit {
            Fit::Crop if own > wanted => seen_width = seen_height * wanted,
            Fit::Crop if own < wanted => seen_height = seen_width / wanted,
            Fit::Letterbox if own > wanted => {
                height = whole(seen_height / seen_width * width as f64)
            }
            Fit::Letterbox if own < wanted => width = whole(own * height as f64),
            _ => {}
        }
        [
            Mapping::whole(self.height(), seen_height, height),
            Mapping::whole(self.width(), seen_width, width),
        ]
    }
}

/// Resized pixels in the middle of the canvas.
struct Framed<'a> {
    samples: &'a [u8],
    height: usize,
    width: usize,
    canvas: &'a Canvas,
    steps: &'a Preprocessing,
}

impl<'a> Framed<'a> {
    fn new(pixels: &'a Tensor, canvas: &'a Canvas, steps: &'a Preprocessing) -> Result<Self> {
        let (height, width) = (pixels.shape()[0], pixels.shape()[1]);
        Ok(Self { samples: pixels.as_bytes()?, height, width, canvas, steps })
    }

    /// Visits each position of the input, with its channel and pixel level.
    fn for_each_sample(&self, mut visit: impl FnMut(usize, usize, u8)) {
        let Canvas { height, width, channels, layout, .. } = *self.canvas;
        let (pixel_stride, channel_stride) = match layout {
            Layout::ChannelsFirst => (1, height * width),
            Layout::ChannelsLast => (channels, 1),
        };
        let middle = |outer: usize, inner: usize| {
            let start = (outer.saturating_sub(inner) as f64 / 2.0).round_ties_even() as usize;
            start..start + inner
        };
        let (rows, columns) = (middle(height, self.height), middle(width, self.width));
        let bar = [self.steps.padding; 3];
        let mut pixels = self.samples.chunks_exact(channels);
        for (y, x) in (0..height).flat_map(|y| (0..width).map(move |x| (y, x))) {
            let inside = rows.contains(&y) && columns.contains(&x);
            let pixel = inside.then(|| pixels.next()).flatten().unwrap_or(&bar);
            for channel in 0..channels {
                let source = if self.steps.bgr { channels - 1 - channel } else { channel };
                let position = (y * width + x) * pixel_stride + channel * channel_stride;
                visit(position, channel, pixel[source]);
            }
        }
    }
}
