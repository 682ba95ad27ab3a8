//! Bounds the memory that parsing will take. prost allocates without asking, and two bytes on the
//! wire can stand for a message of hundreds.

use super::{TensorProto, VariantTensorDataProto, damaged};
use crate::wire::{DELIMITED, take_field};
use crate::{Budget, LimitExceeded, Limits, Reservation, Result};

/// A one-byte varint can become a `u64`, and a two-byte field a vector or an axis.
const WORST_GROWTH: usize = 16;

#[derive(Clone, Copy)]
enum Kind {
    Tensor,
    Variant,
}

pub(super) fn reserve_for_tensor(bytes: &[u8]) -> Result<Reservation> {
    Budget::reserve(footprint(bytes, Kind::Tensor, 0)?)
}

pub(super) fn reserve_for_variant(bytes: &[u8]) -> Result<Reservation> {
    Budget::reserve(footprint(bytes, Kind::Variant, 0)?)
}

fn footprint(mut bytes: &[u8], kind: Kind, depth: usize) -> Result<usize> {
    LimitExceeded::check("parser_nesting", Limits::current().parser_nesting, depth)?;
    let mut total = match kind {
        Kind::Tensor => size_of::<TensorProto>(),
        Kind::Variant => size_of::<VariantTensorDataProto>(),
    };
    while !bytes.is_empty() {
        let field = take_field(&mut bytes);
        let (key, body) = field.ok_or_else(|| damaged("a field is cut short or damaged"))?;
        let body = if key.wire_type == DELIMITED { body } else { &[] };
        let field = match (kind, key.number) {
            (Kind::Tensor, 15) => footprint(body, Kind::Variant, depth + 1)?,
            (Kind::Variant, 3) => footprint(body, Kind::Tensor, depth + 1)?,
            // Bytes and fixed-width numbers keep their size.
            (Kind::Variant, _) | (Kind::Tensor, 4..=6 | 8 | 9 | 12 | 18) => body.len(),
            (Kind::Tensor, _) => body.len().saturating_mul(WORST_GROWTH),
        };
        total = total.saturating_add(field).saturating_add(2 * WORST_GROWTH);
    }
    Ok(total)
}
