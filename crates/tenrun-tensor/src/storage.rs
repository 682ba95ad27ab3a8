use crate::aligned::AlignedBytes;
use crate::growing::Growing;
use crate::{Budget, ByteString, DType, Error, Reservation, Result, Variant, try_vec};

/// The memory behind a tensor. It may be longer than the tensor needs.
pub struct Storage {
    pub(crate) elements: Elements,
    pub(crate) reservation: Reservation,
}

pub(crate) enum Elements {
    Plain(AlignedBytes),
    Strings(Vec<ByteString>),
    Variants(Vec<Variant>),
    Growing(Growing),
}

impl Storage {
    pub(crate) fn zeroed(dtype: DType, count: usize) -> Result<Self> {
        let bytes = count.saturating_mul(dtype.size().unwrap_or(size_of::<Variant>()));
        let elements = match dtype {
            DType::String => Some(Elements::Strings(try_vec(ByteString::default(), count)?)),
            DType::Variant => Some(Elements::Variants(try_vec(Variant::default(), count)?)),
            _ => None,
        };
        let reservation = Budget::reserve(bytes)?;
        let elements = elements
            .or_else(|| AlignedBytes::zeroed(bytes).map(Elements::Plain))
            .ok_or(Error::OutOfMemory(bytes))?;
        Ok(Self { elements, reservation })
    }

    /// Storage for data that the caller already holds. It counts, but is never refused.
    pub(crate) fn adopting(elements: Elements) -> Self {
        let bytes = match &elements {
            Elements::Plain(bytes) => bytes.len(),
            Elements::Strings(strings) => size_of_val(&strings[..]),
            Elements::Variants(variants) => size_of_val(&variants[..]),
            Elements::Growing(_) => 0,
        };
        Self { elements, reservation: Budget::charge(bytes) }
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        Self::adopting(Elements::Plain(AlignedBytes::copy_of(bytes)))
    }

    pub(crate) fn try_clone(&self, dtype: DType, count: usize) -> Result<Self> {
        let mut copy = Self::zeroed(dtype, count)?;
        match (&mut copy.elements, &self.elements) {
            (Elements::Strings(to), Elements::Strings(from)) => to.clone_from_slice(&from[..count]),
            (Elements::Variants(to), Elements::Variants(from)) => {
                to.clone_from_slice(&from[..count])
            }
            _ => {
                let to = copy.bytes_mut();
                to.copy_from_slice(&self.bytes()[..to.len()]);
            }
        }
        Ok(copy)
    }

    /// The same elements, one after another.
    #[inline]
    pub(crate) fn contiguous(&self) -> Result<&Self> {
        match &self.elements {
            Elements::Growing(growing) => growing.contiguous(),
            _ => Ok(self),
        }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.elements {
            Elements::Plain(bytes) => bytes,
            _ => &[],
        }
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.elements {
            Elements::Plain(bytes) => bytes,
            _ => &mut [],
        }
    }
}
