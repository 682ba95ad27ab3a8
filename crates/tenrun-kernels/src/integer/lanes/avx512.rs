//! [`Integers`] in Ice Lake's AVX-512, which has dot products of bytes (VNNI) and masked loads.

use std::arch::x86_64::*;

use fearless_simd::prelude::*;
use fearless_simd::{Avx512, i16x16, i16x32, u8x16, u8x64};

use super::{BLOCK_BYTES, Integers, Rounding, Sums};
use crate::simd::{Lanes, inlined};
use crate::wide::{WIDE, Wide};

impl Integers for Avx512 {
    const ROOM: usize = 24;

    type Spread = Sums<Self>;

    #[inline(always)]
    fn spread(self, bytes: u8x16<Self>, flip: u8) -> Self::Spread {
        self.widen_to_sums(bytes ^ flip)
    }

    #[inline(always)]
    fn pair(self, first: Self::Spread, second: Self::Spread) -> i16x32<Self> {
        (first | second << 16).bitcast()
    }

    #[inline(always)]
    fn add_quads(
        self,
        sums: Sums<Self>,
        unsigned: i16x32<Self>,
        signed: i16x32<Self>,
    ) -> Sums<Self> {
        // SAFETY: the token proves VNNI.
        unsafe { _mm512_dpbusd_epi32(sums.into(), unsigned.into(), signed.into()).simd_into(self) }
    }

    #[inline(always)]
    fn stack<const PANELS: usize>(
        self,
        [a, b, c]: [u8x64<Self>; 3],
        flip: u8,
    ) -> [i16x32<Self>; PANELS] {
        let (a, b, c) = ((a ^ flip).into(), (b ^ flip).into(), (c ^ flip).into());
        // SAFETY: the token proves AVX-512 with VBMI.
        unsafe {
            let halves = [_mm512_shuffle_i64x2::<0x44>(a, b), _mm512_shuffle_i64x2::<0xee>(a, b)];
            let mut stacks = [i16x32::splat(self, 0); PANELS];
            for (panel, stack) in stacks.iter_mut().enumerate() {
                let first =
                    0x0040_2000 + (panel % 2 * WIDE * 0x0101 + panel * WIDE * 0x01_0000) as i32;
                let order = Sums::from_fn(self, |channel| first + channel as i32 * 0x0001_0101);
                *stack =
                    _mm512_permutex2var_epi8(halves[panel / 2], order.into(), c).simd_into(self);
            }
            stacks
        }
    }

    /// A permutation looks up among 128 entries, and the top bit chooses between two.
    #[inline(always)]
    fn look_up(self, table: &[u8; 256], bytes: &[u8; BLOCK_BYTES]) -> [u8; BLOCK_BYTES] {
        let quarter = inlined!(|at: usize| self.read_block(&table[at * BLOCK_BYTES..]).into());
        let indices = self.read_block(bytes).into();
        // SAFETY: the token proves AVX-512 with VBMI.
        let found: u8x64<Self> = unsafe {
            let low = _mm512_permutex2var_epi8(quarter(0), indices, quarter(1));
            let high = _mm512_permutex2var_epi8(quarter(2), indices, quarter(3));
            _mm512_mask_blend_epi8(_mm512_movepi8_mask(indices), low, high).simd_into(self)
        };
        found.to_array()
    }

    #[inline(always)]
    fn read_block(self, source: &[u8]) -> u8x64<Self> {
        // SAFETY: the token proves AVX-512 and BMI2, and masked lanes are not read.
        unsafe {
            let mask = _bzhi_u64(!0, source.len().min(BLOCK_BYTES) as u32);
            _mm512_maskz_loadu_epi8(mask, source.as_ptr().cast()).simd_into(self)
        }
    }

    #[inline(always)]
    fn widen_bytes(self, bytes: u8x16<Self>) -> i16x16<Self> {
        // SAFETY: the token proves AVX-512.
        unsafe { _mm256_cvtepu8_epi16(bytes.into()).simd_into(self) }
    }

    #[inline(always)]
    fn widen_to_sums(self, bytes: u8x16<Self>) -> Sums<Self> {
        // SAFETY: the token proves AVX-512.
        unsafe { _mm512_cvtepu8_epi32(bytes.into()).simd_into(self) }
    }

    #[inline(always)]
    fn round_to_bytes(self, [a, b, c, d]: [Wide<Self>; 4], rounding: Rounding) -> u8x64<Self> {
        let Rounding { most, repeated: [zero, lowest, flip], .. } = rounding;
        // SAFETY: the token proves AVX-512.
        unsafe {
            // NaN and what is far too low convert to the least integer.
            let whole =
                inlined!(|steps: Wide<Self>| _mm512_cvtps_epi32(self.at_most(steps, most).into()));
            let words = inlined!(|first, second| {
                let words = _mm512_packs_epi32(whole(first), whole(second));
                _mm512_adds_epi16(words, _mm512_set1_epi32(zero))
            });
            let mixed = _mm512_packus_epi16(words(a, b), words(c, d));
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            let levels = _mm512_permutexvar_epi32(order, mixed);
            let held = _mm512_max_epu8(levels, _mm512_set1_epi32(lowest));
            _mm512_xor_si512(held, _mm512_set1_epi32(flip)).simd_into(self)
        }
    }

    #[inline(always)]
    fn read_bytes(self, source: &[u8]) -> u8x16<Self> {
        if let Some(&whole) = source.first_chunk::<WIDE>() {
            return whole.simd_into(self);
        }
        // SAFETY: the token proves AVX-512, and masked lanes are not read.
        unsafe {
            _mm_maskz_loadu_epi8((1 << source.len()) - 1, source.as_ptr().cast()).simd_into(self)
        }
    }

    #[inline(always)]
    fn write_bytes(self, target: &mut [u8], bytes: u8x16<Self>) {
        if let Some(whole) = target.first_chunk_mut() {
            *whole = bytes.to_array();
            return;
        }
        // SAFETY: the token proves AVX-512, and masked lanes are not written.
        unsafe {
            _mm_mask_storeu_epi8(target.as_mut_ptr().cast(), (1 << target.len()) - 1, bytes.into())
        }
    }

    #[inline(always)]
    fn write_block(self, target: &mut [u8], bytes: u8x64<Self>) {
        // SAFETY: the token proves AVX-512 and BMI2, and masked lanes are not written.
        unsafe {
            let mask = _bzhi_u64(!0, target.len().min(BLOCK_BYTES) as u32);
            _mm512_mask_storeu_epi8(target.as_mut_ptr().cast(), mask, bytes.into());
        }
    }
}
