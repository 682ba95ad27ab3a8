//! The number formats that weights may be kept in. Sums are always `f32`.

use crate::{Cpu, Isa};

/// How a floating-point number is stored. Every value of each format is also an `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatFormat {
    /// IEEE single precision.
    F32,
    /// IEEE half precision: 5 bits of exponent and 10 of fraction.
    F16,
    /// bfloat16: the upper half of an `f32`.
    BF16,
}

impl FloatFormat {
    /// Whether weights of this format cost next to nothing to widen. float16 does not with SSE2 or
    /// WebAssembly, where it makes a product with one row about five times as slow as `f32`.
    pub fn is_cheap_to_widen(self, cpu: &Cpu) -> bool {
        self != Self::F16 || cpu.isa() > Isa::Portable || cfg!(target_arch = "aarch64")
    }

    /// The bytes in one value.
    pub(crate) fn size(self) -> usize {
        if self == Self::F32 { 4 } else { 2 }
    }
}

/// Values in any [`FloatFormat`]. Those of 16 bits are given as their bit patterns.
#[derive(Clone, Copy, Debug)]
pub enum FloatSlice<'a> {
    /// See [`FloatFormat::F32`].
    F32(&'a [f32]),
    /// See [`FloatFormat::F16`].
    F16(&'a [u16]),
    /// See [`FloatFormat::BF16`].
    BF16(&'a [u16]),
}

impl FloatSlice<'_> {
    /// How the values are stored.
    pub fn format(&self) -> FloatFormat {
        match self {
            Self::F32(_) => FloatFormat::F32,
            Self::F16(_) => FloatFormat::F16,
            Self::BF16(_) => FloatFormat::BF16,
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F16(bits) | Self::BF16(bits) => bits.len(),
        }
    }

    pub(crate) fn as_ptr(&self) -> *const u8 {
        match self {
            Self::F32(values) => values.as_ptr().cast(),
            Self::F16(bits) | Self::BF16(bits) => bits.as_ptr().cast(),
        }
    }
}
