//! Integers that stand for real numbers: `real = scale * (level - zero_point)`.

pub(crate) mod blocked;
mod digits;
mod dynamic;
pub(crate) mod encoding;
mod granularity;
mod integer;
mod layer;
mod linear;
mod rows;
pub(crate) mod weights;

pub use blocked::{BlockedMatMul, BlockedMatrix};
pub use digits::{Digits, PackDigits, UnpackDigits};
pub use dynamic::DynamicQuantize;
pub use encoding::{encoding_of, is_byte};
pub use granularity::Granularity;
pub use integer::{IntegerConv, IntegerMatMul};
pub use layer::QuantizedLayer;
pub use linear::{Dequantize, Quantize};
pub use rows::RoundRows;
pub use tenrun_kernels::integer::Encoding;
