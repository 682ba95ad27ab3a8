//! Tensors over memory that tenrun did not allocate: another owner's, or a device's.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::NoUninit;

use crate::storage::{AsBytes, DeviceMemory, Elements, OnDevice, Storage};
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

    /// A tensor whose elements are in a back end's `memory`.
    ///
    /// It can be cloned and reshaped. The first read of its elements copies them to the host.
    #[doc(hidden)]
    pub fn on_device(
        dtype: DType,
        shape: impl Into<Shape>,
        memory: Arc<dyn DeviceMemory>,
    ) -> Result<Self> {
        let (shape, size) = (shape.into(), dtype.size().ok_or(Error::NoByteForm(dtype))?);
        let elements = OnDevice::new(memory, shape.element_count()?.saturating_mul(size));
        Self::with_storage(dtype, shape, Storage::adopting(Elements::Device(elements)))
    }

    /// Whether the elements are on a GPU. Reading them then copies them to the host, once.
    #[inline]
    pub fn is_on_device(&self) -> bool {
        self.device_memory().is_some()
    }

    /// The memory of a tensor that is [on a device](Self::on_device).
    #[doc(hidden)]
    #[inline]
    pub fn device_memory(&self) -> Option<&Arc<dyn DeviceMemory>> {
        match &self.storage()?.elements {
            Elements::Device(elements) => Some(&elements.memory),
            _ => None,
        }
    }
}
