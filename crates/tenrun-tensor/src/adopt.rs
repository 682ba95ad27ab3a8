//! Tensors over memory that tenrun did not allocate: another owner's, or a device's.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::NoUninit;

use crate::storage::{AsBytes, Elements, Storage};
use crate::{DType, Element, Error, Result, Shape, Tensor};

impl Tensor {
    /// A tensor that reads the elements of `owner` where they lie, and drops it with its last clone.
    ///
    /// The first write copies them. They do not count against a [`Budget`](crate::Budget).
    ///
    /// ```
    /// # use {std::sync::Arc, tenrun_tensor::Tensor};
    /// let shared: Arc<[f32]> = Arc::new([1.0, 2.0, 3.0, 4.0]);
    /// let matrix = Tensor::from_owner([2, 2], shared.clone())?;
    /// assert_eq!(matrix.as_slice::<f32>()?.as_ptr(), shared.as_ptr());
    /// # Ok::<(), tenrun_tensor::Error>(())
    /// ```
    pub fn from_owner<T: Element + NoUninit>(
        shape: impl Into<Shape>,
        owner: impl AsRef<[T]> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (shape, provided) = (shape.into(), owner.as_ref().len());
        if shape.element_count()? != provided {
            return Err(Error::ElementCount { shape, provided });
        }
        let elements = Elements::Foreign(Box::new(AsBytes(owner, PhantomData)));
        Self::with_storage(T::DTYPE, shape, Storage::adopting(elements))
    }

    /// [`from_owner`](Self::from_owner) for little-endian bytes, such as those of a mapped file.
    ///
    /// Bytes that are not aligned for `dtype` are copied, and so are those of `bool`s.
    pub fn from_byte_owner(
        dtype: DType,
        shape: impl Into<Shape>,
        owner: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::from_owner([owner.as_ref().len()], owner)?.reinterpret(dtype, shape)
    }

    /// A tensor whose elements are in a back end's `buffer`, which only that back end understands.
    ///
    /// It can be cloned and reshaped. Reading or writing its elements is an [`Error::OnDevice`].
    pub fn on_device(
        dtype: DType,
        shape: impl Into<Shape>,
        buffer: Arc<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        dtype.size().ok_or(Error::NoByteForm(dtype))?;
        Self::with_storage(dtype, shape.into(), Storage::adopting(Elements::Device(buffer)))
    }

    /// The buffer of a tensor that is [on a device](Self::on_device).
    #[inline]
    pub fn device_buffer(&self) -> Option<&Arc<dyn Any + Send + Sync>> {
        match &self.storage()?.elements {
            Elements::Device(buffer) => Some(buffer),
            _ => None,
        }
    }
}
