//! Entries of a weights manifest.

use serde::{Deserialize, Serialize};
use tenrun_tensor::DType;

/// Describes one weight.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WeightSpec {
    /// The name of its graph node, or `layer/weight`.
    pub name: String,
    /// The size of each axis.
    pub shape: Vec<usize>,
    /// The type of its elements once decoded.
    pub dtype: WeightType,
    /// How the elements are stored, if not as `dtype`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantization: Option<WeightQuantization>,
    /// `optimizer` for training state, which is no part of the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

impl WeightSpec {
    /// A weight that is stored as it is.
    pub fn new(name: &str, dtype: WeightType, shape: impl Into<Vec<usize>>) -> Self {
        Self { name: name.to_owned(), shape: shape.into(), dtype, quantization: None, group: None }
    }
}

/// The element types that TF.js has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WeightType {
    /// Four bytes.
    Float32,
    /// Four bytes.
    Int32,
    /// One byte.
    Bool,
    /// A real and an imaginary `f32`.
    Complex64,
    /// A `u32` byte count, then the bytes.
    String,
}

impl WeightType {
    pub(crate) const ALL: [Self; 5] =
        [Self::Float32, Self::Int32, Self::Bool, Self::Complex64, Self::String];
}

impl From<WeightType> for DType {
    fn from(dtype: WeightType) -> Self {
        match dtype {
            WeightType::Float32 => Self::F32,
            WeightType::Int32 => Self::I32,
            WeightType::Bool => Self::Bool,
            WeightType::Complex64 => Self::Complex64,
            WeightType::String => Self::String,
        }
    }
}

/// A narrower form in which a weight is stored. A stored integer `q` means `q * scale + min`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "dtype", rename_all = "lowercase")]
#[allow(missing_docs, reason = "the type's formula explains the fields")]
#[non_exhaustive]
pub enum WeightQuantization {
    /// One byte, for float32 or int32 weights.
    Uint8 { scale: f64, min: f64 },
    /// Two bytes, for float32 or int32 weights.
    Uint16 { scale: f64, min: f64 },
    /// An IEEE half, for float32 weights.
    Float16,
}
