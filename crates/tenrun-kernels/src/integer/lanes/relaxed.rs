//! WebAssembly's relaxed dot products of bytes.
//!
//! They are defined only while one side has 7 bits. Beyond that, each engine does what its CPU's
//! instruction does, and always the same: x86 takes that side as unsigned, and ARM as signed. So
//! one product shows which microkernel is exact here.

use std::arch::wasm32::*;
use std::hint::black_box;

use fearless_simd::i16x32;
use fearless_simd::prelude::*;

use super::Sums;
use crate::simd::{Portable, array_of, inlined};

/// Whether [`dot_bytes`] takes unsigned bytes of 8 bits.
pub fn takes_unsigned() -> bool {
    let pairs =
        i16x8_relaxed_dot_i8x16_i7x16(black_box(i8x16_splat(-64)), black_box(u8x16_splat(255)));
    i16x8_extract_lane::<0>(pairs) == 2 * -64 * 255
}

/// Whether [`add_signed_quads`] is exact, even where a pair of products outgrows 16 bits.
pub fn takes_signed() -> bool {
    let least = black_box(i8x16_splat(i8::MIN));
    i32x4_extract_lane::<0>(i32x4_relaxed_dot_i8x16_i7x16_add(least, least, i32x4_splat(0)))
        == 4 * 128 * 128
}

#[inline(always)]
fn quarters<V: SimdBase<Portable>>(vector: V) -> [v128; 4] {
    const { assert!(size_of::<V>() == size_of::<[v128; 4]>()) };
    // SAFETY: they have the same size, and any bits are valid in both.
    unsafe { std::mem::transmute_copy(&vector) }
}

#[inline(always)]
fn joined<V: SimdBase<Portable>>(quarter: impl FnMut(usize) -> v128) -> V {
    const { assert!(size_of::<V>() == size_of::<[v128; 4]>()) };
    // SAFETY: they have the same size, and any bits are valid in both.
    unsafe { std::mem::transmute_copy(&array_of::<_, 4>(quarter)) }
}

#[inline(always)]
pub fn dot_bytes(unsigned: i16x32<Portable>, signed: i16x32<Portable>) -> i16x32<Portable> {
    let (unsigned, signed) = (quarters(unsigned), quarters(signed));
    joined(inlined!(|at: usize| i16x8_relaxed_dot_i8x16_i7x16(signed[at], unsigned[at])))
}

#[inline(always)]
pub fn add_signed_quads(
    sums: Sums<Portable>,
    levels: i16x32<Portable>,
    weights: i16x32<Portable>,
) -> Sums<Portable> {
    let (sums, levels, weights) = (quarters(sums), quarters(levels), quarters(weights));
    joined(inlined!(|at: usize| i32x4_relaxed_dot_i8x16_i7x16_add(
        weights[at],
        levels[at],
        sums[at]
    )))
}
