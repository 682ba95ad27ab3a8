//! The options that decide what is written for a record, as a checkpoint stores them.
//!
//! To add one, add a field whose `Default` means what jobs did before it existed, and fill it in
//! `new`. Options that only decide which records are read, such as `header`, need none: the
//! checksums of the data show any difference that they make.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tenrun_image::{Fit, Layout, Preprocessing};
use tenrun_loader::Loader;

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
    pub fetch: Vec<String>,
    pub fetch_all: bool,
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
        let (optimizes, fetched) = loader.choices();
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
            fetch: fetched.unwrap_or_default().to_vec(),
            fetch_all: fetched.is_none(),
            images: ImageSettings::new(&options.images),
        }
    }

    /// Each option that differs, with its earlier value.
    pub fn changes_from(&self, earlier: &Self) -> Vec<String> {
        let now = self.by_name();
        let changed = earlier.by_name().into_iter().filter(|(name, it)| now.get(name) != Some(it));
        let describe = |(name, value)| match value {
            Value::Null => format!("{name} was not set"),
            _ => format!("{name} was {value}"),
        };
        changed.map(describe).collect()
    }

    fn by_name(&self) -> Map<String, Value> {
        let Ok(Value::Object(mut all)) = serde_json::to_value(self) else { return Map::new() };
        if let Some(Value::Object(images)) = all.remove("images") {
            all.extend(images);
        }
        all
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
