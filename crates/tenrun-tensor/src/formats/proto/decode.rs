use prost::Message;
use prost::bytes::Bytes;

use super::{TensorProto, VariantTensorDataProto, damaged, footprint, take_bytes, take_varint};
use crate::{
    Budget, ByteString, DType, Element, Interrupt, LimitExceeded, Limits, Result, Shape, Tensor,
    Variant, VariantRegistry, VariantTensorData, try_with_capacity,
};

impl TensorProto {
    /// The tensor. A typed field with too few values repeats its last one.
    pub fn to_tensor(&self, registry: &VariantRegistry) -> Result<Tensor> {
        Decoder::new(registry).tensor(self)
    }

    fn shape(&self) -> Result<Shape> {
        let Some(shape) = &self.tensor_shape else { return Ok(Shape::default()) };
        shape
            .sizes()
            .and_then(Iterator::collect)
            .ok_or_else(|| damaged("its shape is not fully known"))
    }

    /// The values of a number type's field, bit for bit, however many there are.
    fn numbers(&self, dtype: DType) -> Result<Tensor> {
        fn flat<T: Element>(values: &[T]) -> Result<Tensor> {
            Tensor::from_fn([values.len()], |index| values[index].clone())
        }
        fn pairs<T>(values: &[T]) -> &[T] {
            values.as_chunks::<2>().0.as_flattened()
        }
        match dtype {
            DType::F32 => flat(&self.float_val),
            DType::F64 => flat(&self.double_val),
            DType::I64 => flat(&self.int64_val),
            DType::U32 => flat(&self.uint32_val),
            DType::U64 => flat(&self.uint64_val),
            DType::Bool => flat(&self.bool_val),
            DType::Complex64 => flat(pairs(&self.scomplex_val)),
            DType::Complex128 => flat(pairs(&self.dcomplex_val)),
            DType::F16 | DType::BF16 => flat(&self.half_val)?.cast(DType::U16),
            _ if dtype.is_float() => flat(&self.float8_val),
            _ => flat(&self.int_val)?.cast(dtype),
        }
    }

    fn plain_tensor(&self, dtype: DType, shape: Shape, size: usize) -> Result<Tensor> {
        let content = &self.tensor_content;
        if dtype == DType::Bool && content.iter().any(|&byte| byte > 1) {
            return Err(damaged("a bool is neither 0 nor 1"));
        }
        if !content.is_empty() {
            return Tensor::from_bytes(dtype, shape, content);
        }
        let (mut tensor, values) = (Tensor::zeros(dtype, shape)?, self.numbers(dtype)?);
        let values = repeating_last(values.as_bytes()?.chunks_exact(size));
        tensor.write_bytes(|bytes| {
            bytes
                .chunks_exact_mut(size)
                .zip(values)
                .for_each(|(to, from)| to.copy_from_slice(from));
        })?;
        Ok(tensor)
    }

    fn string_tensor(&self, shape: Shape) -> Result<Tensor> {
        let _texts = Budget::reserve(self.encoded_len())?;
        let mut tensor = Tensor::zeros(DType::String, shape)?;
        let slots = tensor.as_mut_slice::<ByteString>()?;
        if self.tensor_content.is_empty() {
            let values = repeating_last(self.string_val.iter().map(|bytes| bytes[..].into()));
            slots.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        } else {
            let bodies = bodies(&self.tensor_content, slots.len())?;
            slots.iter_mut().zip(bodies).for_each(|(slot, body)| *slot = body.into());
        }
        Ok(tensor)
    }
}

fn repeating_last<T: Clone>(mut values: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    std::iter::successors(values.next(), move |last| values.next().or_else(|| Some(last.clone())))
}

/// Splits content that is `count` lengths followed by as many bodies.
fn bodies(mut content: &[u8], count: usize) -> Result<Vec<&[u8]>> {
    let mut lengths = content;
    (0..count).try_for_each(|_| take_varint(&mut content).map(drop))?;
    let mut bodies = try_with_capacity(count)?;
    for _ in 0..count {
        bodies.push(take_bytes(&mut content, take_varint(&mut lengths)?)?);
    }
    if content.is_empty() { Ok(bodies) } else { Err(damaged("bytes follow its last element")) }
}

/// Decodes tensors and variants, which nest in each other.
#[derive(Clone, Copy)]
pub(super) struct Decoder<'a> {
    /// Without a registry, variants stay undecoded.
    registry: Option<&'a VariantRegistry>,
    depth: usize,
}

impl<'a> Decoder<'a> {
    pub const SHALLOW: Self = Self { registry: None, depth: 0 };

    pub fn new(registry: &'a VariantRegistry) -> Self {
        Self { registry: Some(registry), depth: 0 }
    }

    pub fn data(self, proto: &VariantTensorDataProto) -> Result<VariantTensorData> {
        let inner = Self { depth: self.depth + 1, ..self };
        LimitExceeded::check("parser_nesting", Limits::current().parser_nesting, inner.depth)?;
        let mut tensors = try_with_capacity(proto.tensors.len())?;
        for tensor in &proto.tensors {
            Interrupt::check()?;
            tensors.push(inner.tensor(tensor)?);
        }
        let (type_name, metadata) = (proto.type_name.clone(), proto.metadata.clone());
        Ok(VariantTensorData { type_name, metadata, tensors })
    }

    fn tensor(self, proto: &TensorProto) -> Result<Tensor> {
        let (dtype, shape) = (DType::from_tensorflow_code(proto.dtype)?, proto.shape()?);
        match dtype.size() {
            Some(size) => proto.plain_tensor(dtype, shape, size),
            None if dtype == DType::String => proto.string_tensor(shape),
            None => self.variant_tensor(proto, shape),
        }
    }

    fn variant_tensor(self, proto: &TensorProto, shape: Shape) -> Result<Tensor> {
        let mut tensor = Tensor::zeros(DType::Variant, shape)?;
        let (slots, content) = (tensor.as_mut_slice::<Variant>()?, &proto.tensor_content);
        if content.is_empty() {
            // Unlike other values, the last variant does not repeat: the rest stay empty.
            for (slot, variant) in slots.iter_mut().zip(&proto.variant_val) {
                *slot = self.variant(variant)?;
            }
        } else {
            let bodies = bodies(content, slots.len())?;
            for (slot, body) in slots.iter_mut().zip(bodies) {
                *slot = self.serialized_variant(content.slice_ref(body))?;
            }
        }
        Ok(tensor)
    }

    fn serialized_variant(self, body: Bytes) -> Result<Variant> {
        let _parsed = footprint::reserve_for_variant(&body)?;
        self.variant(&<VariantTensorDataProto as Message>::decode(body).map_err(damaged)?)
    }

    fn variant(self, proto: &VariantTensorDataProto) -> Result<Variant> {
        match self.registry {
            Some(registry) => registry.decode(self.data(proto)?),
            None => Ok(Variant::new(proto.clone())),
        }
    }
}
