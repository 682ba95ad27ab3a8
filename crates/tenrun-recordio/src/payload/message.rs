//! What the two protobuf formats share.

use std::collections::BTreeMap;

use tenrun_tensor::{Budget, ByteString, Element, Error, Tensor};

use super::{PayloadError, Result, malformed};

/// A one-byte varint becomes 8 bytes, in a vector that may be half empty.
const COST_OF_A_BYTE: usize = 16;
/// A map entry or list element, once parsed and once more as a tensor.
const COST_OF_AN_ENTRY: usize = 512;

/// Parses a message and converts it, if the most memory that this can take fits the budget.
pub(super) fn decode<M: prost::Message + Default, T>(
    format: &'static str,
    bytes: &[u8],
    convert: impl FnOnce(M) -> Result<T>,
) -> Result<T> {
    // Every entry opens with the tag of field 1 or 2, so counting such bytes bounds their number.
    let entries = bytes.iter().filter(|&byte| matches!(byte & 0x7f, 0x0a | 0x12)).count();
    let cost = bytes.len().saturating_mul(COST_OF_A_BYTE);
    let _held = Budget::reserve(cost.saturating_add(entries.saturating_mul(COST_OF_AN_ENTRY)))?;
    convert(M::decode(bytes).map_err(|error| malformed(format, error))?)
}

/// Converts each value of a map, and names the one that fails.
pub(super) fn convert_values<A, B>(
    values: impl IntoIterator<Item = (impl Into<String>, A)>,
    convert: impl Fn(A) -> Result<B, Error>,
) -> Result<BTreeMap<String, B>> {
    let mut converted = BTreeMap::new();
    for (name, value) in values {
        let name = name.into();
        match convert(value) {
            Ok(value) => converted.insert(name, value),
            Err(error @ (Error::Limit(_) | Error::OutOfMemory(_))) => return Err(error.into()),
            Err(error) => return Err(PayloadError::Feature { name, reason: error.to_string() }),
        };
    }
    Ok(converted)
}

/// A vector that counts against the budget.
pub(super) fn vector<T: Element>(values: &[T]) -> Result<Tensor, Error> {
    Tensor::from_fn([values.len()], |position| values[position].clone())
}

pub(super) fn string_vector(values: &[Vec<u8>]) -> Result<Tensor, Error> {
    Tensor::from_fn([values.len()], |position| ByteString::from(values[position].as_slice()))
}

pub(super) fn byte_strings(tensor: &Tensor) -> Result<Vec<Vec<u8>>, Error> {
    Ok(tensor.as_slice::<ByteString>()?.iter().map(|string| string.to_vec()).collect())
}
