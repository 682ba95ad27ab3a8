//! Loads that turn 16-bit floats into vectors of `f32`. No value changes, and a NaN stays one.

use fearless_simd::prelude::*;

use super::Registers;
use crate::simd::{MAX_LANES, Portable};

/// An instruction set's loads of 16-bit floats.
pub(crate) trait Widen: Registers {
    /// # Safety
    /// One value for each lane must be readable at `source`.
    unsafe fn load_f16(self, source: *const u16) -> Self::Vector;

    /// # Safety
    /// One value for each lane must be readable at `source`.
    unsafe fn load_bf16(self, source: *const u16) -> Self::Vector;
}

/// A [`FloatFormat`](crate::FloatFormat) as a type, for loops that are compiled once for each.
pub(crate) trait Stored {
    type Bits: Copy + Default;

    /// # Safety
    /// One value for each lane must be readable at `source`.
    unsafe fn load<S: Widen>(simd: S, source: *const Self::Bits) -> S::Vector;

    /// Loads a vector, or `count` values and zeros if those are fewer.
    ///
    /// # Safety
    /// That many values must be readable at `source`.
    #[inline(always)]
    unsafe fn load_up_to<S: Widen>(simd: S, source: *const Self::Bits, count: usize) -> S::Vector {
        let mut padded = [Self::Bits::default(); MAX_LANES];
        // SAFETY: no more than `count` values are read at `source`, and `padded` holds a vector.
        unsafe {
            if count >= S::LANES {
                return Self::load(simd, source);
            }
            padded.as_mut_ptr().copy_from_nonoverlapping(source, count);
            Self::load(simd, padded.as_ptr())
        }
    }

    /// Converts `source` into `target`, which is as long.
    #[inline(always)]
    fn widen<S: Widen>(simd: S, source: &[Self::Bits], target: &mut [f32]) {
        assert_eq!(source.len(), target.len());
        let (from, to) = (source.as_ptr(), target.as_mut_ptr());
        let (vectors, rest) = (source.len() / S::LANES, source.len() % S::LANES);
        for at in (0..vectors).map(|vector| vector * S::LANES) {
            // SAFETY: both slices hold a whole vector from `at` on.
            unsafe { simd.store_up_to(to.add(at), S::LANES, Self::load(simd, from.add(at))) };
        }
        if rest > 0 {
            let at = vectors * S::LANES;
            // SAFETY: both slices have `rest` values from `at` on.
            unsafe {
                simd.store_up_to(to.add(at), rest, Self::load_up_to(simd, from.add(at), rest))
            };
        }
    }
}

pub(crate) struct F32;
pub(crate) struct F16;
pub(crate) struct BF16;

impl Stored for F32 {
    type Bits = f32;

    #[inline(always)]
    unsafe fn load<S: Widen>(simd: S, source: *const f32) -> S::Vector {
        // SAFETY: the caller vouches for a vector of values at `source`.
        unsafe { simd.load(source) }
    }

    #[inline(always)]
    unsafe fn load_up_to<S: Widen>(simd: S, source: *const f32, count: usize) -> S::Vector {
        // SAFETY: the caller vouches for these values at `source`.
        unsafe { simd.load_up_to(source, count) }
    }
}

impl Stored for F16 {
    type Bits = u16;

    #[inline(always)]
    unsafe fn load<S: Widen>(simd: S, source: *const u16) -> S::Vector {
        // SAFETY: the caller vouches for a vector of values at `source`.
        unsafe { simd.load_f16(source) }
    }
}

impl Stored for BF16 {
    type Bits = u16;

    #[inline(always)]
    unsafe fn load<S: Widen>(simd: S, source: *const u16) -> S::Vector {
        // SAFETY: the caller vouches for a vector of values at `source`.
        unsafe { simd.load_bf16(source) }
    }
}

impl Widen for Portable {
    /// Rust's intrinsic for this instruction is newer than the oldest Rust that tenrun supports.
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    #[inline(always)]
    unsafe fn load_f16(self, source: *const u16) -> Self::Vector {
        let floats: std::arch::aarch64::float32x4_t;
        // SAFETY: the caller vouches for four values, and every CPU with NEON has `fcvtl`.
        unsafe {
            std::arch::asm!(
                "fcvtl {floats:v}.4s, {halves:v}.4h",
                floats = lateout(vreg) floats,
                halves = in(vreg) std::arch::aarch64::vld1_u16(source),
                options(pure, nomem, nostack),
            );
        }
        floats.simd_into(self)
    }

    /// No step has a subnormal operand or result, since those are very slow on some CPUs.
    #[cfg(not(all(target_arch = "aarch64", target_feature = "neon")))]
    #[inline(always)]
    unsafe fn load_f16(self, source: *const u16) -> Self::Vector {
        use fearless_simd::{f32x4, i32x4};
        /// One in the exponent of an `f32`.
        const STEP: i32 = 1 << 23;
        /// The difference between the two formats' exponent biases.
        const REBIAS: i32 = (127 - 15) * STEP;

        let splat = |bits| i32x4::splat(self, bits);
        // SAFETY: the caller vouches for four values at `source`.
        let upper: i32x4<Self> = unsafe { self.load_bf16(source) }.bitcast();
        let (sign, magnitude) = (upper & splat(i32::MIN), (upper & splat(i32::MAX)) >> 3);
        // Infinities and NaN have the largest exponent in both formats.
        let is_finite = magnitude.simd_lt(splat(31 * STEP));
        let normal = magnitude + is_finite.select(splat(REBIAS), splat(2 * REBIAS));
        // A subnormal is given the leading one of the least normal number, which is then subtracted.
        let least = splat(REBIAS + STEP);
        let subnormal =
            (magnitude | least).bitcast::<f32x4<Self>>() - least.bitcast::<f32x4<Self>>();
        (magnitude.simd_lt(splat(STEP)).select(subnormal.bitcast(), normal) | sign).bitcast()
    }

    #[inline(always)]
    unsafe fn load_bf16(self, source: *const u16) -> Self::Vector {
        use fearless_simd::{u16x8, u64x2};
        // SAFETY: the caller vouches for four values at `source`, which are eight bytes.
        let four = unsafe { source.cast::<u64>().read_unaligned() };
        let halves: u16x8<Self> = u64x2::simd_from(self, [four, 0]).bitcast();
        let zeros = u16x8::splat(self, 0);
        let [first, second] =
            if cfg!(target_endian = "little") { [zeros, halves] } else { [halves, zeros] };
        first.zip_low(second).bitcast()
    }
}

#[cfg(target_arch = "x86_64")]
impl Widen for fearless_simd::Avx2 {
    #[inline(always)]
    unsafe fn load_f16(self, source: *const u16) -> Self::Vector {
        use std::arch::x86_64::*;
        // SAFETY: the token proves F16C, and the caller vouches for eight values at `source`.
        unsafe { _mm256_cvtph_ps(_mm_loadu_si128(source.cast())).simd_into(self) }
    }

    #[inline(always)]
    unsafe fn load_bf16(self, source: *const u16) -> Self::Vector {
        use std::arch::x86_64::*;
        // SAFETY: the token proves AVX2, and the caller vouches for eight values at `source`.
        unsafe {
            let words = _mm256_cvtepu16_epi32(_mm_loadu_si128(source.cast()));
            _mm256_castsi256_ps(_mm256_slli_epi32::<16>(words)).simd_into(self)
        }
    }
}
