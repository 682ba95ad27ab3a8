//! How a byte stands for a real number.

/// How bytes stand for real numbers: `scale * (level - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    /// The distance between levels.
    pub scale: f32,
    /// The level of zero, as a byte.
    pub zero_point: u8,
    /// Whether a byte is an `i8`.
    pub signed: bool,
}

impl Encoding {
    /// What a byte is XORed with to make its level unsigned. For an `i8` that adds 128, to the
    /// zero point too, so the real number stays the same and kernels need handle only `u8`.
    pub(super) fn flip(self) -> u8 {
        if self.signed { 0x80 } else { 0 }
    }

    /// The unsigned level of zero.
    pub fn zero(self) -> u8 {
        self.zero_point ^ self.flip()
    }
}
