//! Protobuf's wire format, for code that measures a message or looks into it without decoding it.
//!
//! Each `take_` function moves `bytes` past what it reads, and gives `None` if that is cut short or
//! damaged.

/// The most bytes that a field's key and length take.
pub const LONGEST_HEAD: usize = 20;

/// The wire type of an integer in 1 to 10 bytes.
pub const VARINT: u8 = 0;
/// The wire type of a length and that many bytes: a string, a message or a packed list.
pub const DELIMITED: u8 = 2;
const FIXED_64: u8 = 1;
const FIXED_32: u8 = 5;
const LARGEST_NUMBER: u64 = (1 << 29) - 1;

/// What opens a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    /// The field's number in its message.
    pub number: u64,
    /// How its content is laid out.
    pub wire_type: u8,
}

impl Key {
    /// Reads a key, without checking it.
    #[inline]
    pub fn take(bytes: &mut &[u8]) -> Option<Self> {
        take_varint(bytes).map(|key| Self { number: key >> 3, wire_type: key as u8 & 7 })
    }

    /// The length of the content after this key, which `bytes` then start with.
    ///
    /// Groups count as damage, since no format that tenrun reads has them.
    #[inline]
    pub fn take_length(self, bytes: &mut &[u8]) -> Option<usize> {
        match self.wire_type {
            _ if !(1..=LARGEST_NUMBER).contains(&self.number) => None,
            DELIMITED => take_varint(bytes)?.try_into().ok(),
            VARINT => {
                let mut rest = *bytes;
                take_varint(&mut rest).map(|_| bytes.len() - rest.len())
            }
            FIXED_32 => Some(4),
            FIXED_64 => Some(8),
            _ => None,
        }
    }

    /// Writes the key.
    pub fn put(self, to: &mut Vec<u8>) {
        put_varint(self.number << 3 | u64::from(self.wire_type), to);
    }
}

/// Reads a whole field: its key and its content.
#[inline]
pub fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<(Key, &'a [u8])> {
    let key = Key::take(bytes)?;
    let length = key.take_length(bytes)?;
    Some((key, bytes.split_off(..length)?))
}

/// Reads an integer in groups of 7 bits. If it fails, `bytes` stay as they are.
#[inline]
pub fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for (at, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * at);
        // Only one bit of a tenth byte fits.
        if byte < if at == 9 { 2 } else { 0x80 } {
            *bytes = &bytes[at + 1..];
            return Some(value);
        }
    }
    None
}

/// Writes an integer in groups of 7 bits.
pub fn put_varint(mut value: u64, to: &mut Vec<u8>) {
    while value >= 0x80 {
        to.push(value as u8 | 0x80);
        value >>= 7;
    }
    to.push(value as u8);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first two are the examples in protobuf's guide to its encoding.
    #[test]
    fn fields_of_each_wire_type_are_split_off() {
        let mut bytes = &b"\x08\x96\x01\x12\x07testing\x1dfour\x81\x01eighteen"[..];
        let fields = std::iter::from_fn(|| take_field(&mut bytes));
        let fields = Vec::from_iter(fields.map(|(key, content)| (key.number, content)));
        assert_eq!(
            fields,
            [(1, &b"\x96\x01"[..]), (2, b"testing"), (3, b"four"), (16, b"eighteen")]
        );
    }

    #[test]
    fn varints_have_up_to_64_bits() {
        for (value, bytes) in
            [(150, &b"\x96\x01"[..]), (u64::MAX, b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")]
        {
            let mut written = Vec::new();
            put_varint(value, &mut written);
            assert_eq!((&written[..], take_varint(&mut { bytes })), (bytes, Some(value)));
        }
        assert_eq!(take_varint(&mut &b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02"[..]), None);
    }

    #[test]
    fn damaged_fields_are_refused() {
        for mut bytes in [&b"\x00\x00"[..], b"\x0b\x0c", b"\x0f\x00", b"\x08\x80", b"\x12\x02a"] {
            assert_eq!(take_field(&mut bytes), None);
        }
    }
}
