//! A hash of each row's values, which a checkpoint's checksum is made of. A change here strands
//! stored jobs.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use super::arrays::{bytes_of, fixed_width_bytes, lists_of, without_dictionary};

const NULL: u64 = 0x6e75_6c6c_6e75_6c6c;

/// For a given `hash`, no two values give the same result.
fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let last = rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    mix(words.iter().map(|&word| u64::from_le_bytes(word)).fold(bytes.len() as u64, mix), last)
}

/// Mixes each row's value into that row's hash.
pub fn mix_in(array: &ArrayRef, hashes: &mut [u64]) {
    hashes.iter_mut().zip(hash_rows(array)).for_each(|(hash, value)| *hash = mix(*hash, value));
}

fn hash_rows(array: &ArrayRef) -> Vec<u64> {
    let array = &without_dictionary(array).unwrap_or_else(|_| array.clone());
    let mut hashes = if let Some(bytes) = fixed_width_bytes(array) {
        match array.data_type().primitive_width().unwrap_or(1) {
            8 => bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect(),
            4 => bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into()).collect(),
            size => bytes.chunks(size).map(hash_bytes).collect(),
        }
    } else if let Some(bytes_at) = bytes_of(array) {
        (0..array.len()).map(|row| hash_bytes(bytes_at(row))).collect()
    } else if let Some(flags) = array.as_boolean_opt() {
        flags.values().iter().map(u64::from).collect()
    } else if let Some((elements, places)) = lists_of(array) {
        let (start, end) =
            places.first().zip(places.last()).map_or((0, 0), |(a, z)| (a.start, z.end));
        let elements = hash_rows(&elements.slice(start, end - start));
        let rows = places.iter().map(|place| &elements[place.start - start..place.end - start]);
        rows.map(|row| row.iter().copied().fold(row.len() as u64, mix)).collect()
    } else {
        // Other types than structs, such as maps, can only be copied. They count by their nulls.
        let mut hashes = vec![0; array.len()];
        let parts = array.as_struct_opt().map_or(&[][..], |parts| parts.columns());
        parts.iter().for_each(|part| mix_in(part, &mut hashes));
        hashes
    };
    if let Some(nulls) = array.logical_nulls() {
        (!nulls.inner()).set_indices().for_each(|row| hashes[row] = NULL);
    }
    hashes
}
