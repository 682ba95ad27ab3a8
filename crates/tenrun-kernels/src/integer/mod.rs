//! Kernels for integers that stand for real numbers. Sums of products are exact; they are then
//! scaled in `f32` and rounded once, halves to even.

mod amx;
mod depthwise;
mod elementwise;
mod finish;
mod lanes;
mod layer;
mod left;
mod pack;
mod pooling;
mod product;
mod rows;
mod tile;
mod turn;

pub use elementwise::{Combination, combine, dequantize, look_up, quantize, quantize_words, range};
pub use layer::{Input, Layer, Method, Operands, Output};
pub use pooling::pool;
pub use rows::round_rows;

/// How bytes stand for real numbers: `scale * (level - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    /// The distance between levels.
    pub scale: f32,
    /// The level of zero, as a byte.
    pub zero_point: u8,
    /// Whether a byte is an `i8`.
    pub signed: bool,
}

impl Encoding {
    /// Kernels work on unsigned levels: a byte, with this bit flipped.
    fn flip(self) -> u8 {
        if self.signed { 0x80 } else { 0 }
    }

    /// The unsigned level of zero.
    pub fn zero(self) -> u8 {
        self.zero_point ^ self.flip()
    }
}
