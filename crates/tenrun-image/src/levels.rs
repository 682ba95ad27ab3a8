//! The input element that each pixel level becomes.

use tenrun_tensor::{DType, Error, Quantization, Result, Setting, Tensor};

use crate::{PixelRange, Preprocessing};

pub(crate) const LEVELS: usize = 256;

/// For red, green and blue from 0 to 1.
const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const IMAGENET_DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

impl Preprocessing {
    /// The input element for each channel and pixel level.
    pub(crate) fn table(
        &self,
        channels: usize,
        dtype: DType,
        quantization: Option<&Quantization>,
    ) -> Result<Tensor> {
        let reals = self.reals(channels)?;
        let raw = !self.states_range();
        match (dtype, quantization) {
            (DType::U8, _) if raw => reals.cast(dtype),
            (DType::I8, _) if raw => reals.quantize(dtype, &Quantization::per_tensor(1.0, -128)),
            (_, Some(quantization)) if dtype.is_integer() => {
                reals.quantize(dtype, &Quantization { axis: 0, ..quantization.clone() })
            }
            _ if dtype.is_float() || dtype.is_integer() => reals.convert_to(dtype).map_err(|_| {
                Error::Unsupported(format!("{dtype} cannot hold the pixels in this range"))
            }),
            _ => Err(Error::Unsupported(format!("an image cannot be a {dtype} input"))),
        }
    }

    /// Whether the mean or deviation has a value for each of three colours.
    pub(crate) fn needs_colour(&self) -> bool {
        self.pixels == Some(PixelRange::ImageNet) || self.mean.len() == 3 || self.std.len() == 3
    }

    fn reals(&self, channels: usize) -> Result<Tensor> {
        let (mean, std) = self.mean_and_deviation(channels)?;
        let in_range = |level: f32| match self.pixels {
            None | Some(PixelRange::ZeroTo255) => level,
            Some(PixelRange::ZeroToOne | PixelRange::ImageNet) => level / 255.0,
            Some(PixelRange::MinusOneToOne) => (level - 127.5) / 127.5,
        };
        Tensor::from_fn([channels, LEVELS], |at| {
            (in_range((at % LEVELS) as f32) - mean[at / LEVELS]) / std[at / LEVELS]
        })
    }

    fn mean_and_deviation(&self, channels: usize) -> Result<(Vec<f32>, Vec<f32>)> {
        if self.pixels == Some(PixelRange::ImageNet) {
            return self.imagenet(channels);
        }
        let mean = per_channel("mean", &self.mean, 0.0, channels)?;
        let std = per_channel("standard deviation", &self.std, 1.0, channels)?;
        if std.contains(&0.0) {
            return Err(Error::Malformed("the standard deviation must not be 0".into()));
        }
        // Among 256 levels, a mean or a deviation of less than one level makes no sense.
        let is_fraction = |value: &f32| *value != 0.0 && value.abs() < 1.0;
        if self.pixels.is_none() && mean.iter().chain(&std).any(is_fraction) {
            let reason = format!(
                "the mean {mean:?} and deviation {std:?} look meant for pixels from 0 to 1, but \
                 would be applied to 0 to 255"
            );
            return Err(Error::Unstated { setting: Setting::PixelRange, reason });
        }
        Ok((mean, std))
    }

    fn imagenet(&self, channels: usize) -> Result<(Vec<f32>, Vec<f32>)> {
        if !self.mean.is_empty() || !self.std.is_empty() {
            let reason = "the imagenet range has its own mean and deviation, so give no others";
            return Err(Error::Malformed(reason.into()));
        }
        if channels != 3 {
            return Err(Error::Malformed("the imagenet range needs an input of 3 colours".into()));
        }
        let in_order = |[red, green, blue]: [f32; 3]| match self.bgr {
            true => vec![blue, green, red],
            false => vec![red, green, blue],
        };
        Ok((in_order(IMAGENET_MEAN), in_order(IMAGENET_DEVIATION)))
    }
}

fn per_channel(what: &str, given: &[f32], default: f32, channels: usize) -> Result<Vec<f32>> {
    match *given {
        _ if given.iter().any(|value| !value.is_finite()) => {
            Err(Error::Malformed(format!("the {what} {given:?} is not finite")))
        }
        [] => Ok(vec![default; channels]),
        [only] => Ok(vec![only; channels]),
        _ if given.len() == channels => Ok(given.to_vec()),
        _ => Err(Error::Malformed(format!(
            "the {what} has {} values, but the input's channels number {channels}",
            given.len()
        ))),
    }
}
