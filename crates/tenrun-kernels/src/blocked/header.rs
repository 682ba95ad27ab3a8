//! The scales and zero points that come before a block's levels.
//!
//! As `f32`, scales are a fifth of all that a product with 4-bit weights reads. But most began as
//! `float16` or `bfloat16`, and zero points as small integers. All those fit a *short* float of 16
//! bits, whose five bits of exponent count down from the largest in the matrix. It is used only if no
//! number changes.

use fearless_simd::prelude::*;
use fearless_simd::{i32x8, u32x16};

use super::PANEL;
use crate::wide::Wide;

const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
const GREATEST_SHORT_EXPONENT: u32 = 31;
/// Where a short float's bits lie in an `f32`: the sign, the exponent's low five, the fraction's top ten.
const SHORT_BITS: u32 = 0x8fff_e000;

/// How a block holds one number for each column of its panel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Numbers {
    /// It holds none, since all are this one.
    All(f32),
    /// As short floats, which this power of two multiplies. Word `i` has columns `i` and `i + 8`.
    Short(f32),
    Full,
}

impl Numbers {
    /// The smallest form that holds each of `values` exactly.
    pub(super) fn holding(values: impl Iterator<Item = f32> + Clone) -> Self {
        let exponent = |value: f32| value.abs().to_bits() >> FRACTION_BITS;
        let greatest = values.clone().map(exponent).max().unwrap_or(0);
        let shift = greatest.saturating_sub(GREATEST_SHORT_EXPONENT);
        let fits = |value: f32| {
            value == 0.0
                || exponent(value) > shift
                    && value.to_bits().trailing_zeros() >= SHORT_BITS.trailing_zeros()
        };
        let factor = f32::from_bits((127 + shift.min(128)) << FRACTION_BITS);
        if factor.is_finite() && { values }.all(fits) { Self::Short(factor) } else { Self::Full }
    }

    pub(super) fn to_words(self) -> [u32; 2] {
        match self {
            Self::All(number) => [0, number.to_bits()],
            Self::Short(factor) => [1, factor.to_bits()],
            Self::Full => [2, 0],
        }
    }

    pub(super) fn from_words([form, bits]: [u32; 2]) -> Option<Self> {
        let number = f32::from_bits(bits);
        [Self::All(number), Self::Short(number), Self::Full].get(form as usize).copied()
    }

    /// The words that a block spends on them.
    #[inline(always)]
    pub(super) fn len(self) -> usize {
        match self {
            Self::All(_) => 0,
            Self::Short(_) => PANEL / 2,
            Self::Full => PANEL,
        }
    }

    /// Adds one column's number to `words`, which began as zeros.
    pub(super) fn write(self, words: &mut [u32], column: usize, value: f32) {
        match self {
            Self::All(_) => {}
            Self::Short(factor) => {
                let magnitude = (value.abs() / factor).to_bits();
                let short = u32::from(value.is_sign_negative()) << 15
                    | magnitude >> SHORT_BITS.trailing_zeros();
                words[column % 8] |= short << (column / 8 * 16);
            }
            Self::Full => words[column] = value.to_bits(),
        }
    }

    /// The numbers at the start of `words`.
    #[inline(always)]
    pub(super) fn read<S: Simd>(self, simd: S, words: &[u32]) -> Wide<S> {
        match self {
            Self::All(value) => Wide::splat(simd, value),
            Self::Short(factor) => {
                let pairs = i32x8::from_slice(simd, bytemuck::cast_slice(&words[..PANEL / 2]));
                let bits = (pairs << 16).combine(pairs) >> 3 & SHORT_BITS as i32;
                bits.bitcast::<Wide<S>>() * factor
            }
            Self::Full => u32x16::from_slice(simd, &words[..PANEL]).bitcast(),
        }
    }
}
