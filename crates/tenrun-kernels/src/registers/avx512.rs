//! [`Registers`] in the AVX-512 that Skylake has, for which fearless_simd has no token.

use std::arch::x86_64::*;
use std::ops::{Add, AddAssign, Mul, Sub};

use super::{Registers, Widen};

/// Proves that the CPU has AVX2, and the parts of AVX-512 that Skylake has.
#[derive(Clone, Copy)]
pub(crate) struct Avx512Core(());

impl Avx512Core {
    pub(crate) fn is_supported() -> bool {
        fearless_simd::Level::new().as_avx2().is_some()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
    }

    /// # Safety
    /// [`Avx512Core::is_supported`] must hold.
    pub(crate) unsafe fn assume_supported() -> Self {
        Self(())
    }
}

/// Only [`Avx512Core`] makes these, so each proves the same.
#[derive(Clone, Copy)]
pub(crate) struct Floats(__m512);

impl Registers for Avx512Core {
    type Vector = Floats;

    #[inline(always)]
    fn compile<R>(self, body: impl FnOnce() -> R) -> R {
        // With all that fearless_simd's AVX2 has, so that its functions are inlined too.
        #[inline]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        #[target_feature(enable = "bmi1,bmi2,cmpxchg16b,fxsr,lzcnt,movbe,popcnt,xsave")]
        fn compiled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the token proves these.
        unsafe { compiled(body) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Floats {
        // SAFETY: the token proves AVX-512.
        Floats(unsafe { _mm512_set1_ps(value) })
    }

    #[inline(always)]
    fn mul_add(self, left: Floats, right: Floats, sum: Floats) -> Floats {
        // SAFETY: the token proves AVX-512.
        Floats(unsafe { _mm512_fmadd_ps(left.0, right.0, sum.0) })
    }

    #[inline(always)]
    fn at_least(self, value: Floats, bound: f32) -> Floats {
        // SAFETY: the token proves AVX-512.
        Floats(unsafe { _mm512_max_ps(self.splat(bound).0, value.0) })
    }

    #[inline(always)]
    fn at_most(self, value: Floats, bound: f32) -> Floats {
        // SAFETY: the token proves AVX-512.
        Floats(unsafe { _mm512_min_ps(self.splat(bound).0, value.0) })
    }

    #[inline(always)]
    fn total(self, vector: Floats) -> f32 {
        // SAFETY: the token proves AVX-512.
        unsafe { _mm512_reduce_add_ps(vector.0) }
    }

    #[inline(always)]
    unsafe fn load_up_to(self, source: *const f32, count: usize) -> Floats {
        // SAFETY: the token proves AVX-512, and masked lanes are not read.
        Floats(unsafe {
            match count {
                Self::LANES.. => _mm512_loadu_ps(source),
                _ => _mm512_maskz_loadu_ps((1 << count) - 1, source),
            }
        })
    }

    #[inline(always)]
    unsafe fn store_up_to(self, target: *mut f32, count: usize, vector: Floats) {
        // SAFETY: the token proves AVX-512, and masked lanes are not written.
        unsafe {
            match count {
                Self::LANES.. => _mm512_storeu_ps(target, vector.0),
                _ => _mm512_mask_storeu_ps(target, (1 << count) - 1, vector.0),
            }
        }
    }
}

impl Widen for Avx512Core {
    #[inline(always)]
    unsafe fn load_f16(self, source: *const u16) -> Floats {
        // SAFETY: the token proves AVX-512, and the caller vouches for 16 values at `source`.
        Floats(unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(source.cast())) })
    }

    #[inline(always)]
    unsafe fn load_bf16(self, source: *const u16) -> Floats {
        // SAFETY: the token proves AVX-512, and the caller vouches for 16 values at `source`.
        Floats(unsafe {
            let words = _mm512_cvtepu16_epi32(_mm256_loadu_si256(source.cast()));
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(words))
        })
    }
}

impl Add for Floats {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        // SAFETY: the operands prove AVX-512.
        Self(unsafe { _mm512_add_ps(self.0, other.0) })
    }
}

impl AddAssign for Floats {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Floats {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        // SAFETY: the operands prove AVX-512.
        Self(unsafe { _mm512_sub_ps(self.0, other.0) })
    }
}

impl Mul<f32> for Floats {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        // SAFETY: the vector proves AVX-512.
        Self(unsafe { _mm512_mul_ps(self.0, _mm512_set1_ps(factor)) })
    }
}
