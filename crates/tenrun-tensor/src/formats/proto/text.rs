//! The messages in protobuf's text format.

use std::fmt::{self, Display, Formatter};

use super::{Dim, TensorProto, TensorShapeProto, VariantTensorDataProto};
use crate::DType;
use crate::display::tensorflow::{dtype_name, escape, float_text};
use crate::scalar::Float;

fn values(f: &mut Formatter, name: &str, values: impl IntoIterator<Item: Display>) -> fmt::Result {
    values.into_iter().try_for_each(|value| writeln!(f, "{name}: {value}"))
}

fn messages(f: &mut Formatter, name: &str, messages: &[impl Display]) -> fmt::Result {
    messages.iter().try_for_each(|message| {
        writeln!(f, "{name} {{")?;
        message.to_string().lines().try_for_each(|line| writeln!(f, "  {line}"))?;
        writeln!(f, "}}")
    })
}

fn quoted(bytes: impl AsRef<[u8]>) -> String {
    let text =
        |&byte: &u8| if byte.is_ascii() { escape(byte.into()) } else { format!("\\{byte:o}") };
    format!("\"{}\"", bytes.as_ref().iter().map(text).collect::<String>())
}

/// A field that has its default value is not written.
fn unless_default<T: Default + PartialEq>(value: &T) -> Option<&T> {
    (*value != T::default()).then_some(value)
}

fn dtype_constant(&code: &i32) -> String {
    let dtype = DType::from_tensorflow_code(code);
    dtype.map_or(code.to_string(), |dtype| format!("DT_{}", dtype_name(dtype).to_uppercase()))
}

impl Display for TensorProto {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let single = |&value: &f32| float_text(Float::Single(value));
        let double = |&value: &f64| float_text(Float::Double(value));
        values(f, "dtype", unless_default(&self.dtype).map(dtype_constant))?;
        messages(f, "tensor_shape", self.tensor_shape.as_slice())?;
        values(f, "version_number", unless_default(&self.version_number))?;
        values(f, "tensor_content", unless_default(&self.tensor_content).map(quoted))?;
        values(f, "float_val", self.float_val.iter().map(single))?;
        values(f, "double_val", self.double_val.iter().map(double))?;
        values(f, "int_val", &self.int_val)?;
        values(f, "string_val", self.string_val.iter().map(quoted))?;
        values(f, "scomplex_val", self.scomplex_val.iter().map(single))?;
        values(f, "int64_val", &self.int64_val)?;
        values(f, "bool_val", &self.bool_val)?;
        values(f, "dcomplex_val", self.dcomplex_val.iter().map(double))?;
        values(f, "half_val", &self.half_val)?;
        messages(f, "variant_val", &self.variant_val)?;
        values(f, "uint32_val", &self.uint32_val)?;
        values(f, "uint64_val", &self.uint64_val)?;
        values(f, "float8_val", unless_default(&self.float8_val).map(quoted))
    }
}

impl Display for TensorShapeProto {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        messages(f, "dim", &self.dim)?;
        values(f, "unknown_rank", unless_default(&self.unknown_rank))
    }
}

impl Display for Dim {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        values(f, "size", unless_default(&self.size))?;
        values(f, "name", unless_default(&self.name).map(quoted))
    }
}

impl Display for VariantTensorDataProto {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        values(f, "type_name", unless_default(&self.type_name).map(quoted))?;
        values(f, "metadata", unless_default(&self.metadata).map(quoted))?;
        messages(f, "tensors", &self.tensors)
    }
}
