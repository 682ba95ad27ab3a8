use crate::support::*;

/// What lies beyond an image's edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beyond {
    /// The fill value.
    Fill,
    /// The outermost pixel.
    Edge,
    /// The image, mirrored with its outermost pixel.
    Mirror,
    /// The image again.
    Wrap,
}

/// Takes `[images, transforms, size, fill]`, and applies a projective transform to each image.
///
/// A transform `[a, b, c, d, e, f, g, h]`, one for each image or one for all, says that the output
/// at `(x, y)` is the input at `(ax + by + c, dx + ey + f) / (gx + hy + 1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Warp {
    /// Whether four pixels are blended; otherwise the nearest is taken.
    pub linear: bool,
    /// What lies beyond the edge.
    pub beyond: Beyond,
}

impl Warp {
    /// The two pixels around a position on an axis of `size`, if they exist, with their weights.
    fn neighbours(self, at: f64, size: usize) -> [(Option<usize>, f32); 2] {
        let (length, last) = (size as f64, size.saturating_sub(1) as f64);
        let at = match self.beyond {
            Beyond::Fill => at,
            Beyond::Mirror if at < 0.0 => mirror_negative(at % (2.0 * length), length),
            Beyond::Mirror if at % (2.0 * length) >= length => {
                2.0 * length - at % (2.0 * length) - 1.0
            }
            Beyond::Mirror => at % (2.0 * length),
            // TensorFlow counts the periods by the last index, but steps by the length.
            Beyond::Wrap if size > 1 && at < 0.0 => at + length * ((-at / last).trunc() + 1.0),
            Beyond::Wrap if size > 1 && at > last => at - length * (at / last).trunc(),
            Beyond::Wrap | Beyond::Edge => at,
        };
        let at = if self.beyond == Beyond::Fill { at } else { at.clamp(0.0, last) };
        let first = if self.linear { at.floor() } else { (at + 0.5).floor() };
        let weight = if self.linear && at.is_finite() { (at - first) as f32 } else { 0.0 };
        let pixel = |at: f64| (0.0..length).contains(&at).then_some(at as usize);
        [(pixel(first), 1.0 - weight), (pixel(first + 1.0), weight)]
    }
}

fn mirror_negative(at: f64, length: f64) -> f64 {
    if at < -length { at + 2.0 * length } else { -at - 1.0 }
}

impl Operator for Warp {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [images, transforms, size, fill] = inputs.exactly()?;
        let dtype = check_same_type([images, transforms, fill])?;
        ensure!(dtype == DType::F32, "only float32 can be warped, not {images}");
        let [batch, _, _, channels] = images.dims_of_rank("the images")?;
        let [count, numbers] = transforms.dims_of_rank("the transforms")?;
        let fits = numbers.may_equal(8) && (count.may_equal(1) || count.may_equal(batch));
        ensure!(fits, "{transforms} is not 8 numbers for all of {images}, or for each");
        ensure!(size.element_count().may_equal(2), "{size} is not a height and a width");
        let [height, width] = match inputs.integers(2)? {
            Some(sizes) => [to_size(sizes[0])?.into(), to_size(sizes[1])?.into()],
            None => [Dim::Unknown; 2],
        };
        Ok(vec![Fact::new(dtype, [batch, height, width, channels])])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let (images, transforms) = (inputs[0].as_slice::<f32>()?, inputs[1].as_slice::<f32>()?);
        let (fill, shape, result) =
            (*inputs[3].item::<f32>()?, inputs[0].shape(), outputs[0].shape().clone());
        let (height, width, channels) = (shape[1], shape[2], shape[3]);
        for (line, pixels) in
            outputs[0].as_mut_slice::<f32>()?.chunks_mut(result[2] * channels).enumerate()
        {
            let (image, y) = (line / result[1], (line % result[1]) as f64);
            let [a, b, c, d, e, f, g, h] = std::array::from_fn(|at| {
                f64::from(transforms[(image * 8 + at) % transforms.len()])
            });
            for (x, pixel) in pixels.chunks_mut(channels).enumerate() {
                pace(16 + 4 * channels)?;
                let (x, depth) = (x as f64, g * x as f64 + h * y + 1.0);
                pixel.fill(if depth == 0.0 { fill } else { 0.0 });
                let rows = self.neighbours((d * x + e * y + f) / depth, height);
                let columns = self.neighbours((a * x + b * y + c) / depth, width);
                let corners = rows.into_iter().flat_map(|row| columns.map(|column| (row, column)));
                for ((row, down), (column, across)) in corners.filter(|_| depth != 0.0) {
                    let start = row
                        .zip(column)
                        .map(|(row, column)| ((image * height + row) * width + column) * channels);
                    for (channel, sum) in
                        pixel.iter_mut().enumerate().filter(|_| down * across != 0.0)
                    {
                        *sum += down * across * start.map_or(fill, |start| images[start + channel]);
                    }
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn a_shift_by_half_a_pixel_blends_with_what_lies_beyond() {
        let shift = tensor(&[1, 8], [1.0f32, 0.0, 0.5, 0.0, 1.0, 0.0, 0.0, 0.0]);
        let inputs = [counting(&[1, 1, 3, 1]), shift, ints([1, 3]), Tensor::scalar(10.0f32)];
        for (beyond, last) in [(Beyond::Fill, 6.0f32), (Beyond::Edge, 2.0)] {
            assert_eq!(
                run(Warp { linear: true, beyond }, &inputs),
                tensor(&[1, 1, 3, 1], [0.5, 1.5, last])
            );
        }
    }
}
