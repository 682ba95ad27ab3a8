//! The few operations that sums of products need, in the widest registers that the CPU has.
//!
//! fearless_simd's AVX-512 needs Ice Lake. Kernels that keep to this trait also get 512 bits on
//! Skylake and Cascade Lake.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod widen;

use std::ops::{Add, AddAssign, Mul, Sub};

use fearless_simd::prelude::*;

use crate::simd::Lanes;
#[cfg(target_arch = "x86_64")]
pub(crate) use avx512::Avx512Core;
pub(crate) use widen::{BF16, F16, F32, Stored, Widen};

/// [`dispatch`](crate::simd::dispatch) for a body that needs only [`Registers`].
macro_rules! dispatch_widest {
    ($cpu:expr, $simd:ident => $body:expr) => {
        $crate::simd::dispatch!(
            $cpu, $crate::registers::Avx512Core as Skylake | Avx512 | Amx, $simd => $body
        )
    };
}
pub(crate) use dispatch_widest;

/// An instruction set's vectors of `f32`. Methods that [`Lanes`] has too mean the same here.
pub(crate) trait Registers: Copy {
    type Vector: Copy
        + Add<Output = Self::Vector>
        + AddAssign
        + Sub<Output = Self::Vector>
        + Mul<f32, Output = Self::Vector>;

    const LANES: usize = size_of::<Self::Vector>() / size_of::<f32>();

    /// Runs `body`, compiled for this instruction set.
    fn compile<R>(self, body: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::Vector;

    /// `left * right + sum`.
    fn mul_add(self, left: Self::Vector, right: Self::Vector, sum: Self::Vector) -> Self::Vector;

    fn at_least(self, value: Self::Vector, bound: f32) -> Self::Vector;

    fn at_most(self, value: Self::Vector, bound: f32) -> Self::Vector;

    /// Keeps the compiler from moving work across this point, where that would spill registers.
    #[inline(always)]
    fn in_order(self, vector: Self::Vector) -> Self::Vector {
        vector
    }

    /// The sum of all lanes.
    fn total(self, vector: Self::Vector) -> f32;

    /// # Safety
    /// A whole vector must be readable at `source`.
    #[inline(always)]
    unsafe fn load(self, source: *const f32) -> Self::Vector {
        // SAFETY: a whole vector is readable, which is the count given.
        unsafe { self.load_up_to(source, Self::LANES) }
    }

    /// # Safety
    /// A vector, or `count` values if those are fewer, must be readable at `source`.
    unsafe fn load_up_to(self, source: *const f32, count: usize) -> Self::Vector;

    /// # Safety
    /// A vector, or `count` values if those are fewer, must be writable at `target`.
    unsafe fn store_up_to(self, target: *mut f32, count: usize, vector: Self::Vector);
}

impl<S: Lanes> Registers for S {
    type Vector = S::f32s;

    #[inline(always)]
    fn compile<R>(self, body: impl FnOnce() -> R) -> R {
        self.vectorize(body)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> S::f32s {
        Lanes::splat(self, value)
    }

    #[inline(always)]
    fn mul_add(self, left: S::f32s, right: S::f32s, sum: S::f32s) -> S::f32s {
        left.mul_add(right, sum)
    }

    #[inline(always)]
    fn at_least(self, value: S::f32s, bound: f32) -> S::f32s {
        Lanes::at_least(self, value, bound)
    }

    #[inline(always)]
    fn at_most(self, value: S::f32s, bound: f32) -> S::f32s {
        Lanes::at_most(self, value, bound)
    }

    #[inline(always)]
    fn in_order(self, vector: S::f32s) -> S::f32s {
        Lanes::in_order(self, vector)
    }

    #[inline(always)]
    fn total(self, vector: S::f32s) -> f32 {
        vector.reduce_sum()
    }

    #[inline(always)]
    unsafe fn load_up_to(self, source: *const f32, count: usize) -> S::f32s {
        // SAFETY: `Lanes` reads the same values that the caller vouches for.
        unsafe { Lanes::load_up_to(self, source, count) }
    }

    #[inline(always)]
    unsafe fn store_up_to(self, target: *mut f32, count: usize, vector: S::f32s) {
        // SAFETY: `Lanes` writes the same values that the caller vouches for.
        unsafe { Lanes::store_up_to(self, target, count, vector) }
    }
}
