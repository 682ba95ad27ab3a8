use prost::Message;
use prost::bytes::Bytes;

/// A tensor on the wire. The elements are in `tensor_content`, or else in the field of their type.
#[derive(Clone, PartialEq, Message)]
#[allow(missing_docs, reason = "the fields are those of TensorFlow's tensor.proto")]
pub struct TensorProto {
    /// See [`DType::tensorflow_code`](crate::DType::tensorflow_code).
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, optional, tag = "2")]
    pub tensor_shape: Option<TensorShapeProto>,
    #[prost(int32, tag = "3")]
    pub version_number: i32,
    #[prost(bytes = "bytes", tag = "4")]
    pub tensor_content: Bytes,
    #[prost(float, repeated, tag = "5")]
    pub float_val: Vec<f32>,
    #[prost(double, repeated, tag = "6")]
    pub double_val: Vec<f64>,
    #[prost(int32, repeated, tag = "7")]
    pub int_val: Vec<i32>,
    #[prost(bytes = "vec", repeated, tag = "8")]
    pub string_val: Vec<Vec<u8>>,
    #[prost(float, repeated, tag = "9")]
    pub scomplex_val: Vec<f32>,
    #[prost(int64, repeated, tag = "10")]
    pub int64_val: Vec<i64>,
    #[prost(bool, repeated, tag = "11")]
    pub bool_val: Vec<bool>,
    #[prost(double, repeated, tag = "12")]
    pub dcomplex_val: Vec<f64>,
    /// The bits of each `float16` or `bfloat16`.
    #[prost(int32, repeated, tag = "13")]
    pub half_val: Vec<i32>,
    #[prost(message, repeated, tag = "15")]
    pub variant_val: Vec<VariantTensorDataProto>,
    #[prost(uint32, repeated, tag = "16")]
    pub uint32_val: Vec<u32>,
    #[prost(uint64, repeated, tag = "17")]
    pub uint64_val: Vec<u64>,
    #[prost(bytes = "vec", tag = "18")]
    pub float8_val: Vec<u8>,
}

/// A shape that may be partly or wholly unknown.
#[derive(Clone, PartialEq, Message)]
pub struct TensorShapeProto {
    /// The axes, outermost first.
    #[prost(message, repeated, tag = "2")]
    pub dim: Vec<Dim>,
    /// Whether even the number of axes is unknown.
    #[prost(bool, tag = "3")]
    pub unknown_rank: bool,
}

/// An axis of a [`TensorShapeProto`].
#[derive(Clone, PartialEq, Message)]
pub struct Dim {
    /// The size, or -1 if it is unknown.
    #[prost(int64, tag = "1")]
    pub size: i64,
    /// An optional label.
    #[prost(string, tag = "2")]
    pub name: String,
}

/// [`VariantTensorData`](crate::VariantTensorData) on the wire.
///
/// A variant that holds one reports the inner type name, and
/// [`VariantRegistry::resolve`](crate::VariantRegistry::resolve) decodes it.
#[derive(Clone, PartialEq, Message)]
pub struct VariantTensorDataProto {
    /// The name of the type that was encoded.
    #[prost(string, tag = "1")]
    pub type_name: String,
    /// Whatever is not a tensor.
    #[prost(bytes = "vec", tag = "2")]
    pub metadata: Vec<u8>,
    /// The value's tensors.
    #[prost(message, repeated, tag = "3")]
    pub tensors: Vec<TensorProto>,
}

impl TensorShapeProto {
    pub(super) fn new(sizes: Option<impl IntoIterator<Item = Option<usize>>>) -> Self {
        let dim = |size: Option<usize>| Dim {
            size: size.map_or(-1, |it| it as i64),
            name: String::new(),
        };
        Self { unknown_rank: sizes.is_none(), dim: sizes.into_iter().flatten().map(dim).collect() }
    }

    pub(super) fn sizes(&self) -> Option<impl Iterator<Item = Option<usize>>> {
        (!self.unknown_rank).then(|| self.dim.iter().map(|dim| dim.size.try_into().ok()))
    }
}
