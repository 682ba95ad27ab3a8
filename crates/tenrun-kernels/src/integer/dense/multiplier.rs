//! The registers that a tile's sums stay in.
//!
//! These are usually the vectors of [`Integers`]. Skylake is the exception: it multiplies in 512
//! bits, but lacks the instructions that finishing needs at that width, and so finishes in AVX2.

use fearless_simd::i16x32;
use fearless_simd::prelude::*;

use crate::integer::lanes::{Integers, Sums};
use crate::registers::Registers;

/// An instruction set as the tile loop uses it.
pub(super) trait Multiplier: Registers {
    /// What works on the finished sums.
    type Finisher: Integers;
    /// Sixty-four bytes: sixteen sums, or the levels or weights that are added to them.
    type Block: Copy;

    /// How many blocks of sums a tile may have, if they are all to stay in registers.
    const ROOM: usize;
    /// The same, where each has a block of 16-bit sums beside it.
    const NARROW_ROOM: usize;

    fn finisher(self) -> Self::Finisher;

    fn block(self, sums: Sums<Self::Finisher>) -> Self::Block;

    fn sums(self, block: Self::Block) -> Sums<Self::Finisher>;

    fn repeat(self, four_bytes: i32) -> Self::Block;

    /// Multiplies words, and adds two products to each 32-bit sum.
    fn add_words(self, sums: Self::Block, left: Self::Block, right: Self::Block) -> Self::Block;

    /// Multiplies unsigned by signed bytes, and adds two products to each 16-bit sum. They must fit.
    fn add_bytes(self, sums: Self::Block, left: Self::Block, right: Self::Block) -> Self::Block;
}

impl<S: Integers> Multiplier for S {
    type Finisher = S;
    type Block = Sums<S>;

    const ROOM: usize = <S as Integers>::ROOM;
    const NARROW_ROOM: usize = 3;

    #[inline(always)]
    fn finisher(self) -> S {
        self
    }

    #[inline(always)]
    fn block(self, sums: Sums<S>) -> Sums<S> {
        sums
    }

    #[inline(always)]
    fn sums(self, block: Sums<S>) -> Sums<S> {
        block
    }

    #[inline(always)]
    fn repeat(self, four_bytes: i32) -> Sums<S> {
        Sums::splat(self, four_bytes)
    }

    #[inline(always)]
    fn add_words(self, sums: Sums<S>, left: Sums<S>, right: Sums<S>) -> Sums<S> {
        self.pin(
            sums + left.bitcast::<i16x32<S>>().pairwise_dot_product(right.bitcast::<i16x32<S>>()),
        )
    }

    #[inline(always)]
    fn add_bytes(self, sums: Sums<S>, left: Sums<S>, right: Sums<S>) -> Sums<S> {
        let products = self.dot_bytes(left.bitcast(), right.bitcast());
        self.pin(sums.bitcast::<i16x32<S>>() + products).bitcast()
    }
}

#[cfg(target_arch = "x86_64")]
mod skylake {
    use std::arch::asm;
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, i32x8};

    use super::{Multiplier, Sums};
    use crate::registers::Avx512Core;

    /// See [`Integers::pin`](super::Integers::pin).
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn pin(mut vector: __m512i) -> __m512i {
        // SAFETY: there is no instruction.
        unsafe {
            asm!("/* {0} */", inout(zmm_reg) vector, options(pure, nomem, nostack, preserves_flags))
        };
        vector
    }

    impl Multiplier for Avx512Core {
        type Finisher = Avx2;
        type Block = __m512i;

        const ROOM: usize = 12;
        const NARROW_ROOM: usize = 12;

        #[inline(always)]
        fn finisher(self) -> Avx2 {
            // SAFETY: the token proves AVX2.
            unsafe { Avx2::assume_supported() }
        }

        #[inline(always)]
        fn block(self, sums: Sums<Avx2>) -> __m512i {
            let (low, high) = sums.split();
            // SAFETY: the token proves AVX-512.
            unsafe { _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low.into()), high.into()) }
        }

        #[inline(always)]
        fn sums(self, block: __m512i) -> Sums<Avx2> {
            // SAFETY: the token proves AVX-512.
            let (low, high) =
                unsafe { (_mm512_castsi512_si256(block), _mm512_extracti64x4_epi64::<1>(block)) };
            i32x8::simd_from(self.finisher(), low).combine(high)
        }

        #[inline(always)]
        fn repeat(self, four_bytes: i32) -> __m512i {
            // SAFETY: the token proves AVX-512.
            unsafe { _mm512_set1_epi32(four_bytes) }
        }

        #[inline(always)]
        fn add_words(self, sums: __m512i, left: __m512i, right: __m512i) -> __m512i {
            // SAFETY: the token proves AVX-512.
            unsafe { pin(_mm512_add_epi32(sums, _mm512_madd_epi16(left, right))) }
        }

        #[inline(always)]
        fn add_bytes(self, sums: __m512i, left: __m512i, right: __m512i) -> __m512i {
            // SAFETY: the token proves AVX-512.
            unsafe { pin(_mm512_add_epi16(sums, _mm512_maddubs_epi16(left, right))) }
        }
    }
}
