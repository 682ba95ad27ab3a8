//! Conversions between `f32` and float16, where the CPU has instructions for them.

use crate::Cpu;

/// Converts as many of `halves` as fill whole vectors, and tells how many those are.
///
/// # Panics
/// If `floats` is shorter.
pub fn widen_halves(cpu: &Cpu, halves: &[u16], floats: &mut [f32]) -> usize {
    assert!(floats.len() >= halves.len());
    #[cfg(target_arch = "x86_64")]
    if cpu.isa() >= crate::Isa::Avx2 {
        use std::arch::x86_64::_mm256_cvtph_ps;
        let pairs = floats.as_chunks_mut::<8>().0.iter_mut().zip(halves.as_chunks::<8>().0);
        crate::vectorized!(
            cpu,
            for (floats, halves) in pairs {
                // SAFETY: that level includes F16C.
                *floats = bytemuck::cast(unsafe { _mm256_cvtph_ps(bytemuck::cast(*halves)) });
            }
        );
        return halves.len() / 8 * 8;
    }
    _ = cpu;
    0
}

/// The other way, to the nearest and halves to even.
///
/// # Panics
/// If `halves` is shorter.
pub fn narrow_to_halves(cpu: &Cpu, floats: &[f32], halves: &mut [u16]) -> usize {
    assert!(halves.len() >= floats.len());
    #[cfg(target_arch = "x86_64")]
    if cpu.isa() >= crate::Isa::Avx2 {
        use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT as NEAREST, _mm256_cvtps_ph};
        let pairs = halves.as_chunks_mut::<8>().0.iter_mut().zip(floats.as_chunks::<8>().0);
        crate::vectorized!(
            cpu,
            for (halves, floats) in pairs {
                // SAFETY: that level includes F16C.
                *halves =
                    bytemuck::cast(unsafe { _mm256_cvtps_ph::<NEAREST>(bytemuck::cast(*floats)) });
            }
        );
        return floats.len() / 8 * 8;
    }
    _ = cpu;
    0
}
