//! Memory that someone else allocated. It is aligned for its elements, but not to a cache line.

use std::any::Any;
use std::marker::PhantomData;

use bytemuck::{NoUninit, Pod};

/// A `Vec` of any plain type. It must be freed as that type, so it cannot become a `Vec<u8>`.
pub(crate) trait PlainVec: Any + Send + Sync {
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
    fn allocated_bytes(&self) -> usize;
}

impl<T: Pod + Send + Sync> PlainVec for Vec<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self)
    }

    fn allocated_bytes(&self) -> usize {
        self.capacity() * size_of::<T>()
    }
}

/// Keeps read-only bytes alive.
pub(crate) type Owner = Box<dyn AsRef<[u8]> + Send + Sync>;

/// An owner of elements, seen as an owner of their bytes.
pub(crate) struct AsBytes<O, T>(pub O, pub PhantomData<T>);

impl<O: AsRef<[T]>, T: NoUninit> AsRef<[u8]> for AsBytes<O, T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(self.0.as_ref())
    }
}
