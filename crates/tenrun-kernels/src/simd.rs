//! The vector operations that kernels are written in, and the choice of instruction set.
//!
//! A kernel is a generic function whose `simd` argument is a *token*: a value of no size that proves
//! that the CPU has an instruction set. [`dispatch`] compiles the kernel once for each set, and picks
//! one at run time. There are three kinds of vector to write it in:
//!
//! | Trait | Vector | For |
//! |---|---|---|
//! | [`Lanes`] | one register | simple loops |
//! | [`WideLanes`](crate::wide::WideLanes) | always sixteen values | long calculations, such as `exp` |
//! | [`Registers`](crate::registers::Registers) | one register, of 512 bits on Skylake too | sums of products |

use fearless_simd::prelude::*;

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
pub(crate) use fearless_simd::Neon as Portable;
#[cfg(all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse2"))]
pub(crate) use fearless_simd::Sse2 as Portable;
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
pub(crate) use fearless_simd::WasmSimd128 as Portable;

#[cfg(not(any(
    target_feature = "sse2",
    all(target_arch = "aarch64", target_feature = "neon"),
    all(target_arch = "wasm32", target_feature = "simd128")
)))]
pub(crate) use fearless_simd::Fallback as Portable;

/// The widest vector of any instruction set, in `f32`s.
pub(crate) const MAX_LANES: usize = 16;

/// In bytes.
pub(crate) const CACHE_LINE: usize = 64;

/// Whether the hardware's minimum and maximum give their second operand if either is NaN.
const KEEPS_SECOND_ON_NAN: bool = cfg!(target_feature = "sse2");

/// The vectors that every CPU of the target has.
#[inline(always)]
pub(crate) fn portable() -> Portable {
    // SAFETY: a token holds no data, and stands for features that the whole build assumes.
    unsafe { std::mem::zeroed() }
}

/// Asks for the cache line at `address`, which need not be valid, to be brought to the L2 cache.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    _ = address;
}

/// The same pointer, of which the compiler knows nothing. It would otherwise turn a pointer that steps
/// through a loop into a separate start for each of its uses, which takes a register each.
#[inline(always)]
pub(crate) fn opaque<T>(pointer: *const T) -> *const T {
    #[cfg(target_arch = "x86_64")]
    let pointer = {
        let mut same = pointer;
        // SAFETY: there is no instruction.
        unsafe {
            std::arch::asm!("/* {} */", inout(reg) same, options(readonly, nostack, preserves_flags))
        };
        same
    };
    pointer
}

/// Compiles `$body` once for each instruction set, and runs the one that `$cpu` uses.
///
/// Only what is inlined into `$body` gets the set's instructions, hence the many `inline(always)`.
macro_rules! dispatch {
    ($cpu:expr, $simd:ident => $body:expr) => {
        $crate::simd::dispatch!($cpu, fearless_simd::Avx512 as Avx512 | Amx, $simd => $body)
    };
    // The levels that are named get the token `$wide`, and the other x86 levels get AVX2.
    ($cpu:expr, $wide:ty as $($level:ident)|+, $simd:ident => $body:expr) => {{
        macro_rules! run_with {
            ($token:expr) => {{
                let $simd = $token;
                $crate::registers::Registers::compile(
                    $simd,
                    #[inline(always)]
                    || $body,
                )
            }};
        }
        #[allow(unused_unsafe, reason = "the caller may be in an unsafe block")]
        match $cpu.isa() {
            $crate::Isa::Portable => run_with!($crate::simd::portable()),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a `Cpu` holds only an instruction set that was detected.
            $($crate::Isa::$level)|+ => run_with!(unsafe { <$wide>::assume_supported() }),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the remaining levels were detected too, and each includes AVX2.
            _ => run_with!(unsafe { fearless_simd::Avx2::assume_supported() }),
            #[cfg(not(target_arch = "x86_64"))]
            _ => unreachable!("only x86 has other levels"),
        }
    }};
}
pub(crate) use dispatch;

/// A closure that is inlined, and so compiled for the instruction set of its caller.
#[macro_export]
macro_rules! inlined {
    ($closure:expr) => {
        std::convert::identity(
            #[inline(always)]
            $closure,
        )
    };
}
pub(crate) use crate::inlined;

/// Calls `step` with each of `0..COUNT`, without a loop.
///
/// An array stays in registers only if all its indices are constants, and the compiler does not
/// unroll a loop with a long body by itself.
#[inline(always)]
pub(crate) fn unrolled<const COUNT: usize>(mut step: impl FnMut(usize)) {
    const { assert!(COUNT <= 20) };
    macro_rules! steps {
        ($($index:literal)*) => {
            $(if const { $index < COUNT } {
                step($index);
            })*
        };
    }
    steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
}

/// An array of `make` of each index, of which there is at least one.
///
/// `array::from_fn` and `map` are not always inlined, and then each vector operation inside them
/// becomes a call.
#[inline(always)]
pub(crate) fn array_of<T: Copy, const COUNT: usize>(
    mut make: impl FnMut(usize) -> T,
) -> [T; COUNT] {
    let mut all = [make(0); COUNT];
    unrolled::<COUNT>(inlined!(|index: usize| if index > 0 {
        all[index] = make(index);
    }));
    all
}

/// An instruction set's `f32` vectors in memory.
pub(crate) trait Lanes: Simd {
    const LANES: usize = <Self::f32s as SimdBase<Self>>::LEN;

    #[inline(always)]
    fn splat(self, value: f32) -> Self::f32s {
        Self::f32s::splat(self, value)
    }

    /// # Safety
    /// A whole vector must be readable at `source`.
    #[inline(always)]
    unsafe fn load(self, source: *const f32) -> Self::f32s {
        // SAFETY: a whole vector is readable there, and the read needs no alignment.
        unsafe { source.cast::<Self::f32s>().read_unaligned() }
    }

    /// # Safety
    /// A whole vector must be writable at `target`.
    #[inline(always)]
    unsafe fn store(self, target: *mut f32, vector: Self::f32s) {
        // SAFETY: a whole vector is writable there, and the write needs no alignment.
        unsafe { target.cast::<Self::f32s>().write_unaligned(vector) }
    }

    /// Loads fewer values than a vector holds; the other lanes are zero.
    ///
    /// # Safety
    /// `count` values must be readable at `source`.
    #[inline(always)]
    unsafe fn load_few(self, source: *const f32, count: usize) -> Self::f32s {
        // SAFETY: `count` values are readable there, and the slice does not outlive this call.
        let values = unsafe { std::slice::from_raw_parts(source, count) };
        Self::f32s::from_fn(self, |lane| values.get(lane).copied().unwrap_or(0.0))
    }

    /// Stores the first `count` lanes, fewer than all. AVX2's masked store is slow on AMD CPUs.
    ///
    /// # Safety
    /// `count` values must be writable at `target`.
    #[inline(always)]
    unsafe fn store_few(self, target: *mut f32, count: usize, vector: Self::f32s) {
        let (source, mut done) = (vector.as_slice().as_ptr(), 0);
        for piece in [4, 2, 1] {
            if piece < Self::LANES && count & piece != 0 {
                // SAFETY: the pieces add up to `count`.
                unsafe { target.add(done).copy_from_nonoverlapping(source.add(done), piece) };
                done += piece;
            }
        }
    }

    /// Loads a vector, or `count` values if those are fewer.
    ///
    /// # Safety
    /// That many values must be readable at `source`.
    #[inline(always)]
    unsafe fn load_up_to(self, source: *const f32, count: usize) -> Self::f32s {
        // SAFETY: either branch reads no more than a vector, and no more than `count` values.
        unsafe {
            if count >= Self::LANES { self.load(source) } else { self.load_few(source, count) }
        }
    }

    /// Stores a vector, or `count` values if those are fewer.
    ///
    /// # Safety
    /// That many values must be writable at `target`.
    #[inline(always)]
    unsafe fn store_up_to(self, target: *mut f32, count: usize, vector: Self::f32s) {
        // SAFETY: either branch writes no more than a vector, and no more than `count` values.
        unsafe {
            if count >= Self::LANES {
                self.store(target, vector);
            } else {
                self.store_few(target, count, vector);
            }
        }
    }

    /// See [`Registers::in_order`](crate::registers::Registers::in_order).
    #[inline(always)]
    fn in_order(self, vector: Self::f32s) -> Self::f32s {
        vector
    }

    /// The larger of `value` and `bound`; NaN if `value` is.
    #[inline(always)]
    fn at_least<V: Floats<Self>>(self, value: V, bound: f32) -> V {
        let bound = V::splat(self, bound);
        if KEEPS_SECOND_ON_NAN {
            bound.max(value)
        } else {
            value.simd_lt(bound).select(bound, value)
        }
    }

    /// The smaller of `value` and `bound`; NaN if `value` is.
    #[inline(always)]
    fn at_most<V: Floats<Self>>(self, value: V, bound: f32) -> V {
        let bound = V::splat(self, bound);
        if KEEPS_SECOND_ON_NAN {
            bound.min(value)
        } else {
            value.simd_gt(bound).select(bound, value)
        }
    }

    /// `value` held between the bounds; `max` wins if they cross.
    #[inline(always)]
    fn clamp<V: Floats<Self>>(self, value: V, min: f32, max: f32) -> V {
        self.at_most(self.at_least(value, min), max)
    }

    /// The larger of the two; NaN if either is.
    #[inline(always)]
    fn maximum<V: Floats<Self>>(self, left: V, right: V) -> V {
        if KEEPS_SECOND_ON_NAN {
            // All bits set make a NaN.
            let nan = left.is_nan().select(V::splat(self, f32::from_bits(!0)), V::splat(self, 0.0));
            return V::from_bits(left.max(right).to_bits() | nan.to_bits());
        }
        (left.simd_gt(right) | left.is_nan()).select(left, right)
    }

    /// The smaller of the two; NaN if either is.
    #[inline(always)]
    fn minimum<V: Floats<Self>>(self, left: V, right: V) -> V {
        -self.maximum(-left, -right)
    }
}

/// A vector of `f32`s of any width.
pub(crate) trait Floats<S: Simd>: SimdFloat<S, Element = f32> {}

impl<S: Simd, V: SimdFloat<S, Element = f32>> Floats<S> for V {}

#[cfg(not(target_feature = "simd128"))]
impl Lanes for Portable {}

#[cfg(target_feature = "simd128")]
mod wasm {
    use std::arch::wasm32::*;

    use super::{Floats, Lanes, Portable};

    #[inline(always)]
    fn each_register<V: Floats<Portable>>(mut vector: V, change: impl Fn(v128) -> v128) -> V {
        for four in vector.as_mut_slice().as_chunks_mut::<4>().0 {
            *four = bytemuck::cast(change(bytemuck::cast(*four)));
        }
        vector
    }

    /// These pseudo-extremes are one instruction of x86, and keep their first operand if either is NaN.
    impl Lanes for Portable {
        #[inline(always)]
        fn at_least<V: Floats<Self>>(self, value: V, bound: f32) -> V {
            each_register(value, inlined!(|it| f32x4_pmax(it, f32x4_splat(bound))))
        }

        #[inline(always)]
        fn at_most<V: Floats<Self>>(self, value: V, bound: f32) -> V {
            each_register(value, inlined!(|it| f32x4_pmin(it, f32x4_splat(bound))))
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, Avx512};

    #[inline]
    #[target_feature(enable = "avx2")]
    fn barrier(mut vector: __m256) -> __m256 {
        // SAFETY: there is no instruction.
        unsafe {
            std::arch::asm!("/* {0} */", inout(ymm_reg) vector, options(nostack, preserves_flags, readonly))
        };
        vector
    }

    impl super::Lanes for Avx2 {
        #[inline(always)]
        fn in_order(self, vector: Self::f32s) -> Self::f32s {
            // SAFETY: the token proves AVX2.
            unsafe { barrier(vector.into()) }.simd_into(self)
        }

        #[inline(always)]
        unsafe fn load_few(self, source: *const f32, count: usize) -> Self::f32s {
            // SAFETY: the token proves AVX2, and masked lanes are not read.
            unsafe {
                let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
                let mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), lanes);
                _mm256_maskload_ps(source, mask).simd_into(self)
            }
        }

        #[inline(always)]
        unsafe fn store_few(self, mut target: *mut f32, count: usize, vector: Self::f32s) {
            // SAFETY: the token proves AVX2, and the pieces add up to `count`.
            unsafe {
                let mut rest = _mm256_castps256_ps128(vector.into());
                if count & 4 != 0 {
                    _mm_storeu_ps(target, rest);
                    (target, rest) = (target.add(4), _mm256_extractf128_ps::<1>(vector.into()));
                }
                if count & 2 != 0 {
                    target.cast::<f64>().write_unaligned(_mm_cvtsd_f64(_mm_castps_pd(rest)));
                    (target, rest) = (target.add(2), _mm_movehl_ps(rest, rest));
                }
                if count & 1 != 0 {
                    _mm_store_ss(target, rest);
                }
            }
        }
    }

    impl super::Lanes for Avx512 {
        #[inline(always)]
        unsafe fn load_few(self, source: *const f32, count: usize) -> Self::f32s {
            // SAFETY: the token proves AVX-512, and masked lanes are not read.
            unsafe { _mm512_maskz_loadu_ps((1 << count) - 1, source).simd_into(self) }
        }

        #[inline(always)]
        unsafe fn store_few(self, target: *mut f32, count: usize, vector: Self::f32s) {
            // SAFETY: the token proves AVX-512, and masked lanes are not written.
            unsafe { _mm512_mask_storeu_ps(target, (1 << count) - 1, vector.into()) }
        }
    }
}
