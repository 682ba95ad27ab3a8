//! Protobuf's packed integers.

/// The integers of a packed list, up to the first that is cut short or too long.
pub struct Varints<'a>(pub &'a [u8]);

impl Varints<'_> {
    pub fn are_sound(bytes: &[u8]) -> bool {
        let mut rest = Varints(bytes);
        rest.by_ref().for_each(drop);
        rest.0.is_empty()
    }
}

impl Iterator for Varints<'_> {
    type Item = i64;

    #[inline]
    fn next(&mut self) -> Option<i64> {
        let mut value = 0;
        for (at, &byte) in self.0.iter().take(10).enumerate() {
            value |= i64::from(byte & 0x7f) << (7 * at);
            // Only one bit of a tenth byte fits.
            if byte < if at == 9 { 2 } else { 0x80 } {
                self.0 = &self.0[at + 1..];
                return Some(value);
            }
        }
        None
    }
}
