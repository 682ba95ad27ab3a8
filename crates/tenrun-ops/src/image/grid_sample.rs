use tenrun_kernels::Cpu;

use super::taps::*;
use crate::Interpolation;
use crate::support::*;

/// What [`GridSample`] reads beyond an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outside {
    /// Zeros.
    Zero,
    /// The outermost pixels.
    Edge,
    /// The image, mirrored about -1 and 1.
    Reflect,
}

/// Takes images and a `[batch, spatial.., coordinates]` grid, and samples each image at its points.
///
/// A point names the innermost spatial axis first, and each axis runs from -1 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GridSample {
    /// How neighbours are blended. Whatever the rounding, the nearest of two is the even one.
    pub interpolation: Interpolation,
    /// What lies beyond the image.
    pub outside: Outside,
    /// Whether -1 and 1 are the centers of the outermost pixels, and not their outer edges.
    pub align_corners: bool,
}

/// The work for a point doubles or quadruples with each axis.
const MOST_AXES: usize = 4;

impl GridSample {
    #[inline(always)]
    fn index(&self, position: i64, size: i64) -> Option<i64> {
        let turn = 2 * size - if self.align_corners { 2 } else { 1 };
        match self.outside {
            _ if (0..size).contains(&position) => Some(position),
            Outside::Zero => None,
            Outside::Edge => Some(position.clamp(0, size - 1)),
            Outside::Reflect => {
                let phase = position.rem_euclid((turn + i64::from(!self.align_corners)).max(1));
                Some(if phase < size { phase } else { turn - phase })
            }
        }
    }

    #[inline(always)]
    fn find_taps<T: Real>(&self, coordinate: T, size: usize, stride: usize, taps: &mut Taps) {
        const FAR: f64 = 1e15;
        let (unit, len) = (T::from_f64(coordinate.to_f64() + 1.0).to_f64() / 2.0, size as f64);
        let position = if self.align_corners { unit * (len - 1.0) } else { unit * len - 0.5 };
        let position = T::from_f64(position).to_f64().clamp(-FAR, FAR);
        let (first, count) = match self.interpolation {
            Interpolation::Nearest(_) => (position.round_ties_even() as i64, 1),
            Interpolation::Linear => (position.floor() as i64, 2),
            Interpolation::Cubic { .. } => (position.floor() as i64 - 1, 4),
        };
        taps.clear();
        for at in first..first + count {
            let Some(index) = self.index(at, size as i64) else { continue };
            let weight =
                if count == 1 { 1.0 } else { self.interpolation.weight(at as f64 - position) };
            taps.push((index as usize * stride, weight));
        }
    }

    fn sample<T: Number>(
        &self,
        cpu: &Cpu,
        x: &Tensor,
        grid: &Tensor,
        output: &mut [T],
    ) -> Result<()> {
        let (shape, strides, spatial) = (x.shape(), x.shape().strides(), x.rank() - 2);
        let (channels, grid) = (shape[spatial + 1], grid.cast(T::DTYPE)?);
        let (images, grid) = (x.as_slice::<T>()?, grid.as_slice::<T>()?);
        let points_per_image = grid.len() / spatial / shape[0];
        cpu.for_each_chunk(output, channels, 4 * channels + 64, |first, chunk| {
            let mut axes: [Taps; MOST_AXES] = Default::default();
            chunk.fill(T::default());
            vectorized!(
                cpu,
                for (point, pixel) in (first..).zip(chunk.chunks_exact_mut(channels)) {
                    for (axis, &coordinate) in
                        grid[point * spatial..][..spatial].iter().rev().enumerate()
                    {
                        self.find_taps(
                            coordinate,
                            shape[axis + 1],
                            strides[axis + 1],
                            &mut axes[axis],
                        );
                    }
                    accumulate(
                        &images[point / points_per_image * strides[0]..],
                        &axes[..spatial],
                        1.0,
                        pixel,
                    );
                }
            );
        });
        Ok(())
    }
}

impl Operator for GridSample {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, grid] = inputs.exactly()?;
        let dtype = check_numbers([x])?;
        let Some(rank) = x.rank().or(grid.rank()) else { return Ok(vec![Fact::unranked(dtype)]) };
        if rank > MOST_AXES + 2 {
            return Err(unsupported!(
                "cannot sample {x}, which has more than {MOST_AXES} spatial axes"
            ));
        }
        let fits = rank > 2
            && grid.dtype.is_float()
            && grid.rank().is_none_or(|own| own == rank)
            && axis_size(grid, 0)?.may_equal(axis_size(x, 0)?)
            && axis_size(grid, -1)?.may_equal(rank - 2);
        ensure!(fits, "{grid} is not a grid of points in {x}");
        let result = replace_axis(&grid.with_dtype(dtype), -1, &[axis_size(x, -1)?])?;
        ensure!(
            x.element_count() != Dim::Known(0) || result.element_count().may_equal(0),
            "{x} has no pixel to sample"
        );
        Ok(vec![result])
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        axis.is(0).then(|| vec![Reach::Along(0); 2])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        match_types!(inputs[0].dtype(), [f32, f64], T => self.sample::<T>(&context.cpu(), inputs[0], inputs[1], outputs[0].as_mut_slice()?),
            _ => in_double_precision(self, inputs, &mut outputs[0], context))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn points_beyond_the_image_follow_the_mode() {
        let inputs = [
            tensor(&[1, 2, 2, 1], [2f32, 4.0, 6.0, 8.0]),
            tensor(&[1, 1, 2, 2], [0.5f32, -0.5, 2.0, 0.0]),
        ];
        for (outside, align_corners, expected) in [
            (Outside::Zero, false, [4f32, 0.0]),
            (Outside::Zero, true, [4.5, 3.0]),
            (Outside::Edge, false, [4.0, 6.0]),
            (Outside::Reflect, false, [4.0, 5.0]),
            (Outside::Reflect, true, [4.5, 5.0]),
        ] {
            let sample =
                GridSample { interpolation: Interpolation::Linear, outside, align_corners };
            assert_close(&run(sample, &inputs), &tensor(&[1, 1, 2, 1], expected));
        }
    }
}
