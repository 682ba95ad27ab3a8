//! The dot-product instructions that some ARM CPUs have.

use std::arch::aarch64::*;
use std::arch::asm;

use fearless_simd::i16x32;
use fearless_simd::prelude::*;

use super::Sums;
use crate::simd::Portable;

/// # Safety
/// The CPU must have the dot-product instructions.
#[inline(always)]
pub unsafe fn add_signed_quads(
    sums: Sums<Portable>,
    levels: i16x32<Portable>,
    weights: i16x32<Portable>,
) -> Sums<Portable> {
    let quarters =
        |vector: i16x32<Portable>| bytemuck::cast::<_, [int8x16_t; 4]>(vector.to_array());
    let mut totals: [int32x4_t; 4] = bytemuck::cast(sums.to_array());
    for ((total, levels), weights) in totals.iter_mut().zip(quarters(levels)).zip(quarters(weights))
    {
        // SAFETY: the caller found the instruction, which touches only these registers. Its
        // intrinsic is not stable yet.
        unsafe {
            asm!(
                ".arch_extension dotprod",
                "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
                inout(vreg) *total, in(vreg) levels, in(vreg) weights,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
    }
    bytemuck::cast::<_, [i32; 16]>(totals).simd_into(sums.simd)
}
