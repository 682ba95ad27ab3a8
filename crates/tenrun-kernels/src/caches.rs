//! The size of a core's own cache, which blocks of work are cut to fit.

use std::sync::LazyLock;

/// For a CPU that does not say. Few of the last ten years have less.
const USUAL_BYTES: usize = 512 << 10;
/// A larger one is shared by several cores.
const MOST_BYTES: usize = 2 << 20;
const LEAST_BYTES: usize = 256 << 10;

/// How many `f32`s fit in a core's L2 cache. Results never depend on it.
#[inline]
pub(crate) fn l2_len() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| {
        let stated = l2_kibibytes().filter(|&size| size > 0);
        stated.map_or(USUAL_BYTES, |size| size.saturating_mul(1024).clamp(LEAST_BYTES, MOST_BYTES))
    });
    *BYTES / size_of::<f32>()
}

#[cfg(target_arch = "x86_64")]
fn l2_kibibytes() -> Option<usize> {
    Some(crate::isa::cpuid(0x8000_0006, 0).ecx as usize >> 16)
}

#[cfg(not(target_arch = "x86_64"))]
fn l2_kibibytes() -> Option<usize> {
    let size = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index2/size").ok()?;
    size.trim().strip_suffix('K')?.parse().ok()
}
