//! Bounds the memory that parsing will take. prost allocates without asking, and two bytes on the
//! wire can stand for a message of hundreds.

use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};

use super::{TensorProto, VariantTensorDataProto, damaged, take_bytes, take_varint};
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
        let (tag, wire_type) = decode_key(&mut bytes).map_err(damaged)?;
        let body = if wire_type == WireType::LengthDelimited {
            let length = take_varint(&mut bytes)?;
            take_bytes(&mut bytes, length)?
        } else {
            skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).map_err(damaged)?;
            &[]
        };
        let field = match (kind, tag) {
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
