//! Kernels for quantized tensors.
//!
//! A quantized tensor holds small integers, its *levels*. A level stands for the real number
//! `scale * (level - zero_point)`; see [`Encoding`].
//!
//! # A convolution or a matrix product
//!
//! Each output is `Σ (level - zero_point) * weight`, scaled. The loops compute `Σ level * weight`,
//! which CPUs have instructions for, and start that sum at `-zero_point * Σ weight`, which is known
//! from packing. The sum is exact. It is then scaled in `f32`, and rounded once, halves to even.
//!
//! Outputs are computed sixteen channels at a time, as sixteen 32-bit sums. The packed weights of
//! those channels are a *panel*. A panel is made of *blocks* of 64 bytes: four bytes for each
//! channel, which is what one multiply-add instruction takes. A *word* here has 16 bits, and a
//! *quad* is four bytes that are multiplied and added as one dot product.
//!
//! # The files
//!
//! Each uses only those above it.
//!
//! | File | Job |
//! |---|---|
//! | `encoding`, `operands`, `plan` | the public descriptions of data and of methods |
//! | `lanes`, `panel` | the vector operations of each instruction set, and the sizes of a tile |
//! | `elementwise`, `rows`, `pooling`, `sums` | the kernels that have no weights |
//! | `finish`, `job` | from sums to outputs; what a running convolution works on |
//! | `dense`, `depthwise` | the two families of convolution, each with its packing |
//! | `conv` | the entry points of [`ConvPlan`]: choose a method, pack, run |

mod conv;
mod dense;
mod depthwise;
mod elementwise;
mod encoding;
mod finish;
mod job;
pub(crate) mod lanes;
mod operands;
mod panel;
mod plan;
mod pooling;
mod rows;
mod sums;

pub use elementwise::{Combination, combine, dequantize, look_up, quantize, quantize_words, range};
pub use encoding::Encoding;
pub use operands::{Input, Operands, Output};
pub use plan::{ConvPlan, Method};
pub use pooling::pool;
pub use rows::round_rows;
pub use sums::sum;
