//! The fields of `onnx.proto` and `onnx-data.proto` that tenrun uses.

use prost::Message;

use super::layout::{Decoded, Layout};

/// Declares messages with one line for each field: its tag, its name, its type and its encoding.
///
/// A field that is `located` stays in the file, and leaves its place in the message's `spans`.
macro_rules! messages {
    ($($name:ident { $($tag:tt $field:ident: [$($type:tt)*] as ($($encoding:tt)*) $($located:ident)?,)* })*) => {$(
        #[derive(Clone, Message)]
        pub struct $name {
            $(#[prost($($encoding)*, tag = $tag)] pub $field: $($type)*,)*
        }

        impl Decoded for $name {
            const LAYOUT: Layout = Layout::message(|tag| match tag {
                $($tag => Some(<$($type)*>::LAYOUT$(.$located())?),)*
                _ => None,
            });
        }
    )*};
}

messages! {
    ModelProto {
        1 ir_version: [i64] as (int64),
        2 producer_name: [Vec<u8>] as (bytes),
        3 producer_version: [Vec<u8>] as (bytes),
        4 domain: [Vec<u8>] as (bytes),
        5 model_version: [i64] as (int64),
        6 doc_string: [Vec<u8>] as (bytes),
        7 graph: [Option<GraphProto>] as (message, optional),
        8 opset_import: [Vec<OperatorSetId>] as (message, repeated),
        14 metadata_props: [Vec<Entry>] as (message, repeated),
        25 functions: [Vec<FunctionProto>] as (message, repeated),
    }
    OperatorSetId {
        1 domain: [String] as (string),
        2 version: [i64] as (int64),
    }
    Entry {
        1 key: [String] as (string),
        2 value: [Vec<u8>] as (bytes),
    }
    FunctionProto {
        1 name: [String] as (string),
        4 input: [Vec<String>] as (string, repeated),
        5 output: [Vec<String>] as (string, repeated),
        6 attribute: [Vec<String>] as (string, repeated),
        7 node: [Vec<NodeProto>] as (message, repeated),
        9 opset_import: [Vec<OperatorSetId>] as (message, repeated),
        10 domain: [String] as (string),
        11 attribute_proto: [Vec<AttributeProto>] as (message, repeated),
        13 overload: [String] as (string),
    }
    GraphProto {
        1 node: [Vec<NodeProto>] as (message, repeated),
        2 name: [Vec<u8>] as (bytes),
        5 initializer: [Vec<TensorProto>] as (message, repeated),
        10 doc_string: [Vec<u8>] as (bytes),
        11 input: [Vec<ValueInfo>] as (message, repeated),
        12 output: [Vec<ValueInfo>] as (message, repeated),
        15 sparse_initializer: [Vec<SparseTensor>] as (message, repeated),
    }
    NodeProto {
        1 input: [Vec<String>] as (string, repeated),
        2 output: [Vec<String>] as (string, repeated),
        3 name: [String] as (string),
        4 op_type: [String] as (string),
        5 attribute: [Vec<AttributeProto>] as (message, repeated),
        7 domain: [String] as (string),
        8 overload: [String] as (string),
    }
    AttributeProto {
        1 name: [String] as (string),
        2 f: [Option<f32>] as (float, optional),
        3 i: [Option<i64>] as (int64, optional),
        4 s: [Option<Vec<u8>>] as (bytes, optional),
        5 t: [Option<Box<TensorProto>>] as (message, optional, boxed),
        6 g: [Option<Box<GraphProto>>] as (message, optional, boxed),
        7 floats: [Vec<f32>] as (float, repeated),
        8 ints: [Vec<i64>] as (int64, repeated),
        9 strings: [Vec<Vec<u8>>] as (bytes, repeated),
        14 tp: [Option<Box<TypeProto>>] as (message, optional, boxed),
        20 kind: [i32] as (int32),
        21 ref_attr_name: [String] as (string),
        22 sparse_tensor: [Option<Box<SparseTensor>>] as (message, optional, boxed),
    }
    TensorProto {
        1 dims: [Vec<i64>] as (int64, repeated),
        2 data_type: [i32] as (int32),
        4 float_data: [Vec<f32>] as (float, repeated) located,
        5 int32_data: [Vec<i32>] as (int32, repeated),
        6 string_data: [Vec<Vec<u8>>] as (bytes, repeated),
        7 int64_data: [Vec<i64>] as (int64, repeated),
        8 name: [String] as (string),
        9 raw_data: [Option<Vec<u8>>] as (bytes, optional) located,
        10 double_data: [Vec<f64>] as (double, repeated) located,
        11 uint64_data: [Vec<u64>] as (uint64, repeated),
        13 external_data: [Vec<Entry>] as (message, repeated),
        14 is_external: [bool] as (bool),
        // Not in ONNX: the offset and the length of each run of located bytes.
        10000 spans: [Vec<u64>] as (uint64, repeated),
    }
    SparseTensor {
        1 values: [TensorProto] as (message, required),
        2 indices: [TensorProto] as (message, required),
        3 dims: [Vec<i64>] as (int64, repeated),
    }
    ValueInfo {
        1 name: [String] as (string),
        2 declared: [TypeProto] as (message, required),
    }
    TypeProto {
        1 tensor: [Option<TensorType>] as (message, optional),
        4 sequence: [Option<Box<ElementType>>] as (message, optional, boxed),
        5 map: [Option<Box<MapType>>] as (message, optional, boxed),
        9 optional: [Option<Box<ElementType>>] as (message, optional, boxed),
    }
    TensorType {
        1 elem_type: [i32] as (int32),
        2 shape: [Option<TensorShape>] as (message, optional),
    }
    ElementType {
        1 elem_type: [TypeProto] as (message, required),
    }
    MapType {
        1 key_type: [i32] as (int32),
        2 value_type: [TypeProto] as (message, required),
    }
    TensorShape {
        1 dim: [Vec<Dimension>] as (message, repeated),
    }
    Dimension {
        1 dim_value: [Option<i64>] as (int64, optional),
        2 dim_param: [String] as (string),
    }
    // A `SequenceProto` or an `OptionalProto`: on the wire, the second is a short first.
    Container {
        1 name: [String] as (string),
        2 elem_type: [i32] as (int32),
        3 tensors: [Vec<TensorProto>] as (message, repeated),
        5 sequences: [Vec<Container>] as (message, repeated),
        6 maps: [Vec<MapProto>] as (message, repeated),
        7 optionals: [Vec<Container>] as (message, repeated),
    }
    MapProto {
        1 name: [String] as (string),
        2 key_type: [i32] as (int32),
        3 keys: [Vec<i64>] as (int64, repeated),
        4 string_keys: [Vec<Vec<u8>>] as (bytes, repeated),
        5 values: [Container] as (message, required),
    }
}

impl NodeProto {
    /// The graphs among the attributes.
    pub fn subgraphs(&self) -> impl Iterator<Item = &GraphProto> {
        self.attribute.iter().filter_map(|attribute| attribute.g.as_deref())
    }

    /// The name for messages: the node's own, or else its first output's.
    pub fn label(&self) -> &str {
        let mut names = std::iter::once(&self.name).chain(&self.output);
        names.find(|name| !name.is_empty()).map_or("", String::as_str)
    }
}

impl GraphProto {
    /// The names of the dense and the sparse initializers.
    pub fn initializer_names(&self) -> impl Iterator<Item = &str> {
        let sparse = self.sparse_initializer.iter().map(|sparse| &sparse.values);
        self.initializer.iter().chain(sparse).map(|tensor| tensor.name.as_str())
    }
}
