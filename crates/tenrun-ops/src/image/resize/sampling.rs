//! Which inputs make up each output along one axis, and with what weights.

use super::Resize;

/// Where in the input the output at index `i` lies.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Coordinates {
    /// `(i + 0.5) / scale - 0.5`
    #[default]
    HalfPixel,
    /// The same, but centered if the new size was rounded.
    HalfPixelSymmetric,
    /// The same as `HalfPixel`, but a single output lies at 0.
    HalfPixelOrFirst,
    /// `(i + 0.5) / scale`
    PixelCenter,
    /// `i / scale`
    Asymmetric,
    /// The first and last outputs lie on the first and last inputs.
    AlignCorners,
    /// They lie on the ends of a region, where 0 is the first input and 1 the last.
    Crop {
        /// The value of outputs beyond the input.
        fill: f32,
    },
}

/// Which neighbour is the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// The closer one, or the lower of two.
    HalfDown,
    /// The closer one, or the higher of two.
    HalfUp,
    /// The lower one.
    Down,
    /// The higher one.
    Up,
}

/// How a value between elements is found.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Interpolation {
    /// From one neighbour.
    Nearest(Rounding),
    /// From two.
    #[default]
    Linear,
    /// From four, by Keys' convolution.
    Cubic {
        /// The filter's slope at distance 1; usually -0.75 or -0.5.
        coefficient: f32,
    },
}

impl Interpolation {
    /// The weight of an element at `distance` from the sampled point.
    #[inline]
    pub(crate) fn weight(self, distance: f64) -> f64 {
        let x = distance.abs();
        let Self::Cubic { coefficient } = self else { return (1.0 - x).max(0.0) };
        let a = f64::from(coefficient);
        match x {
            ..=1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
            ..2.0 => a * (((x - 5.0) * x + 8.0) * x - 4.0),
            _ => 0.0,
        }
    }
}

/// The change to one axis. Neither size is 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    pub axis: usize,
    pub input: usize,
    pub output: usize,
    pub scale: f32,
    pub region: [f32; 2],
}

impl Resize {
    /// The position in the input of the output at `index`, in `f32` as models were trained with.
    pub(super) fn source(&self, stretch: &Stretch, index: usize) -> f32 {
        let Stretch { scale, region: [start, end], .. } = *stretch;
        let [at, input, output] = [index, stretch.input, stretch.output].map(|it| it as f32);
        let unscaled =
            |at: f32| if self.multiplies_by_step { at * (input / output) } else { at / scale };
        let (last, gaps) = (input - 1.0, output - 1.0);
        match self.coordinates {
            Coordinates::HalfPixelOrFirst | Coordinates::AlignCorners if gaps == 0.0 => 0.0,
            Coordinates::HalfPixel | Coordinates::HalfPixelOrFirst => unscaled(at + 0.5) - 0.5,
            Coordinates::HalfPixelSymmetric => {
                input / 2.0 * (1.0 - output / (scale * input)) + unscaled(at + 0.5) - 0.5
            }
            Coordinates::PixelCenter => unscaled(at + 0.5),
            Coordinates::Asymmetric => unscaled(at),
            Coordinates::AlignCorners if self.multiplies_by_step => at * (last / gaps),
            Coordinates::AlignCorners => at * last / gaps,
            Coordinates::Crop { .. } if gaps == 0.0 => 0.5 * (start + end) * last,
            Coordinates::Crop { .. } => start * last + at * (end - start) * last / gaps,
        }
    }

    /// How much narrower the filter's pass band is than the input's.
    fn bandwidth(&self, stretch: &Stretch) -> f64 {
        if self.antialias { stretch.scale.min(1.0).into() } else { 1.0 }
    }

    /// How many inputs make up each output.
    pub(super) fn tap_count(&self, stretch: &Stretch) -> usize {
        let radius = match self.interpolation {
            Interpolation::Nearest(_) => return 1,
            Interpolation::Linear => 1.0,
            Interpolation::Cubic { .. } => 2.0,
        };
        ((radius / self.bandwidth(stretch)).ceil() as usize).saturating_mul(2)
    }

    /// Writes the indices and weights of the inputs that make up the output at `index`.
    pub(super) fn taps(
        &self,
        stretch: &Stretch,
        index: usize,
        indices: &mut [u64],
        weights: &mut [f64],
    ) {
        let (source, last) = (f64::from(self.source(stretch, index)), stretch.input as u64 - 1);
        if let Interpolation::Nearest(rounding) = self.interpolation {
            let nearest = match rounding {
                Rounding::HalfDown => (source - 0.5).ceil(),
                Rounding::HalfUp => (source + 0.5).floor(),
                Rounding::Down => source.floor(),
                Rounding::Up => source.ceil(),
            };
            return indices.fill((nearest as u64).min(last));
        }
        let first = source.floor() + 1.0 - (indices.len() / 2) as f64;
        for (tap, (index, weight)) in indices.iter_mut().zip(&mut *weights).enumerate() {
            let position = first + tap as f64;
            let is_left_out = self.exclude_outside && !(0.0..=last as f64).contains(&position);
            let distance = (position - source) * self.bandwidth(stretch);
            *index = (position as u64).min(last);
            *weight = if is_left_out { 0.0 } else { self.interpolation.weight(distance) };
        }
        let total: f64 = weights.iter().sum();
        if (self.antialias || self.exclude_outside) && total != 0.0 {
            weights.iter_mut().for_each(|weight| *weight /= total);
        }
    }
}
