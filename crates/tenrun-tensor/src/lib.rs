#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

#[cfg(feature = "image")]
pub mod image;
#[cfg(feature = "json")]
pub mod json;
#[cfg(feature = "npy")]
pub mod npy;
#[cfg(feature = "npy")]
pub mod npz;
#[cfg(feature = "proto")]
pub mod proto;
#[cfg(feature = "safetensors")]
pub mod safetensors;

mod aligned;
mod budget;
mod byte_string;
mod cast;
mod convert;
mod display;
mod dtype;
mod element;
mod error;
mod error_kind;
mod growing;
mod interrupt;
mod limits;
mod lossless;
mod narrow;
#[cfg(feature = "ndarray")]
mod ndarray;
mod printable;
mod quantization;
mod scalar;
#[cfg(feature = "serde")]
mod serde;
mod shape;
#[cfg(any(feature = "npy", feature = "safetensors"))]
mod spread;
mod storage;
mod tensor;
mod variant;

pub use budget::{Budget, Reservation, try_vec, try_with_capacity};
pub use byte_string::ByteString;
pub use dtype::DType;
pub use element::{Element, Real};
pub use error::{Error, Result};
pub use error_kind::{Classified, ErrorKind, Setting};
pub use half::{bf16, f16};
pub use interrupt::{CancelToken, Interrupt};
pub use limits::{LimitExceeded, Limits};
pub use narrow::MiniFloat;
pub use num_complex::{Complex32, Complex64};
pub use printable::printable;
pub use quantization::Quantization;
pub use shape::Shape;
pub use tensor::Tensor;
pub use variant::{
    Optional, TensorList, TensorMap, Variant, VariantRegistry, VariantTensorData, VariantValue,
};
