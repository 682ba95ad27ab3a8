#![doc = include_str!("../README.md")]

mod adopt;
mod append;
mod bools;
mod budget;
mod byte_string;
mod cast;
mod convert;
mod display;
mod dtype;
mod element;
mod equality;
mod error;
mod error_kind;
mod formats;
mod hand_over;
mod interrupt;
mod limits;
mod lossless;
mod narrow;
#[cfg(feature = "ndarray")]
mod ndarray;
mod pace;
mod printable;
mod quantization;
mod rounding;
mod scalar;
#[cfg(feature = "serde")]
mod serde;
mod shape;
mod storage;
mod tensor;
mod variant;
mod view;

pub use budget::{Budget, Reservation, try_vec, try_with_capacity};
pub use byte_string::ByteString;
pub use dtype::DType;
pub use element::{Element, Real};
pub use error::{Error, Result};
pub use error_kind::{Classified, ErrorKind, Setting};
pub use formats::*;
pub use half::{bf16, f16};
pub use interrupt::{CancelToken, Interrupt};
pub use limits::{LimitExceeded, Limits};
pub use narrow::MiniFloat;
pub use num_complex::{Complex32, Complex64};
pub use pace::{in_pieces, pace};
pub use printable::printable;
pub use quantization::Quantization;
pub use shape::Shape;
#[doc(hidden)]
pub use storage::{DeviceMemory, Shelf};
pub use tensor::Tensor;
pub use variant::{
    Optional, TensorList, TensorMap, Variant, VariantRegistry, VariantTensorData, VariantValue,
};
pub use view::TensorView;
