//! The instruction sets that kernels are compiled for.

use std::fmt;
use std::sync::LazyLock;

use fearless_simd::Level;

/// An instruction set, in order of width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Isa {
    /// The 128-bit vectors that every CPU of the target has.
    Portable,
    /// AVX2 with FMA and F16C.
    Avx2,
    /// AVX-512 as on Skylake and Cascade Lake, for sums of products. Other kernels use AVX2.
    Skylake,
    /// AVX-512 as on Ice Lake, VNNI included.
    Avx512,
    /// AVX-512 and Intel's matrix unit, which multiplies bytes. Linux only.
    Amx,
}

/// Instructions that a CPU may have or lack, whatever its [`Isa`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Extension {
    /// VNNI's sums of four bytes, in 256 bits and without AVX-512, as on Alder Lake.
    AvxVnni,
    /// AVX-512's sums of two `bfloat16` products, as on Zen 4.
    Avx512Bf16,
    /// The same on the matrix unit.
    AmxBf16,
    /// ARM's sums of four bytes, which WebAssembly's relaxed SIMD reaches too.
    DotProducts,
    /// ARM's products of 2×8 by 8×2 bytes, called i8mm.
    ByteMatrices,
    /// x86's sums of two `u8 × i8` products, as relaxed SIMD reaches them.
    UnsignedPairs,
}

impl Extension {
    const ALL: [Self; 6] = [
        Self::AvxVnni,
        Self::Avx512Bf16,
        Self::AmxBf16,
        Self::DotProducts,
        Self::ByteMatrices,
        Self::UnsignedPairs,
    ];

    /// Whether the CPU has it. A cap in `TENRUN_ISA` leaves all extensions out.
    #[inline(always)]
    pub(crate) fn is_available(self) -> bool {
        static AVAILABLE: LazyLock<[bool; Extension::ALL.len()]> =
            LazyLock::new(|| Extension::ALL.map(|it| it.is_detected() && Isa::cap().is_none()));
        AVAILABLE[self as usize]
    }

    fn is_detected(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::AvxVnni => is_x86_feature_detected!("avxvnni"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Bf16 => is_x86_feature_detected!("avx512bf16"),
            #[cfg(target_arch = "x86_64")]
            Self::AmxBf16 => Isa::detect() == Isa::Amx && cpuid(7, 0).edx & 1 << 22 != 0,
            #[cfg(target_arch = "aarch64")]
            Self::DotProducts => std::arch::is_aarch64_feature_detected!("dotprod"),
            #[cfg(target_arch = "aarch64")]
            Self::ByteMatrices => std::arch::is_aarch64_feature_detected!("i8mm"),
            #[cfg(target_feature = "relaxed-simd")]
            Self::DotProducts => crate::integer::lanes::relaxed::takes_signed(),
            #[cfg(target_feature = "relaxed-simd")]
            Self::UnsignedPairs => crate::integer::lanes::relaxed::takes_unsigned(),
            _ => false,
        }
    }
}

/// What the CPU says of itself.
#[cfg(target_arch = "x86_64")]
pub(crate) fn cpuid(leaf: u32, subleaf: u32) -> std::arch::x86_64::CpuidResult {
    // SAFETY: every x86-64 CPU has the instruction.
    #[allow(unused_unsafe, reason = "older compilers need it")]
    unsafe {
        std::arch::x86_64::__cpuid_count(leaf, subleaf)
    }
}

const ALL: [Isa; 5] = [Isa::Portable, Isa::Avx2, Isa::Skylake, Isa::Avx512, Isa::Amx];

impl Isa {
    /// The set that kernels use unless told otherwise: the widest of [`Isa::available`].
    #[inline]
    pub fn detect() -> Self {
        static WIDEST: LazyLock<Isa> = LazyLock::new(Isa::widest_allowed);
        *WIDEST
    }

    /// The sets that this CPU has, narrowest first, up to the one that `TENRUN_ISA` names.
    pub fn available() -> &'static [Self] {
        &ALL[..=Self::detect() as usize]
    }

    /// All of this CPU that the packing of weights may depend on.
    pub fn with_extensions() -> String {
        let extensions = Vec::from_iter(Extension::ALL.into_iter().filter(|it| it.is_available()));
        format!("{} {extensions:?}", Self::detect())
    }

    fn cap() -> Option<Self> {
        let asked = std::env::var("TENRUN_ISA").unwrap_or_default();
        ALL.into_iter().find(|isa| isa.name().eq_ignore_ascii_case(asked.trim()))
    }

    fn widest_allowed() -> Self {
        match (Self::cap().unwrap_or(Self::Amx), Self::widest_vectors()) {
            (Self::Amx, Self::Avx512) if obtain_matrix_unit() => Self::Amx,
            (cap, vectors) => cap.min(vectors),
        }
    }

    /// The name that `TENRUN_ISA` knows this set by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Skylake => "skylake",
            Self::Avx512 => "avx512",
            Self::Amx => "amx",
        }
    }

    /// How many `f32`s the widest vector holds.
    pub fn lanes(self) -> usize {
        4 << (self as usize).min(Self::Skylake as usize)
    }

    /// Whether the CPU works on a 512-bit vector in two halves. Zen 4 does, and Zen 5 does not.
    pub(crate) fn halves_vectors() -> bool {
        #[cfg(target_arch = "x86_64")]
        return is_x86_feature_detected!("sse4a") && !is_x86_feature_detected!("avxvnni");
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    fn widest_vectors() -> Self {
        match Level::new() {
            #[cfg(target_arch = "x86_64")]
            level if level.as_avx512().is_some() => Self::Avx512,
            #[cfg(target_arch = "x86_64")]
            _ if crate::registers::Avx512Core::is_supported() => Self::Skylake,
            #[cfg(target_arch = "x86_64")]
            level if level.as_avx2().is_some() => Self::Avx2,
            _ => Self::Portable,
        }
    }
}

/// Linux lets a process use the unit only on request, since it makes signal frames larger.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn obtain_matrix_unit() -> bool {
    const AMX_INT8: u32 = 1 << 25;
    const ARCH_REQ_XCOMP_PERM: libc::c_long = 0x1023;
    const XFEATURE_XTILEDATA: libc::c_long = 18;
    // SAFETY: the call takes no pointers.
    let ask =
        || unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) };
    cpuid(7, 0).edx & AMX_INT8 != 0 && ask() == 0
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
fn obtain_matrix_unit() -> bool {
    false
}

impl fmt::Display for Isa {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
