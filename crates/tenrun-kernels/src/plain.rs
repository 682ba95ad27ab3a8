//! Helps plain loops over numbers of any type, which the compiler vectorizes by itself.

use crate::Cpu;

/// Evaluates `$body`, compiled for AVX2 too and chosen by `$cpu`. Such loops wait for memory, so
/// AVX-512 would not repay a third copy. Only what is inlined gets those instructions.
#[macro_export]
macro_rules! vectorized {
    ($cpu:expr, $body:expr) => {
        $cpu.run_vectorized(
            #[inline(always)]
            || $body,
        )
    };
}

impl Cpu<'_> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn run_vectorized<R>(&self, body: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.isa() >= crate::Isa::Avx2 {
            // SAFETY: a `Cpu` holds only an instruction set that was detected.
            let simd = unsafe { fearless_simd::Avx2::assume_supported() };
            return fearless_simd::Simd::vectorize(simd, body);
        }
        body()
    }
}

/// `x as i32`, in a form that vectorizes on x86.
#[inline(always)]
pub fn truncate(x: f32) -> i32 {
    const BOUND: f32 = (1u32 << 31) as f32;
    let inside = if x.abs() < BOUND { x } else { 0.0 };
    // SAFETY: the number is finite, and its whole part fits.
    let whole = unsafe { inside.to_int_unchecked() };
    if x >= BOUND {
        i32::MAX
    } else if x <= -BOUND {
        i32::MIN
    } else {
        whole
    }
}
