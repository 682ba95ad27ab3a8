//! Protobuf's packed integers.

use tenrun_tensor::wire::take_varint;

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
        take_varint(&mut self.0).map(u64::cast_signed)
    }
}
