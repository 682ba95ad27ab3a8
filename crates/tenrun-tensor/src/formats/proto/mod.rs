//! TensorFlow's `TensorProto`, as `tf.io.serialize_tensor` and `tf.io.parse_tensor` have it.
//!
//! ```
//! use tenrun_tensor::{DType, Tensor, TensorList, proto};
//!
//! let list = TensorList::new(DType::I32, vec![Tensor::from([1, 2])]);
//! let bytes = proto::write(&Tensor::from_variant(list.clone()))?;
//! assert_eq!(proto::read(&bytes)?.as_variant(), Ok(&list));
//! # Ok::<(), tenrun_tensor::Error>(())
//! ```

mod decode;
mod dtypes;
mod encode;
mod footprint;
pub(crate) mod list;
mod messages;
mod text;
mod variants;

pub use messages::{Dim, TensorProto, TensorShapeProto, VariantTensorDataProto};
pub use prost::Message;

use crate::{Error, Result, Tensor, VariantRegistry, try_with_capacity};

/// Parses a serialized `TensorProto` whose variants, if any, are of this crate's types.
pub fn read(bytes: &[u8]) -> Result<Tensor> {
    read_with(bytes, &VariantRegistry::default())
}

/// Parses a serialized `TensorProto`. A variant whose type `registry` lacks is an error.
pub fn read_with(bytes: &[u8], registry: &VariantRegistry) -> Result<Tensor> {
    let _parsed = footprint::reserve_for_tensor(bytes)?;
    TensorProto::decode(bytes).map_err(damaged)?.to_tensor(registry)
}

/// Serializes `tensor` to the bytes that TensorFlow would.
pub fn write(tensor: &Tensor) -> Result<Vec<u8>> {
    let proto = TensorProto::from_tensor(tensor)?;
    let mut bytes = try_with_capacity(proto.encoded_len())?;
    proto.encode(&mut bytes).map_err(damaged)?;
    Ok(bytes)
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    Error::Malformed(format!("not a valid TensorFlow TensorProto: {reason:.300}"))
}

fn take_varint(bytes: &mut &[u8]) -> Result<u64> {
    crate::wire::take_varint(bytes).ok_or_else(|| damaged("a number is cut short or too long"))
}

fn take_bytes<'a>(bytes: &mut &'a [u8], length: u64) -> Result<&'a [u8]> {
    let taken = usize::try_from(length).ok().and_then(|length| bytes.split_off(..length));
    taken.ok_or_else(|| damaged("it is cut short"))
}
