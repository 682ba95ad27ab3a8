use crate::{ByteString, DType, Tensor, Variant};

/// Tensors are equal if their types, shapes and bits are. Variants are equal if they are clones.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        let same_elements = || match self.dtype() {
            DType::String => self.as_slice::<ByteString>() == other.as_slice(),
            DType::Variant => match (self.as_slice::<Variant>(), other.as_slice()) {
                (Ok(left), Ok(right)) => left.iter().zip(right).all(|(a, b)| a.is_clone_of(b)),
                _ => false,
            },
            _ => self.as_bytes().is_ok_and(|bytes| other.as_bytes() == Ok(bytes)),
        };
        self.dtype() == other.dtype() && self.shape() == other.shape() && same_elements()
    }
}
