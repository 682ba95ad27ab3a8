//! The memory behind a tensor. It knows nothing of shapes.

mod adopted;
mod aligned;
mod borrowed;
mod device;
mod growing;
mod returning;

use std::any::Any;
use std::sync::{Arc, OnceLock};

pub(crate) use adopted::AsBytes;
use adopted::{Owner, PlainVec};
use aligned::AlignedBytes;
pub(crate) use borrowed::BorrowedBytes;
pub use device::DeviceMemory;
pub(crate) use device::OnDevice;
pub(crate) use growing::Growing;
pub use returning::Shelf;

use crate::{Budget, ByteString, DType, Error, Reservation, Result, Variant, try_vec};

/// The memory behind a tensor. It may be longer than the tensor needs.
pub struct Storage {
    pub(crate) elements: Elements,
    pub(crate) reservation: Reservation,
}

/// A tag of its own is quicker to test than one that hides in a field.
#[repr(u8)]
pub(crate) enum Elements {
    /// tenrun's own allocation. It alone is reused for other tensors, so those are aligned too.
    Plain(AlignedBytes),
    Adopted(Box<dyn PlainVec>),
    Strings(Vec<ByteString>),
    Variants(Vec<Variant>),
    Growing(Growing),
    Foreign(Owner),
    /// With the copy that all clones of its tensor get.
    Borrowed {
        bytes: BorrowedBytes,
        copy: OnceLock<Arc<Storage>>,
    },
    Device(OnDevice),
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
            Elements::Adopted(values) => values.allocated_bytes(),
            Elements::Strings(strings) => size_of_val(&strings[..]),
            Elements::Variants(variants) => size_of_val(&variants[..]),
            // These are counted by whoever made them.
            Elements::Growing(_) | Elements::Foreign(_) => 0,
            Elements::Borrowed { .. } | Elements::Device(_) => 0,
        };
        Self { elements, reservation: Budget::charge(bytes) }
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        Self::adopting(Elements::Plain(AlignedBytes::copy_of(bytes)))
    }

    /// The storage for a second tensor of the same elements, which may outlive any borrow.
    #[inline]
    pub(crate) fn share(self: &Arc<Self>) -> Arc<Self> {
        #[cold]
        fn copy_once(bytes: &BorrowedBytes, copy: &OnceLock<Arc<Storage>>) -> Arc<Storage> {
            copy.get_or_init(|| Storage::copy_of(bytes.get()).into()).clone()
        }

        match &self.elements {
            Elements::Borrowed { bytes, copy } => copy_once(bytes, copy),
            _ => self.clone(),
        }
    }

    pub(crate) fn borrowed_bytes(&self) -> Option<&[u8]> {
        match &self.elements {
            Elements::Borrowed { bytes, .. } => Some(bytes.get()),
            _ => None,
        }
    }

    /// A writable copy of the first `count` elements.
    pub(crate) fn try_clone(&self, dtype: DType, count: usize) -> Result<Self> {
        let source = self.bytes(count * dtype.size().unwrap_or(0))?;
        let mut copy = Self::zeroed(dtype, count)?;
        match (&mut copy.elements, &self.elements) {
            (Elements::Strings(to), Elements::Strings(from)) => to.clone_from_slice(&from[..count]),
            (Elements::Variants(to), Elements::Variants(from)) => {
                to.clone_from_slice(&from[..count])
            }
            _ => copy.bytes_mut().copy_from_slice(source),
        }
        Ok(copy)
    }

    /// The first `len` bytes of the elements, one after another.
    #[inline]
    pub(crate) fn bytes(&self, len: usize) -> Result<&[u8]> {
        let all = match &self.elements {
            Elements::Plain(bytes) => bytes,
            _ => self.other_bytes()?,
        };
        // An owner may give less than it did at first.
        all.get(..len).ok_or_else(|| Error::ByteCount { provided: all.len(), required: len })
    }

    /// Out of line, so that the usual case stays small.
    #[inline(never)]
    fn other_bytes(&self) -> Result<&[u8]> {
        match &self.elements {
            Elements::Plain(bytes) => Ok(bytes),
            Elements::Adopted(values) => Ok(values.bytes()),
            Elements::Growing(growing) => growing.contiguous(),
            Elements::Foreign(owner) => Ok((**owner).as_ref()),
            Elements::Borrowed { bytes, .. } => Ok(bytes.get()),
            Elements::Device(elements) => elements.bytes(),
            Elements::Strings(_) | Elements::Variants(_) => Ok(&[]),
        }
    }

    /// Whether a tensor that has this storage to itself may change it in place.
    #[inline]
    pub(crate) fn is_writable(&self) -> bool {
        use Elements::{Adopted, Plain, Strings, Variants};
        matches!(self.elements, Plain(_) | Adopted(_) | Strings(_) | Variants(_))
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.elements {
            Elements::Plain(bytes) => bytes,
            Elements::Adopted(values) => values.bytes_mut(),
            _ => &mut [],
        }
    }

    #[inline]
    pub(crate) fn reusable_bytes(&self) -> usize {
        match &self.elements {
            Elements::Plain(bytes) => bytes.len(),
            _ => 0,
        }
    }

    /// Whether a tensor of `dtype` may [share](Self::share) it.
    pub(crate) fn is_aligned_for(&self, dtype: DType) -> bool {
        let is_adopted = matches!(self.elements, Elements::Adopted(_) | Elements::Foreign(_));
        !is_adopted || self.bytes(0).is_ok_and(|start| is_aligned(start, dtype))
    }

    /// Takes the vector that was adopted, if `T` is its type.
    pub(crate) fn take_vec<T: 'static>(&mut self) -> Option<Vec<T>> {
        let values: &mut dyn Any = match &mut self.elements {
            Elements::Adopted(values) => &mut **values,
            Elements::Strings(strings) => strings,
            Elements::Variants(variants) => variants,
            _ => return None,
        };
        values.downcast_mut().map(std::mem::take)
    }
}

/// Whether `bytes` may be read as elements of `dtype` where they lie.
pub(crate) fn is_aligned(bytes: &[u8], dtype: DType) -> bool {
    let size = dtype.size().unwrap_or(1);
    bytes.as_ptr().addr().is_multiple_of(if dtype.is_complex() { size / 2 } else { size })
}
