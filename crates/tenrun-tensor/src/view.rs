//! Tensors over borrowed memory.
//!
//! A [`Tensor`] has no lifetime, so two rules keep a borrowed one from outliving its memory:
//!
//! 1. Cloning it, as every reshape does, gives a tensor over a copy. So a `&Tensor` can go to any
//!    code, a user's operator included.
//! 2. Only [`TensorView::lend`] hands one out by value, and it checks that each is gone again.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use bytemuck::NoUninit;

use crate::storage::{BorrowedBytes, Elements, Storage, is_aligned};
use crate::{DType, Element, Error, Result, Shape, Tensor};

/// A tensor that may borrow its elements, for a model to read where they lie.
///
/// It dereferences to a [`Tensor`]. Whoever keeps a clone of that gets a copy of the elements.
///
/// ```
/// # use tenrun_tensor::TensorView;
/// let pixels = [0.0f32, 0.25, 0.5, 1.0];
/// let view = TensorView::new([2, 2], &pixels)?;
/// assert_eq!(view.as_slice::<f32>()?.as_ptr(), pixels.as_ptr());
/// # Ok::<(), tenrun_tensor::Error>(())
/// ```
///
/// It cannot outlive them:
///
/// ```compile_fail,E0505
/// # use tenrun_tensor::TensorView;
/// let pixels = vec![0.0f32; 4];
/// let view = TensorView::new([2, 2], &pixels).unwrap();
/// drop(pixels);
/// println!("{view:?}");
/// ```
pub struct TensorView<'a> {
    tensor: Tensor,
    lifetime: PhantomData<&'a [u8]>,
}

impl<'a> TensorView<'a> {
    /// A view of `values` in row-major order.
    pub fn new<T: Element + NoUninit>(shape: impl Into<Shape>, values: &'a [T]) -> Result<Self> {
        let shape = shape.into();
        if shape.element_count()? != values.len() {
            return Err(Error::ElementCount { shape, provided: values.len() });
        }
        Self::borrowing(T::DTYPE, shape, bytemuck::cast_slice(values))
    }

    /// A view of little-endian `bytes`. They are copied if they are `bool`s, or not aligned.
    pub fn from_bytes(dtype: DType, shape: impl Into<Shape>, bytes: &'a [u8]) -> Result<Self> {
        let shape = shape.into();
        let required = shape.element_count()? * dtype.size().ok_or(Error::NoByteForm(dtype))?;
        if bytes.len() == required && dtype != DType::Bool && is_aligned(bytes, dtype) {
            return Self::borrowing(dtype, shape, bytes);
        }
        Tensor::from_bytes(dtype, shape, bytes).map(Self::from)
    }

    /// A tensor that borrows nothing. Borrowed elements are copied.
    pub fn to_tensor(&self) -> Tensor {
        self.tensor.clone()
    }

    /// Gives `work` each view as a tensor of its own, without a copy. For tenrun's own runner.
    ///
    /// `work` must drop each that it takes, or the process aborts. It may keep clones of them.
    #[doc(hidden)]
    pub fn lend<R>(
        views: &mut [Self],
        work: impl FnOnce(&mut dyn Iterator<Item = Tensor>) -> R,
    ) -> R {
        struct Loan<'v, 'a>(&'v mut [TensorView<'a>]);

        impl Drop for Loan<'_, '_> {
            fn drop(&mut self) {
                // A panic would end the borrow too, and leave that tensor to read freed memory.
                if self.0.iter_mut().any(|view| view.tensor.shares_a_borrow()) {
                    std::process::abort();
                }
            }
        }

        let loan = Loan(views);
        work(&mut loan.0.iter().map(|view| view.tensor.alias()))
    }

    #[allow(unsafe_code, reason = "a tensor has no lifetime, so the view keeps it")]
    fn borrowing(dtype: DType, shape: Shape, bytes: &'a [u8]) -> Result<Self> {
        // SAFETY: only this view's tensor gets the storage, and nothing can use a view after `'a`.
        // Clones of the tensor get a copy, and `lend` does not return while an alias lives.
        let bytes = unsafe { BorrowedBytes::new(bytes) };
        let storage = Storage::adopting(Elements::Borrowed { bytes, copy: Default::default() });
        Ok(Self { tensor: Tensor::with_storage(dtype, shape, storage)?, lifetime: PhantomData })
    }
}

impl From<Tensor> for TensorView<'_> {
    fn from(tensor: Tensor) -> Self {
        Self { tensor, lifetime: PhantomData }
    }
}

/// Shares the tensor's elements, or borrows them again if they are a view's.
impl<'a> From<&'a Tensor> for TensorView<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        let borrowed = tensor.storage().and_then(Storage::borrowed_bytes);
        let view = |bytes| Self::borrowing(tensor.dtype(), tensor.shape().clone(), bytes).ok();
        borrowed.and_then(view).unwrap_or_else(|| tensor.clone().into())
    }
}

impl<'a> From<&'a TensorView<'_>> for TensorView<'a> {
    fn from(view: &'a TensorView<'_>) -> Self {
        Self::from(&view.tensor)
    }
}

impl Deref for TensorView<'_> {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.tensor
    }
}

impl fmt::Debug for TensorView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tensor.fmt(f)
    }
}
