//! Variants as protobufs, and protobufs as variant values.

use prost::Message;

use super::decode::Decoder;
use super::{TensorProto, TensorShapeProto, VariantTensorDataProto};
use crate::{Result, Variant, VariantRegistry, VariantTensorData, VariantValue};

/// Makes a prost message a [`VariantValue`] that is encoded as its serialization.
///
/// The arguments are the type, its dotted name and, optionally, how to show a value.
///
/// ```
/// use tenrun_tensor::{Variant, message_variant};
///
/// #[derive(Clone, prost::Message)]
/// struct Counter {
///     #[prost(int32, tag = "1")]
///     count: i32,
/// }
/// message_variant!(Counter, "example.Counter");
///
/// assert_eq!(Variant::new(Counter { count: 5 }).encode()?.metadata, [8, 5]);
/// # Ok::<(), tenrun_tensor::Error>(())
/// ```
#[macro_export]
macro_rules! message_variant {
    ($type:ty, $name:expr) => {
        $crate::message_variant!($type, $name, |message| format!("{message:?}"));
    };
    ($type:ty, $name:expr, $show:expr) => {
        $crate::implement_variant!($type, $name, from_message, to_message, $show);
    };
}

message_variant!(TensorProto, "tensorflow.TensorProto", TensorProto::to_string);
message_variant!(TensorShapeProto, "tensorflow.TensorShapeProto", TensorShapeProto::to_string);

impl VariantTensorData {
    /// Data whose metadata is the serialization of `message`.
    pub fn from_message(message: &impl Message) -> Self {
        Self { metadata: message.encode_to_vec(), ..Self::default() }
    }

    /// The message whose serialization is the metadata.
    pub fn to_message<T: Message + Default>(&self) -> Result<T> {
        T::decode(&self.metadata[..]).map_err(|error| self.damaged(error))
    }

    /// The wire form.
    pub fn to_proto(&self) -> Result<VariantTensorDataProto> {
        let tensors = self.tensors.iter().map(TensorProto::with_typed_field);
        Ok(VariantTensorDataProto {
            type_name: self.type_name.clone(),
            metadata: self.metadata.clone(),
            tensors: tensors.collect::<Result<_>>()?,
        })
    }

    /// The data in `proto`. `registry` decodes any variants inside its tensors.
    pub fn from_proto(proto: &VariantTensorDataProto, registry: &VariantRegistry) -> Result<Self> {
        Decoder::new(registry).data(proto)
    }
}

/// Stands for a value that has not been decoded yet.
impl VariantValue for VariantTensorDataProto {
    fn type_name(&self) -> &str {
        &self.type_name
    }

    fn debug_string(&self) -> String {
        self.to_string()
    }

    fn encode(&self) -> Result<VariantTensorData> {
        Decoder::SHALLOW.data(self)
    }

    fn decode(data: VariantTensorData) -> Result<Self> {
        data.to_proto()
    }
}

impl VariantRegistry {
    /// Decodes a variant that holds a [`VariantTensorDataProto`] in place, by its type name.
    ///
    /// Any other variant is left as it is, and so is this one on failure.
    pub fn resolve(&self, variant: &mut Variant) -> Result<()> {
        if let Some(proto) = variant.get() {
            *variant = self.decode(VariantTensorData::from_proto(proto, self)?)?;
        }
        Ok(())
    }
}
