use crate::{ByteString, Element, Result, Tensor};

/// Takes the vector over, without a copy.
impl<T: Element> From<Vec<T>> for Tensor {
    fn from(values: Vec<T>) -> Self {
        Self::vector(T::DTYPE, values.len(), T::adopt(values))
    }
}

impl<T: Element, const N: usize> From<[T; N]> for Tensor {
    fn from(values: [T; N]) -> Self {
        match T::DTYPE.size() {
            Some(_) => values[..].into(),
            None => Vec::from(values).into(),
        }
    }
}

impl<T: Element> From<&[T]> for Tensor {
    fn from(values: &[T]) -> Self {
        Self::vector(T::DTYPE, values.len(), T::copy(values))
    }
}

impl<T: Element> FromIterator<T> for Tensor {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl Tensor {
    /// A vector of strings.
    pub fn from_strings<S: Into<ByteString>>(strings: impl IntoIterator<Item = S>) -> Self {
        strings.into_iter().map(Into::into).collect()
    }

    /// A copy of the elements, if `T` is their type.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        Ok(self.as_slice()?.to_vec())
    }
}
