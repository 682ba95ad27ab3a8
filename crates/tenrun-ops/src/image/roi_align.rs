use super::regions::*;
use super::taps::*;
use crate::support::*;

/// Takes `[images, boxes, image_indices, size]`, cuts each box into `[height, width]` bins, and
/// pools a grid of linear samples in each bin. A box is `[left, top, right, bottom]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RoiAlign {
    /// Whether a bin is the greatest weighted neighbour of any sample, and not the samples' mean.
    pub takes_maximum: bool,
    /// The samples along each side of a bin; 0 for about one in each pixel.
    pub samples: usize,
    /// Turns a box's coordinates into pixels.
    pub scale: f32,
    /// Whether pixel centers lie at halves. Otherwise a box is at least one pixel wide.
    pub half_pixel: bool,
}

/// Keeps the work for one bin within a fraction of a second.
const MOST_SAMPLES: usize = 4096;

impl RoiAlign {
    /// Where a bin starts, its length, and its number of samples.
    fn bin(&self, ends: [f32; 2], index: usize, count: usize) -> (f32, f32, usize) {
        let [start, end] =
            ends.map(|end| end * self.scale - if self.half_pixel { 0.5 } else { 0.0 });
        let len = if self.half_pixel { end - start } else { (end - start).max(1.0) } / count as f32;
        (
            start + index as f32 * len,
            len,
            if self.samples > 0 { self.samples } else { len.ceil() as usize },
        )
    }

    /// The neighbours of each sample; one that is far outside the image has none.
    fn samples(&self, span: Span) -> impl ExactSizeIterator<Item = Taps> + Clone {
        let (start, len, count) = self.bin(span.ends, span.index, span.count);
        (0..count).map(move |sample| {
            let position = start + (sample as f32 + 0.5) * len / count as f32;
            let is_near = (-1.0..=span.size as f32).contains(&position);
            if is_near { linear_taps(position, span.size, span.stride) } else { Taps::new() }
        })
    }

    fn pixel<T: Number>(&self, image: &[T], spans: [Span; 2], pixel: &mut [T]) {
        let [columns, rows] = spans.map(|span| self.samples(span));
        let count = rows.len() * columns.len();
        pixel.fill(T::from_f64(if self.takes_maximum && count > 0 {
            f64::NEG_INFINITY
        } else {
            0.0
        }));
        for axes in rows.flat_map(|row| columns.clone().map(move |column| [row.clone(), column])) {
            match self.takes_maximum {
                true => raise(image, &axes, pixel),
                false => accumulate(image, &axes, 1.0 / count as f64, pixel),
            }
        }
    }
}

/// Raises `pixel` to each weighted neighbour of a sample, or to 0 if it has none.
fn raise<T: Number>(image: &[T], [rows, columns]: &[Taps; 2], pixel: &mut [T]) {
    if rows.is_empty() || columns.is_empty() {
        pixel.iter_mut().for_each(|y| *y = y.greater(T::default()));
    }
    for (row, row_weight) in rows {
        for (column, column_weight) in columns {
            let weight = T::from_f64(row_weight * column_weight);
            pixel
                .iter_mut()
                .zip(&image[row + column..])
                .for_each(|(y, x)| *y = y.greater(x.times(weight)));
        }
    }
}

impl Operator for RoiAlign {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        infer_regions(inputs)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (rows, columns) = (outputs[0].shape()[1], outputs[0].shape()[2]);
        for corners @ &[left, top, right, bottom] in
            inputs[1].cast(DType::F32)?.as_slice()?.as_chunks().0
        {
            let samples =
                self.bin([left, right], 0, columns).2.max(self.bin([top, bottom], 0, rows).2);
            if samples > MOST_SAMPLES {
                return Err(unsupported!(
                    "the box {corners:?} needs {samples} samples along a bin, and the most is {MOST_SAMPLES}"
                ));
            }
        }
        let stop = context.cpu().stop();
        match_types!(inputs[0].dtype(), [f32, f64], T => {
            for_each_pixel::<T>(&context.cpu(), inputs, [2, 1], &mut outputs[0], &|image, spans, pixel| {
                if !stop.holds() {
                    self.pixel(image, spans, pixel);
                }
            })
        }, _ => in_double_precision(self, inputs, &mut outputs[0], context))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn bins_pool_their_samples() {
        let with_right = |right: f32| {
            [
                counting(&[1, 2, 4, 1]),
                tensor(&[1, 4], [0.0, 0.0, right, 4.0]),
                ints([0]),
                ints([1, 2]),
            ]
        };
        let mean = RoiAlign { takes_maximum: false, samples: 0, scale: 0.5, half_pixel: true };
        assert_close(&run(mean, &with_right(8.0)), &tensor(&[1, 1, 2, 1], [2.5f32, 4.5]));
        let greatest = RoiAlign { takes_maximum: true, ..mean };
        assert_close(&run(greatest, &with_right(8.0)), &tensor(&[1, 1, 2, 1], [5f32, 7.0]));
        assert!(refusal(mean, &with_right(1e9)).contains("the most is 4096"));
    }
}
