use std::collections::BTreeMap;

use crate::Signature;

/// What a model file says about itself.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Metadata {
    /// Producer, version, description and whatever else the file holds, as text.
    pub properties: BTreeMap<String, String>,
    /// The entries that the model's author added, such as ONNX's `metadata_props`. They are among
    /// the `properties` too.
    pub custom: BTreeMap<String, String>,
    /// The name of each class; empty if the file has none.
    pub labels: Vec<String>,
    /// What to subtract from an image's 0 to 255 pixels: no value, one, or one for each channel.
    pub pixel_mean: Vec<f32>,
    /// What to divide the pixels by after that.
    pub pixel_deviation: Vec<f32>,
}

/// A description of a model file, which can be had even if the model cannot run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The format and its version, in words.
    pub format: String,
    /// The signatures, as declared.
    pub signatures: Vec<Signature>,
    /// How often the file uses each of its format's operators.
    pub operators: BTreeMap<String, usize>,
    /// The operators that have no rule, each with its domain and version where it has them.
    pub unsupported: Vec<String>,
    /// The stored size of the weights.
    pub weight_bytes: u64,
    /// What the file says about itself.
    pub metadata: Metadata,
}
