//! [`Integers`] in AVX2, where sixteen sums take two registers.

use std::arch::asm;
use std::arch::x86_64::*;

use fearless_simd::prelude::*;
use fearless_simd::{Avx2, i16x16, i16x32, i32x8, u8x16, u8x32, u8x64};

use super::{Integers, Rounding, Sums};
use crate::isa::Extension;
use crate::simd::{Lanes, inlined};
use crate::wide::Wide;

/// Gives `vector` back, in a way that the compiler cannot see through.
#[inline]
#[target_feature(enable = "avx2")]
fn opaque(mut vector: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe {
        asm!("/* {0} */", inout(ymm_reg) vector, options(pure, nomem, nostack, preserves_flags))
    };
    vector
}

/// The intrinsic would not be inlined into a kernel that is compiled for AVX2.
///
/// # Safety
/// The CPU must have AVX-VNNI.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn add_quads(mut sums: __m256i, unsigned: __m256i, signed: __m256i) -> __m256i {
    // SAFETY: the caller found the instruction, which touches only these registers.
    unsafe {
        asm!(
            "{{vex}} vpdpbusd {0}, {1}, {2}",
            inout(ymm_reg) sums, in(ymm_reg) unsigned, in(ymm_reg) signed,
            options(pure, nomem, nostack, preserves_flags),
        )
    };
    sums
}

impl Integers for Avx2 {
    const ROOM: usize = 6;
    const PREFERS_PAIRS: bool = true;

    type Spread = i16x16<Self>;

    /// Fours of channels alternate between the halves, so that no shuffle crosses them.
    #[inline(always)]
    fn spread(self, bytes: u8x16<Self>, flip: u8) -> Self::Spread {
        let order = [0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15];
        let order = i16x16::simd_from(self, order) | i16::MIN;
        // SAFETY: the token proves AVX2.
        let words = unsafe {
            _mm256_shuffle_epi8(opaque(_mm256_broadcastsi128_si256(bytes.into())), order.into())
        };
        i16x16::simd_from(self, words) ^ i16::from(flip)
    }

    #[inline(always)]
    fn pair(self, first: Self::Spread, second: Self::Spread) -> i16x32<Self> {
        let (first, second) = (first.into(), second.into());
        // SAFETY: the token proves AVX2.
        let (low, high) =
            unsafe { (_mm256_unpacklo_epi16(first, second), _mm256_unpackhi_epi16(first, second)) };
        i16x16::simd_from(self, low).combine(high)
    }

    #[inline(always)]
    fn pin<V: SimdBase<Self, ByteVector = u8x64<Self>>>(self, vector: V) -> V {
        let (low, high) = vector.to_bytes().split();
        // SAFETY: the token proves AVX2.
        let (low, high) = unsafe { (opaque(low.into()), opaque(high.into())) };
        V::from_bytes(u8x32::simd_from(self, low).combine(high))
    }

    #[inline(always)]
    fn dot_bytes(self, unsigned: i16x32<Self>, signed: i16x32<Self>) -> i16x32<Self> {
        let ((a, b), (v, w)) = (unsigned.split(), signed.split());
        // SAFETY: the token proves AVX2.
        let (low, high) = unsafe {
            (_mm256_maddubs_epi16(a.into(), v.into()), _mm256_maddubs_epi16(b.into(), w.into()))
        };
        i16x16::simd_from(self, low).combine(high)
    }

    #[inline(always)]
    fn dot_signed_bytes(self, left: i16x32<Self>, right: i16x32<Self>) -> i16x32<Self> {
        let ((a, b), (v, w)) = (left.split(), right.split());
        // SAFETY: the token proves AVX2.
        let dot = inlined!(|left, right| unsafe {
            _mm256_maddubs_epi16(_mm256_abs_epi8(left), _mm256_sign_epi8(right, left))
        });
        i16x16::simd_from(self, dot(a.into(), v.into())).combine(dot(b.into(), w.into()))
    }

    #[inline(always)]
    fn has_unsigned_quads(self) -> bool {
        Extension::AvxVnni.is_available()
    }

    #[inline(always)]
    unsafe fn add_unsigned_quads(
        self,
        sums: Sums<Self>,
        unsigned: i16x32<Self>,
        signed: i16x32<Self>,
    ) -> Sums<Self> {
        let ((low, high), (a, b), (v, w)) = (sums.split(), unsigned.split(), signed.split());
        // SAFETY: the token proves AVX2, and the caller found AVX-VNNI.
        let (low, high) = unsafe {
            (add_quads(low.into(), a.into(), v.into()), add_quads(high.into(), b.into(), w.into()))
        };
        i32x8::simd_from(self, low).combine(high)
    }

    /// A shuffle looks up among sixteen entries, and gives zero for an index of 128 or more. So each
    /// row of the table is asked in turn, with the indices of the other rows raised to that.
    #[inline(always)]
    fn look_up(self, table: &[u8; 256], bytes: &[u8; 64]) -> [u8; 64] {
        let mut indices: [__m256i; 2] = bytemuck::cast(*bytes);
        // SAFETY: the token proves AVX2.
        unsafe {
            let mut found = [_mm256_setzero_si256(); 2];
            for row in table.as_chunks::<16>().0 {
                let row = _mm256_broadcastsi128_si256(bytemuck::cast(*row));
                for (found, indices) in found.iter_mut().zip(&mut indices) {
                    let raised = _mm256_adds_epu8(*indices, _mm256_set1_epi8(0x70));
                    *found = _mm256_or_si256(*found, _mm256_shuffle_epi8(row, raised));
                    *indices = opaque(_mm256_sub_epi8(*indices, _mm256_set1_epi8(16)));
                }
            }
            bytemuck::cast(found)
        }
    }

    #[inline(always)]
    fn widen_bytes(self, bytes: u8x16<Self>) -> i16x16<Self> {
        // SAFETY: the token proves AVX2.
        unsafe { _mm256_cvtepu8_epi16(bytes.into()).simd_into(self) }
    }

    /// Each half is widened as it is loaded.
    #[inline(always)]
    fn widen_signed_bytes(self, bytes: &[u8; 32]) -> i16x32<Self> {
        let [low, high]: [__m128i; 2] = bytemuck::cast(*bytes);
        // SAFETY: the token proves AVX2.
        let (low, high) = unsafe { (_mm256_cvtepi8_epi16(low), _mm256_cvtepi8_epi16(high)) };
        i16x16::simd_from(self, low).combine(high)
    }

    #[inline(always)]
    fn widen_to_sums(self, bytes: u8x16<Self>) -> Sums<Self> {
        // SAFETY: the token proves AVX2.
        unsafe {
            let low = _mm256_cvtepu8_epi32(bytes.into());
            let high = _mm256_cvtepu8_epi32(_mm_srli_si128::<8>(bytes.into()));
            i32x8::simd_from(self, low).combine(high)
        }
    }

    #[inline(always)]
    fn round_to_bytes(self, [a, b, c, d]: [Wide<Self>; 4], rounding: Rounding) -> u8x64<Self> {
        let Rounding { most, repeated: [zero, lowest, flip], .. } = rounding;
        // SAFETY: the token proves AVX2.
        unsafe {
            // NaN and what is far too low convert to the least integer.
            let words = inlined!(|steps: Wide<Self>| {
                let (low, high) = self.at_most(steps, most).split();
                let (low, high) = (_mm256_cvtps_epi32(low.into()), _mm256_cvtps_epi32(high.into()));
                _mm256_adds_epi16(_mm256_packs_epi32(low, high), _mm256_set1_epi32(zero))
            });
            let bytes = inlined!(|first, second| {
                let mixed = _mm256_packus_epi16(words(first), words(second));
                let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
                let levels = _mm256_permutevar8x32_epi32(mixed, order);
                let held = _mm256_max_epu8(levels, _mm256_set1_epi32(lowest));
                u8x32::simd_from(self, _mm256_xor_si256(held, _mm256_set1_epi32(flip)))
            });
            bytes(a, b).combine(bytes(c, d))
        }
    }
}
