//! [`Integers`] in 128-bit vectors: SSE2, NEON or WebAssembly's.

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i16x32, u8x16};

use super::Integers;
use crate::simd::Portable;

impl Integers for Portable {
    const ROOM: usize = if cfg!(target_arch = "aarch64") { 6 } else { 3 };

    type Spread = i16x16<Self>;

    #[cfg(any(
        all(target_arch = "aarch64", target_feature = "neon"),
        target_feature = "relaxed-simd"
    ))]
    #[inline(always)]
    fn has_signed_quads(self) -> bool {
        crate::isa::Extension::DotProducts.is_available()
    }

    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    #[inline(always)]
    unsafe fn add_signed_quads(
        self,
        sums: super::Sums<Self>,
        levels: i16x32<Self>,
        weights: i16x32<Self>,
    ) -> super::Sums<Self> {
        // SAFETY: the caller saw `has_signed_quads`, so the CPU has the dot-product instructions.
        unsafe { super::neon::add_signed_quads(sums, levels, weights) }
    }

    #[cfg(target_feature = "relaxed-simd")]
    #[inline(always)]
    unsafe fn add_signed_quads(
        self,
        sums: super::Sums<Self>,
        levels: i16x32<Self>,
        weights: i16x32<Self>,
    ) -> super::Sums<Self> {
        super::relaxed::add_signed_quads(sums, levels, weights)
    }

    #[cfg(target_feature = "relaxed-simd")]
    #[inline(always)]
    fn dot_bytes(self, unsigned: i16x32<Self>, signed: i16x32<Self>) -> i16x32<Self> {
        super::relaxed::dot_bytes(unsigned, signed)
    }

    #[inline(always)]
    fn spread(self, bytes: u8x16<Self>, flip: u8) -> Self::Spread {
        self.widen_bytes(bytes ^ flip)
    }

    #[inline(always)]
    fn pair(self, first: Self::Spread, second: Self::Spread) -> i16x32<Self> {
        let (low, high) = first.interleave(second);
        low.combine(high)
    }
}
