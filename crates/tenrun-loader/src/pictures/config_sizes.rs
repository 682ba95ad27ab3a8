//! The resizing and cropping that a `preprocessor_config.json` asks for.

use serde::Deserialize;
use serde_json::Value;
use tenrun_graph::Result;
use tenrun_image::{Fit, Image, Preprocessing};
use tenrun_tensor::Setting;

use super::config::{Config, NAME};
use super::unstated;

/// These switches concern labels, or do what is done anyway.
const HARMLESS: [&str; 3] = ["do_convert_rgb", "do_convert_annotations", "do_reduce_labels"];
/// These keys change the size in ways that are not followed here.
const UNHANDLED: [&str; 5] =
    ["keep_aspect_ratio", "size_divisor", "pad_size", "min_pixels", "image_grid_pinpoints"];
/// Where others scale the short side before they crop, these stretch to a square.
const STRETCH_BEFORE_CROPPING: [&str; 5] = ["Beit", "DeiT", "EfficientNet", "Flava", "Perceiver"];
/// From this size on, ConvNeXt's processor stretches and does not crop.
const CONVNEXT_STRETCHES_FROM: usize = 384;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged)]
pub enum Size {
    Side(usize),
    Pair([usize; 2]),
    Exact { height: usize, width: usize },
    Edges { shortest_edge: usize, longest_edge: Option<usize> },
    Unknown(serde::de::IgnoredAny),
}

impl Size {
    fn height_and_width(self) -> Option<[usize; 2]> {
        match self {
            Self::Side(side) => Some([side; 2]),
            Self::Pair([height, width]) | Self::Exact { height, width } => Some([height, width]),
            Self::Edges { .. } | Self::Unknown(_) => None,
        }
    }
}

impl Config {
    /// Sets the fit and the size, for an input that fixes the `declared` height and width.
    pub fn set_resizing(
        &self,
        image: &Image,
        declared: [Option<usize>; 2],
        steps: &mut Preprocessing,
    ) -> Result<()> {
        if let Some(key) = self.unhandled_key() {
            return Err(unhandled(key));
        }
        let own = [image.height(), image.width()];
        let (resized, cropped) = self.sizes(own)?;
        let free = steps.size.or(cropped).unwrap_or(resized);
        let input = [0, 1].map(|axis| declared[axis].unwrap_or(free[axis]));
        steps.size = Some(input);
        // A model that was exported at another size still sees the same part of the picture.
        steps.fit = cropped.map_or(Fit::Stretch, |cropped| {
            Fit::Resize([0, 1].map(|axis| scaled(resized[axis], input[axis], cropped[axis])))
        });
        Ok(())
    }

    fn unhandled_key(&self) -> Option<&str> {
        // DETR's padding only evens out a batch.
        let pads_batches = matches!(self.size, Some(Size::Edges { longest_edge: Some(_), .. }));
        let matters = |key: &str| match key {
            "do_pad" => !pads_batches && self.max_size.is_none(),
            _ => UNHANDLED.contains(&key) || key.starts_with("do_") && !HARMLESS.contains(&key),
        };
        let is_set = |value: &Value| !matches!(value, Value::Null | Value::Bool(false));
        let other = self.others.iter().find(|(key, value)| matters(key) && is_set(value));
        let filter =
            (self.resample.is_some() && self.interpolation().is_none()).then_some("resample");
        // LeViT's processor enlarges its size by a factor that the file does not hold.
        other.map(|(key, _)| key.as_str()).or(filter).or(self.is_a("Levit").then_some("size"))
    }

    /// The height and width that a picture is resized to, and any that it is then cropped to.
    fn sizes(&self, own: [usize; 2]) -> Result<([usize; 2], Option<[usize; 2]>)> {
        let cropped = self.crop_size.filter(|_| self.do_center_crop != Some(false));
        let cropped = cropped.map(|it| it.height_and_width().ok_or_else(|| unhandled("crop_size")));
        let cropped = cropped.transpose()?;
        let Some(size) = self.size.filter(|_| self.do_resize != Some(false)) else {
            return Ok((own, cropped));
        };
        let side_is_short = self.crop_pct.is_some()
            || self.max_size.is_some()
            || cropped.is_some() && !STRETCH_BEFORE_CROPPING.iter().any(|class| self.is_a(class));
        let (shortest, longest) = match size {
            Size::Side(side) if side_is_short => (side, self.max_size),
            Size::Edges { shortest_edge, longest_edge } => (shortest_edge, longest_edge),
            _ => {
                let size = size.height_and_width().ok_or_else(|| unhandled("size"))?;
                return Ok((size.map(|side| self.before_cropping(side)), cropped));
            }
        };
        Ok(match (self.crop_pct, cropped) {
            (None, _) => (with_short_side(own, shortest, longest), cropped),
            (Some(_), None) if shortest >= CONVNEXT_STRETCHES_FROM => ([shortest; 2], None),
            (Some(_), _) => {
                let resized = with_short_side(own, self.before_cropping(shortest), longest);
                (resized, cropped.or(Some([shortest; 2])))
            }
        })
    }

    fn before_cropping(&self, side: usize) -> usize {
        self.crop_pct.map_or(side, |kept| (side as f64 / kept) as usize)
    }

    fn is_a(&self, class: &str) -> bool {
        let own = self.image_processor_type.as_ref().or(self.feature_extractor_type.as_ref());
        own.is_some_and(|name| name.starts_with(class))
    }
}

/// `own` with its short side at `shortest`, or less if the long side would pass `longest`.
fn with_short_side(own: [usize; 2], shortest: usize, longest: Option<usize>) -> [usize; 2] {
    let (short, long) = (own[0].min(own[1]), own[0].max(own[1]));
    match longest.filter(|&longest| scaled(long, shortest, short) > longest) {
        Some(longest) => own.map(|side| {
            (side as f64 * longest as f64 / long as f64).round_ties_even().max(1.0) as usize
        }),
        None => own.map(|side| scaled(side, shortest, short)),
    }
}

/// `length * times / over`, rounded down.
fn scaled(length: usize, times: usize, over: usize) -> usize {
    (length as f64 * times as f64 / over as f64) as usize
}

fn unhandled(key: &str) -> tenrun_graph::Error {
    unstated(Setting::Fit, format_args!("tenrun cannot resize as {key:?} in {NAME} asks"))
}
