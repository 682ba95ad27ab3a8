use prost::Message;

use super::{TensorProto, TensorShapeProto, VariantTensorDataProto, damaged};
use crate::wire::put_varint;
use crate::{Budget, ByteString, DType, Result, Tensor, Variant, try_with_capacity};

impl TensorProto {
    /// The form of `tf.io.serialize_tensor`: `tensor_content` for everything but strings.
    pub fn from_tensor(tensor: &Tensor) -> Result<Self> {
        let content = match tensor.dtype() {
            DType::String => return Self::with_typed_field(tensor),
            DType::Variant => lengths_then_bodies(&variant_protos(tensor)?)?,
            _ => tensor.reinterpret(DType::U8, [tensor.as_bytes()?.len()])?.cast_to_vec()?,
        };
        Ok(Self { tensor_content: content.into(), ..Self::without_elements(tensor)? })
    }

    /// The form that TensorFlow gives the tensors inside a variant.
    pub(super) fn with_typed_field(tensor: &Tensor) -> Result<Self> {
        let mut proto = Self::without_elements(tensor)?;
        let bits = |dtype, words: usize| tensor.reinterpret(dtype, [tensor.len(), words]);
        match tensor.dtype() {
            DType::F32 => proto.float_val = tensor.cast_to_vec()?,
            DType::F64 => proto.double_val = tensor.cast_to_vec()?,
            DType::I64 => proto.int64_val = tensor.cast_to_vec()?,
            DType::U32 => proto.uint32_val = tensor.cast_to_vec()?,
            DType::U64 => proto.uint64_val = tensor.cast_to_vec()?,
            DType::Bool => proto.bool_val = tensor.cast_to_vec()?,
            DType::Complex64 => proto.scomplex_val = bits(DType::F32, 2)?.cast_to_vec()?,
            DType::Complex128 => proto.dcomplex_val = bits(DType::F64, 2)?.cast_to_vec()?,
            DType::F16 | DType::BF16 => proto.half_val = bits(DType::U16, 1)?.cast_to_vec()?,
            DType::String => proto.string_val = copy_strings(tensor.as_slice()?)?,
            DType::Variant => proto.variant_val = variant_protos(tensor)?,
            dtype if dtype.is_float() => proto.float8_val = bits(DType::U8, 1)?.cast_to_vec()?,
            _ => proto.int_val = tensor.cast_to_vec()?,
        }
        Ok(proto)
    }

    fn without_elements(tensor: &Tensor) -> Result<Self> {
        let shape = TensorShapeProto::new(Some(tensor.shape().iter().copied().map(Some)));
        let dtype = tensor.dtype().tensorflow_code()?;
        Ok(Self { dtype, tensor_shape: Some(shape), ..Self::default() })
    }
}

fn copy_strings(strings: &[ByteString]) -> Result<Vec<Vec<u8>>> {
    // Elements may share one long string, so the copies can far outgrow the tensor.
    let cost = |string: &ByteString| string.len() + size_of::<Vec<u8>>();
    Budget::check(strings.iter().map(cost).fold(0, usize::saturating_add))?;
    Ok(strings.iter().map(|string| string.to_vec()).collect())
}

fn variant_protos(tensor: &Tensor) -> Result<Vec<VariantTensorDataProto>> {
    let mut protos = try_with_capacity(tensor.len())?;
    for variant in tensor.as_slice::<Variant>()? {
        protos.push(match variant.get::<VariantTensorDataProto>() {
            Some(undecoded) => undecoded.clone(),
            None => variant.encode()?.to_proto()?,
        });
    }
    Ok(protos)
}

fn lengths_then_bodies(protos: &[VariantTensorDataProto]) -> Result<Vec<u8>> {
    let lengths: Vec<_> = protos.iter().map(Message::encoded_len).collect();
    let framed = |&length: &usize| prost::length_delimiter_len(length) + length;
    let mut content = try_with_capacity(lengths.iter().map(framed).sum())?;
    lengths.iter().for_each(|&length| put_varint(length as u64, &mut content));
    protos.iter().try_for_each(|proto| proto.encode(&mut content)).map_err(damaged)?;
    Ok(content)
}
