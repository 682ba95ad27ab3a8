//! The vector operations that the integer kernels are written in.
//!
//! All work on sixteen columns or channels at a time, which is one register with AVX-512, two with
//! AVX2 and four otherwise. So the packed weights and the loops are the same for every instruction
//! set, and each set overrides only the operations that it has a better instruction for.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod portable;
#[cfg(target_feature = "relaxed-simd")]
pub(crate) mod relaxed;

use fearless_simd::prelude::*;
use fearless_simd::{i8x32, i16x16, i16x32, i32x16, u8x16, u8x64};

use super::encoding::Encoding;
use crate::simd::{Lanes, array_of, inlined};
use crate::wide::{WIDE, Wide, WideLanes};

/// A sum for each column.
pub(crate) type Sums<S> = i32x16<S>;
/// The size of [`Sums`], and of the weights that one instruction adds to them.
pub(super) const BLOCK_BYTES: usize = 4 * WIDE;
/// Adding this to a small float rounds it to an integer, halves to even, which lands in the low bits.
pub(crate) const WHOLE: f32 = (3 << 22) as f32;

/// Turns real numbers that were divided by the scale, called steps, into bytes.
#[derive(Clone, Copy)]
pub(crate) struct Rounding {
    /// The bounds, in whole steps.
    least: f32,
    most: f32,
    /// The unsigned level of zero.
    zero: u8,
    flip: u8,
    /// Zero in 16 bits, the lower bound's level and the flip, each repeated to 32 bits: x86 fills
    /// a vector with those by a load alone.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    repeated: [i32; 3],
}

impl Rounding {
    #[inline(always)]
    pub(super) fn new(encoding: Encoding) -> Self {
        Self::between(encoding, -f32::from(encoding.zero()), f32::from(!encoding.zero()))
    }

    #[inline(always)]
    fn between(encoding: Encoding, least: f32, most: f32) -> Self {
        let (zero, flip) = (encoding.zero(), encoding.flip());
        let lowest = (least + f32::from(zero)) as u8;
        let repeated = [[zero, 0, zero, 0], [lowest; 4], [flip; 4]].map(i32::from_le_bytes);
        Self { least, most, zero, flip, repeated }
    }

    /// Also holds the real numbers between two bounds, of which the upper wins.
    pub(super) fn within(encoding: Encoding, (min, max): (f32, f32)) -> Self {
        let steps = |bound: f32| (bound / encoding.scale).round_ties_even();
        let bottom = -f32::from(encoding.zero());
        let most = steps(max).min(bottom + 255.0).max(bottom);
        Self::between(encoding, steps(min).max(bottom).min(most), most)
    }
}

/// An instruction set's operations on integers. The default methods work on any CPU.
pub(crate) trait Integers: Lanes {
    /// How many [`Sums`] fit in the registers, with room left for the operands.
    const ROOM: usize;

    /// Whether [`Integers::dot_bytes`] is much faster than [`Integers::add_quads`].
    const PREFERS_PAIRS: bool = false;

    /// Sixteen unsigned levels, in whatever form suits [`Integers::pair`].
    type Spread: Copy;

    /// Widens sixteen bytes, each XORed with `flip`.
    fn spread(self, bytes: u8x16<Self>, flip: u8) -> Self::Spread;

    /// Interleaves two pixels, so that each channel has a pair of words.
    fn pair(self, first: Self::Spread, second: Self::Spread) -> i16x32<Self>;

    /// Gives `vector` back, hidden from the compiler, which would otherwise regroup the additions
    /// around it and run out of registers.
    #[inline(always)]
    fn pin<V: SimdBase<Self, ByteVector = u8x64<Self>>>(self, vector: V) -> V {
        vector
    }

    /// Multiplies unsigned by signed bytes, and adds neighbours. The sums must fit. With relaxed
    /// SIMD, unsigned bytes above 127 need [`Extension::UnsignedPairs`](crate::isa::Extension).
    #[inline(always)]
    fn dot_bytes(self, unsigned: i16x32<Self>, signed: i16x32<Self>) -> i16x32<Self> {
        (unsigned & 0xff) * (signed << 8 >> 8) + (unsigned >> 8 & 0xff) * (signed >> 8)
    }

    /// Adds `(levels[0] + weights[1]) · (levels[1] + weights[0])`, two products to each sum.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    fn add_crossed(
        self,
        sums: Sums<Self>,
        levels: [i16x32<Self>; 2],
        weights: [i16x32<Self>; 2],
    ) -> Sums<Self> {
        self.pin(sums + (levels[0] + weights[1]).pairwise_dot_product(levels[1] + weights[0]))
    }

    /// Multiplies signed bytes, and adds neighbours. No byte of `right` may be -128.
    #[inline(always)]
    fn dot_signed_bytes(self, left: i16x32<Self>, right: i16x32<Self>) -> i16x32<Self> {
        (left << 8 >> 8) * (right << 8 >> 8) + (left >> 8) * (right >> 8)
    }

    /// Multiplies unsigned by signed bytes, and adds four products to each sum.
    #[inline(always)]
    fn add_quads(
        self,
        sums: Sums<Self>,
        unsigned: i16x32<Self>,
        signed: i16x32<Self>,
    ) -> Sums<Self> {
        let even = (unsigned & 0xff).pairwise_dot_product(signed << 8 >> 8);
        sums + even + (unsigned >> 8 & 0xff).pairwise_dot_product(signed >> 8)
    }

    /// Whether [`Integers::add_unsigned_quads`] may be called.
    #[inline(always)]
    fn has_unsigned_quads(self) -> bool {
        false
    }

    /// [`Integers::add_quads`] in an instruction that only some CPUs of this set have.
    ///
    /// # Safety
    /// [`Integers::has_unsigned_quads`] must hold.
    #[inline(always)]
    unsafe fn add_unsigned_quads(
        self,
        _: Sums<Self>,
        _: i16x32<Self>,
        _: i16x32<Self>,
    ) -> Sums<Self> {
        unreachable!()
    }

    /// Whether [`Integers::add_signed_quads`] may be called.
    #[inline(always)]
    fn has_signed_quads(self) -> bool {
        false
    }

    /// [`Integers::add_quads`] for signed levels, where that is one instruction.
    ///
    /// # Safety
    /// [`Integers::has_signed_quads`] must hold.
    #[inline(always)]
    unsafe fn add_signed_quads(
        self,
        _: Sums<Self>,
        _: i16x32<Self>,
        _: i16x32<Self>,
    ) -> Sums<Self> {
        unreachable!()
    }

    /// Interleaves three pixels, XORed with `flip`, so that each channel has a quad. Its fourth byte
    /// may be anything, since that meets a weight of zero.
    #[inline(always)]
    fn stack<const PANELS: usize>(
        self,
        pixels: [u8x64<Self>; 3],
        flip: u8,
    ) -> [i16x32<Self>; PANELS] {
        let levels = inlined!(|pixel: usize, panel: usize| {
            self.widen_to_sums(quarters(pixels[pixel])[panel] ^ flip) << (8 * pixel as u32)
        });
        array_of(inlined!(|at| (levels(0, at) | levels(1, at) | levels(2, at)).bitcast()))
    }

    #[inline(always)]
    fn widen_bytes(self, bytes: u8x16<Self>) -> i16x16<Self> {
        let (low, high) = bytes.widen();
        low.combine(high).bitcast()
    }

    #[inline(always)]
    fn widen_signed_bytes(self, bytes: &[u8; 2 * WIDE]) -> i16x32<Self> {
        let (low, high) = i8x32::from_bytes((*bytes).simd_into(self)).widen();
        low.combine(high)
    }

    #[inline(always)]
    fn widen_to_sums(self, bytes: u8x16<Self>) -> Sums<Self> {
        let (low, high) = self.widen_bytes(bytes).widen();
        low.combine(high)
    }

    /// The bytes for four vectors of steps. NaN gives the lowest.
    #[inline(always)]
    fn round_to_bytes(self, steps: [Wide<Self>; 4], rounding: Rounding) -> u8x64<Self> {
        let Rounding { least, most, zero, flip, .. } = rounding;
        let [a, b, c, d] = steps.map(|steps| {
            let held = self.at_most(steps.simd_gt(least).select(steps, self.wide(least)), most);
            let (low, high) = (held + WHOLE).bitcast::<Sums<Self>>().split();
            let (low, high) = low.narrow(high).split();
            (low.narrow(high).bitcast::<u8x16<Self>>() + zero) ^ flip
        });
        a.combine(b).combine(c.combine(d))
    }

    /// The entry of each byte.
    #[inline(always)]
    fn look_up(self, table: &[u8; 256], bytes: &[u8; BLOCK_BYTES]) -> [u8; BLOCK_BYTES] {
        bytes.map(|byte| table[usize::from(byte)])
    }

    /// The first bytes of `source`, filled up with zeros.
    #[inline(always)]
    fn read_bytes(self, source: &[u8]) -> u8x16<Self> {
        source.first_chunk().copied().unwrap_or_else(|| filled_up(source)).simd_into(self)
    }

    /// [`Integers::read_bytes`] for four times as many.
    #[inline(always)]
    fn read_block(self, source: &[u8]) -> u8x64<Self> {
        source.first_chunk().copied().unwrap_or_else(|| filled_up(source)).simd_into(self)
    }

    /// Writes as much of `bytes` as fits to the start of `target`.
    #[inline(always)]
    fn write_bytes(self, target: &mut [u8], bytes: u8x16<Self>) {
        if let Some(whole) = target.first_chunk_mut() {
            *whole = bytes.to_array();
            return;
        }
        let (bytes, mut done) = (bytes.to_array(), 0);
        for piece in [8, 4, 2, 1] {
            if target.len() & piece != 0 {
                target[done..][..piece].copy_from_slice(&bytes[done..][..piece]);
                done += piece;
            }
        }
    }

    /// [`Integers::write_bytes`] for four times as many.
    #[inline(always)]
    fn write_block(self, target: &mut [u8], bytes: u8x64<Self>) {
        for (target, bytes) in target.chunks_mut(WIDE).zip(quarters(bytes)) {
            self.write_bytes(target, bytes);
        }
    }
}

#[inline(always)]
pub(super) fn quarters<S: Simd>(bytes: u8x64<S>) -> [u8x16<S>; 4] {
    let (low, high) = bytes.split();
    let ((a, b), (c, d)) = (low.split(), high.split());
    [a, b, c, d]
}

#[cold]
pub(super) fn filled_up<const LEN: usize>(few: &[u8]) -> [u8; LEN] {
    let mut bytes = [0; LEN];
    bytes[..few.len()].copy_from_slice(few);
    bytes
}
