use super::regions::*;
use super::taps::*;
use crate::support::*;

/// Takes `[images, boxes, image_indices, size]`, and samples each box at `[height, width]` points.
///
/// A box is `[top, left, bottom, right]`, where 0 is the first pixel and 1 the last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CropAndResize {
    /// Whether neighbours are blended; otherwise the nearest is taken.
    pub linear: bool,
    /// The value of points beyond the image.
    pub fill: f32,
}

impl CropAndResize {
    fn taps(&self, Span { ends: [start, end], index, count, size, stride }: Span) -> Option<Taps> {
        let last = (size - 1) as f32;
        let position = match count {
            1 => 0.5 * (start + end) * last,
            _ => start * last + index as f32 * ((end - start) * last / (count - 1) as f32),
        };
        let mut taps =
            linear_taps(if self.linear { position } else { position.round() }, size, stride);
        taps.truncate(1 + usize::from(self.linear));
        (0.0..=last).contains(&position).then_some(taps)
    }

    fn pixel<T: Number>(&self, image: &[T], spans: [Span; 2], pixel: &mut [T]) {
        let [Some(rows), Some(columns)] = spans.map(|span| self.taps(span)) else {
            return pixel.fill(T::from_f64(self.fill.into()));
        };
        pixel.fill(T::default());
        accumulate(image, &[rows, columns], 1.0, pixel);
    }
}

impl Operator for CropAndResize {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        infer_regions(inputs)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        match_types!(inputs[0].dtype(), [f32, f64], T => {
            for_each_pixel::<T>(&context.cpu(), inputs, [1, 2], &mut outputs[0], &|image, spans, pixel| self.pixel(image, spans, pixel))
        }, _ => in_double_precision(self, inputs, &mut outputs[0], context))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn a_box_may_reach_beyond_its_image() {
        let with_image = |index| {
            [
                counting(&[2, 2, 2, 1]),
                tensor(&[1, 4], [0f32, 0.5, 1.0, 1.5]),
                ints([index]),
                ints([1, 3]),
            ]
        };
        let linear = CropAndResize { linear: true, fill: -1.0 };
        assert_close(&run(linear, &with_image(1)), &tensor(&[1, 1, 3, 1], [5.5f32, 6.0, -1.0]));
        let nearest = CropAndResize { linear: false, ..linear };
        assert_eq!(run(nearest, &with_image(0)), tensor(&[1, 1, 3, 1], [3f32, 3.0, -1.0]));
        assert_eq!(refusal(linear, &with_image(2)), "a box lies in image 2, but there are 2");
    }
}
