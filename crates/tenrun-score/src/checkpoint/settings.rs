//! The options that decide what is written for a record, as a checkpoint stores them.
//!
//! To add one, add a field whose `Default` means what jobs did before it existed, and fill it in
//! `new`. Options that only decide which records are read, such as `header`, need none: the
//! checksums of the data show any difference that they make.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use tenrun_image::{Fit, Layout, Preprocessing};
use tenrun_loader::{Loader, Precision};
use tenrun_tensor::json;

use crate::options::Options;
use crate::output_format::OutputEncoding;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub output_format: String,
    pub gzip: bool,
    pub signature: Option<String>,
    pub map: Vec<(String, Vec<String>)>,
    pub keep: Vec<(String, String)>,
    pub batch: Option<usize>,
    /// `K/N`.
    pub shard: Option<String>,
    pub decimal_comma: bool,
    pub dequantize: bool,
    pub top: Option<usize>,
    /// The CRC-32C of the labels, with a line break between each two.
    pub labels: Option<u32>,
    pub no_optimize: bool,
    /// Unless it is exact.
    pub precision: Option<String>,
    pub fetch: Vec<String>,
    pub fetch_all: bool,
    pub columns: Vec<String>,
    /// A text model's prompt and longest input.
    pub text: Option<String>,
    pub images: ImageSettings,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImageSettings {
    /// Such as `crop` or `resize 256`.
    pub fit: Option<String>,
    pub size: Option<[usize; 2]>,
    pub interpolation: Option<String>,
    pub pixels: Option<String>,
    pub mean: Vec<f32>,
    pub std: Vec<f32>,
    pub layout: Option<String>,
    pub bgr: bool,
    pub padding: u8,
}

impl Settings {
    pub fn new(options: &Options, encoding: OutputEncoding, loader: &Loader) -> Self {
        let labels = (!options.labels.is_empty()).then(|| options.labels.join("\n"));
        let (optimizes, precision, fetched) = loader.choices();
        Self {
            output_format: encoding.format.name().into(),
            gzip: encoding.is_gzipped,
            signature: options.signature.clone(),
            map: options.map.clone(),
            keep: options.keep.clone(),
            batch: options.batch.map(usize::from),
            shard: options.shard.map(|shard| shard.to_string()),
            decimal_comma: options.decimal_comma,
            dequantize: options.dequantize,
            top: options.top.map(usize::from),
            labels: labels.map(|text| crc32c::crc32c(text.as_bytes())),
            no_optimize: !optimizes,
            precision: (precision != Precision::Exact).then(|| precision.to_string()),
            fetch: fetched.unwrap_or_default().to_vec(),
            fetch_all: fetched.is_none(),
            columns: options.columns.clone(),
            text: None,
            images: ImageSettings::new(&options.images),
        }
    }

    /// Each option that differs, with its earlier value.
    pub fn changes_from(&self, earlier: &Self) -> Vec<String> {
        let pairs = earlier.by_name().into_iter().zip(self.by_name());
        let describe = |((name, value), _): ((String, String), _)| match &*value {
            "null" => format!("{name} was not set"),
            _ => format!("{name} was {value}"),
        };
        pairs.filter(|(earlier, now)| earlier != now).map(describe).collect()
    }

    /// Each option's name and its value as JSON, in the order of the fields.
    fn by_name(&self) -> Vec<(String, String)> {
        let mut options = Vec::new();
        for text in [serde_json::to_string(self), serde_json::to_string(&self.images)] {
            let add = |name: Cow<str>, value: &str| options.push((name.into(), value.into()));
            _ = json::members(&text.unwrap_or_default(), add);
        }
        options.retain(|(name, _)| name != "images");
        options
    }
}

impl ImageSettings {
    fn new(steps: &Preprocessing) -> Self {
        let fit = (steps.fit != Fit::Auto).then(|| steps.fit.to_string());
        let interpolation = steps.interpolation.map(|filter| filter.to_string());
        let (size, pixels) = (steps.size, steps.pixels.map(|range| range.to_string()));
        let layout = steps.layout.map(|layout| match layout {
            Layout::ChannelsFirst => "nchw".into(),
            Layout::ChannelsLast => "nhwc".into(),
        });
        let (mean, std) = (steps.mean.clone(), steps.std.clone());
        Self {
            fit,
            size,
            interpolation,
            pixels,
            mean,
            std,
            layout,
            bgr: steps.bgr,
            padding: steps.padding,
        }
    }
}
