//! What a quantized convolution reads and writes.

use super::elementwise::Combination;
use super::encoding::Encoding;
use crate::{Epilogue, Window};

/// What the weights are multiplied by.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// 8-bit levels.
    Bytes(&'a [u8], Encoding),
    /// 16-bit levels around zero, and their scale.
    Words(&'a [i16], f32),
    /// Rows of a matrix product. Each is rounded to 8-bit levels that span it and zero.
    RoundedFloats(&'a [f32]),
}

/// Where the results go.
#[derive(Debug)]
pub enum Output<'a> {
    /// For an input of bytes, and an epilogue with no residual and no activation but a clamp.
    Bytes(&'a mut [u8], Encoding),
    /// The same, with the encoding of the combination's first operand. The bytes are then combined
    /// with as many others, while they are in the cache.
    Combined(&'a mut [u8], &'a Combination, &'a [u8]),
    /// For any input and epilogue.
    Floats(&'a mut [f32]),
    /// For an input of bytes: the sums alone, with no scale or epilogue.
    Sums(&'a mut [i32]),
}

/// All that [`ConvPlan::run`](super::ConvPlan::run) reads.
#[derive(Clone, Copy, Debug)]
pub struct Operands<'a> {
    /// How the weights slide over the input, which is padded with zeros.
    pub window: &'a Window,
    /// Channels-last pixels.
    pub input: Input<'a>,
    /// From [`ConvPlan::pack`](super::ConvPlan::pack).
    pub packed: &'a [u8],
    /// The scale of all weights, or of each output channel's.
    pub scales: &'a [f32],
    /// Applied to the scaled sums.
    pub epilogue: Epilogue<'a>,
}
