//! Hugging Face's `preprocessor_config.json`, and what it says of the pixels' values.

use std::collections::BTreeMap;

use serde::Deserialize;
use tenrun_graph::{Error, Result, ensure, invalid};
use tenrun_image::Interpolation;
use tenrun_io::ModelFile;
use tenrun_tensor::Setting;

use super::config_sizes::Size;
use super::unstated;

pub const NAME: &str = "preprocessor_config.json";
/// Some hold a table of labels, but none comes near this.
const LARGEST: usize = 1 << 20;

/// A key that is missing or null has the default of the processor's class in Transformers.
#[derive(Debug, Deserialize)]
pub struct Config {
    pub image_processor_type: Option<String>,
    pub feature_extractor_type: Option<String>,

    do_rescale: Option<bool>,
    rescale_factor: Option<f64>,
    /// Whether 1 is subtracted after rescaling.
    #[serde(alias = "offset")]
    rescale_offset: Option<bool>,
    do_normalize: Option<bool>,
    image_mean: Option<Numbers>,
    image_std: Option<Numbers>,
    /// Whether the deviation divides a second time, as in EfficientNet.
    include_top: Option<bool>,
    do_flip_channel_order: Option<bool>,
    do_flip_channels: Option<bool>,

    pub do_resize: Option<bool>,
    pub size: Option<Size>,
    pub max_size: Option<usize>,
    pub resample: Option<u8>,
    pub do_center_crop: Option<bool>,
    pub crop_size: Option<Size>,
    pub crop_pct: Option<f64>,

    #[serde(flatten)]
    pub others: BTreeMap<String, serde_json::Value>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected a number or a list of numbers")]
enum Numbers {
    One(f64),
    Each(Vec<f64>),
}

impl Numbers {
    fn as_slice(&self) -> &[f64] {
        match self {
            Self::One(only) => std::slice::from_ref(only),
            Self::Each(each) => each,
        }
    }
}

impl Config {
    pub fn beside(model: &ModelFile) -> Result<Option<Self>> {
        use tenrun_io::Error::{HttpStatus, NotFound};
        let file = match model.sibling(NAME) {
            // Object stores answer 403 for a file that is not there.
            Err(NotFound { .. } | HttpStatus { status: 400..=404 | 410, .. }) => return Ok(None),
            outcome => outcome?,
        };
        ensure!(file.len() <= LARGEST, "{NAME} has more than {LARGEST} bytes");
        let bytes = file.to_vec()?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        serde_json::from_slice(text).map_err(|cause| invalid!("cannot read {NAME}: {cause}"))
    }

    pub fn is_bgr(&self) -> bool {
        self.do_flip_channel_order.or(self.do_flip_channels) == Some(true)
    }

    pub fn interpolation(&self) -> Option<Interpolation> {
        use Interpolation::{Bicubic, Bilinear, Lanczos, Nearest};
        [Nearest, Lanczos, Bilinear, Bicubic].get(usize::from(self.resample?)).copied()
    }

    /// The mean and deviation for pixels from 0 to 255, unless the file says nothing of the range.
    pub fn normalization(&self) -> Result<Option<(Vec<f32>, Vec<f32>)>> {
        let has_statistics = self.image_mean.is_some() || self.image_std.is_some();
        if !has_statistics && self.do_rescale.is_none() && self.rescale_factor.is_none() {
            return Ok(None);
        }
        let rescales = self.do_rescale != Some(false);
        let factor = if rescales { self.rescale_factor.unwrap_or(1.0 / 255.0) } else { 1.0 };
        let offset = f64::from(rescales && self.rescale_offset == Some(true));
        let normalizes = self.do_normalize.unwrap_or(has_statistics);
        let divisions = i32::from(normalizes) + i32::from(self.include_top == Some(true));
        let mean = if normalizes { required(&self.image_mean, "image_mean")? } else { &[0.0] };
        let std = if divisions > 0 { required(&self.image_std, "image_std")? } else { &[1.0] };

        let mut mean = Vec::from_iter(mean.iter().map(|it| ((it + offset) / factor) as f32));
        let mut std = Vec::from_iter(std.iter().map(|it| (it.powi(divisions) / factor) as f32));
        if self.is_bgr() {
            mean.reverse();
            std.reverse();
        }
        Ok(Some((mean, std)))
    }
}

fn required<'a>(numbers: &'a Option<Numbers>, key: &str) -> Result<&'a [f64], Error> {
    let given = numbers.as_ref().map(Numbers::as_slice).filter(|it| !it.is_empty());
    given.ok_or_else(|| {
        unstated(Setting::PixelRange, format_args!("{NAME} normalizes pixels, but has no {key}"))
    })
}
