//! Intel's matrix unit, AMX: eight registers, each of sixteen rows of 64 bytes.

#![cfg_attr(not(target_arch = "x86_64"), allow(unused))]

/// An instruction of the matrix unit. Each can be an `asm!` of its own, because the compiler neither
/// uses these registers nor reorders such blocks.
macro_rules! instruction {
    ($($arguments:tt)*) => {{
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!($($arguments)*, options(nostack, preserves_flags));
    }};
}
pub(crate) use instruction;

/// The matrix unit, which this thread holds until it is dropped.
pub(crate) struct MatrixUnit(());

impl MatrixUnit {
    /// # Safety
    /// The CPU must have [`Isa::Amx`](crate::Isa::Amx), and the thread no other of these.
    pub(crate) unsafe fn hold() -> Self {
        // SAFETY: the CPU has the unit, and the operand is a valid, aligned configuration.
        unsafe { instruction!("ldtilecfg [{}]", in(reg) &WHOLE_REGISTERS) };
        Self(())
    }
}

impl Drop for MatrixUnit {
    fn drop(&mut self) {
        // SAFETY: this value exists only on a CPU that has the unit.
        unsafe { instruction!("tilerelease") };
    }
}

/// The operand of `ldtilecfg`.
#[repr(C, align(64))]
struct Configuration {
    palette: u8,
    reserved: [u8; 15],
    row_bytes: [[u16; 8]; 2],
    rows: [[u8; 8]; 2],
}

static WHOLE_REGISTERS: Configuration = Configuration {
    palette: 1,
    reserved: [0; 15],
    row_bytes: [[64; 8], [0; 8]],
    rows: [[16; 8], [0; 8]],
};
