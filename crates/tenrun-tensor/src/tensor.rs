use std::sync::Arc;

use crate::storage::Storage;
use crate::{DType, Element, Error, Quantization, Result, Shape, in_pieces};

/// A contiguous, row-major array of any rank and element type.
///
/// Clones and reshapes share the elements; the first write to a shared tensor copies them.
pub struct Tensor {
    dtype: DType,
    shape: Shape,
    len: usize,
    /// `None` only while there are no elements, so that a placeholder costs no allocation.
    /// A second tensor gets it through `Storage::share`, or borrowed memory could be outlived.
    storage: Option<Arc<Storage>>,
    quantization: Option<Arc<Quantization>>,
}

impl Tensor {
    /// A tensor of `values` in row-major order. A `Vec` is taken over, without a copy.
    pub fn new<T: Element>(shape: impl Into<Shape>, values: impl Into<Vec<T>>) -> Result<Self> {
        Self::from(values.into()).into_shape(shape)
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self { shape: Shape::default(), ..Self::from([value]) }
    }

    /// A tensor of zeros, `false`, empty strings or empty variants.
    pub fn zeros(dtype: DType, shape: impl Into<Shape>) -> Result<Self> {
        let shape = shape.into();
        let len = shape.element_count()?;
        let storage = Some(Arc::new(Storage::zeroed(dtype, len)?));
        Ok(Self { dtype, shape, len, storage, quantization: None })
    }

    /// A tensor whose element at each row-major position is `element(position)`.
    pub fn from_fn<T: Element>(
        shape: impl Into<Shape>,
        mut element: impl FnMut(usize) -> T,
    ) -> Result<Self> {
        let mut tensor = Self::zeros(T::DTYPE, shape)?;
        in_pieces(tensor.as_mut_slice()?, |first, piece| {
            (first..).zip(piece).for_each(|(position, slot)| *slot = element(position));
        })?;
        Ok(tensor)
    }

    /// A tensor that copies little-endian `bytes`, which need not be aligned.
    pub fn from_bytes(dtype: DType, shape: impl Into<Shape>, bytes: &[u8]) -> Result<Self> {
        let shape = shape.into();
        let required = shape.element_count()? * dtype.size().ok_or(Error::NoByteForm(dtype))?;
        if bytes.len() != required {
            return Err(Error::ByteCount { provided: bytes.len(), required });
        }
        let mut tensor = Self::zeros(dtype, shape)?;
        tensor.write_bytes(|target| target.copy_from_slice(bytes))?;
        Ok(tensor)
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each axis.
    #[inline]
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether some axis has size 0.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The elements, if `T` is their type. A slice of `bool` is checked whole, so take it once.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.expect_dtype(T::DTYPE)?;
        let Some(storage) = &self.storage else { return Ok(&[]) };
        T::view(storage, self.len)
    }

    /// The elements for writing, if `T` is their type.
    #[inline]
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.expect_dtype(T::DTYPE)?;
        let len = self.len;
        let Some(storage) = self.unshared_storage()? else { return Ok(&mut []) };
        T::view_mut(storage, len).ok_or_else(|| Error::no_byte_form(T::DTYPE))
    }

    /// The only element of a tensor of any rank.
    #[inline]
    pub fn item<T: Element>(&self) -> Result<&T> {
        match self.as_slice()? {
            [only] => Ok(only),
            _ => Err(Error::ElementCount { shape: self.shape.clone(), provided: 1 }),
        }
    }

    /// The elements as little-endian bytes. Strings and variants have none.
    #[inline]
    pub fn as_bytes(&self) -> Result<&[u8]> {
        let len = self.byte_len()?;
        self.storage.as_ref().map_or(Ok(&[]), |storage| storage.bytes(len))
    }

    /// Lets `write` change the elements as bytes. Afterwards, any non-zero `bool` is `true`.
    #[inline]
    pub fn write_bytes<R>(&mut self, write: impl FnOnce(&mut [u8]) -> R) -> Result<R> {
        let (dtype, len) = (self.dtype, self.byte_len()?);
        let bytes = self.unshared_storage()?.map_or(&mut [][..], |it| &mut it.bytes_mut()[..len]);
        let result = write(bytes);
        if dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1));
        }
        Ok(result)
    }

    /// The same elements under another shape, without a copy.
    pub fn reshape(&self, shape: impl Into<Shape>) -> Result<Self> {
        self.clone().into_shape(shape)
    }

    /// [`reshape`](Self::reshape) that consumes the tensor.
    pub fn into_shape(self, shape: impl Into<Shape>) -> Result<Self> {
        let shape = shape.into();
        if shape.element_count()? != self.len {
            return Err(Error::ElementCount { shape, provided: self.len });
        }
        Ok(Self { shape, ..self })
    }

    /// The same bytes as another type and shape, without a copy.
    ///
    /// They are copied to become `bool`s, or if adopted memory is not aligned for `dtype`.
    pub fn reinterpret(&self, dtype: DType, shape: impl Into<Shape>) -> Result<Self> {
        let (shape, provided) = (shape.into(), self.byte_len()?);
        if dtype == DType::Bool || self.storage().is_some_and(|it| !it.is_aligned_for(dtype)) {
            return Self::from_bytes(dtype, shape, self.as_bytes()?);
        }
        let len = shape.element_count()?;
        let storage = self.storage.as_ref().map(Storage::share);
        let view = Self { dtype, shape, len, storage, quantization: None };
        match view.byte_len()? {
            required if required == provided => Ok(view),
            required => Err(Error::ByteCount { provided, required }),
        }
    }

    /// Takes a new type and shape, with unspecified elements.
    ///
    /// Nothing is allocated if the elements fit in [`reusable_bytes`](Self::reusable_bytes).
    pub fn reallocate(&mut self, dtype: DType, shape: &Shape) -> Result<()> {
        let is_same = self.dtype == dtype && self.shape.iter().eq(shape.iter());
        if is_same && self.quantization.is_none() && self.reusable_bytes() > 0 {
            return Ok(());
        }
        let len = shape.element_count()?;
        if dtype.size().is_none_or(|size| len * size > self.reusable_bytes()) {
            *self = Self::default();
            *self = Self::zeros(dtype, shape)?;
            return Ok(());
        }
        let storage = self.storage.take().filter(|_| len > 0);
        *self = Self { dtype, shape: shape.clone(), len, storage, quantization: None };
        if dtype == DType::Bool {
            self.write_bytes(|stale| stale.fill(0))?;
        }
        Ok(())
    }

    /// The size of the memory that this tensor alone owns, and that may hold any other tensor.
    ///
    /// It is 0 for strings and variants, and for memory that tenrun did not allocate.
    #[inline]
    pub fn reusable_bytes(&self) -> usize {
        let unshared = self.storage.as_ref().filter(|storage| Arc::strong_count(storage) == 1);
        unshared.map_or(0, |storage| storage.reusable_bytes())
    }

    /// Whether a write would change the elements where they lie, without copying them first.
    #[inline]
    pub fn is_writable_in_place(&self) -> bool {
        let is_own = |it: &Arc<Storage>| Arc::strong_count(it) == 1 && it.is_writable();
        self.storage.as_ref().is_none_or(is_own)
    }

    /// The elements, if `T` is their type.
    ///
    /// A tensor that was made from a `Vec<T>` gives it back without a copy, unless a clone shares it.
    pub fn into_vec<T: Element>(mut self) -> Result<Vec<T>> {
        self.expect_dtype(T::DTYPE)?;
        let adopted = self.storage.as_mut().and_then(Arc::get_mut).and_then(T::take);
        adopted.map_or_else(|| Ok(self.as_slice()?.to_vec()), Ok)
    }

    /// How the integers stand for real numbers, if they do.
    pub fn quantization(&self) -> Option<&Quantization> {
        self.quantization.as_deref()
    }

    /// Attaches quantization parameters, or removes them.
    pub fn set_quantization(&mut self, quantization: Option<Arc<Quantization>>) {
        self.quantization = quantization;
    }

    pub(crate) fn with_storage(dtype: DType, shape: Shape, storage: Storage) -> Result<Self> {
        let len = shape.element_count()?;
        Ok(Self { dtype, shape, len, storage: Some(Arc::new(storage)), quantization: None })
    }

    pub(crate) fn vector(dtype: DType, len: usize, storage: Storage) -> Self {
        Self {
            dtype,
            shape: [len].into(),
            len,
            storage: Some(Arc::new(storage)),
            quantization: None,
        }
    }

    /// A clone that borrows what this tensor borrows. Only `TensorView::lend` may make one.
    pub(crate) fn alias(&self) -> Self {
        self.clone_over(self.storage.clone())
    }

    /// Whether an [`alias`](Self::alias) of its borrowed memory lives, on any thread.
    pub(crate) fn shares_a_borrow(&mut self) -> bool {
        let borrowed = self.storage.as_mut().filter(|it| it.borrowed_bytes().is_some());
        borrowed.is_some_and(|storage| Arc::get_mut(storage).is_none())
    }

    #[inline]
    fn clone_over(&self, storage: Option<Arc<Storage>>) -> Self {
        let (shape, quantization) = (self.shape.clone(), self.quantization.clone());
        Self { dtype: self.dtype, shape, len: self.len, storage, quantization }
    }

    #[inline]
    pub(crate) fn storage(&self) -> Option<&Storage> {
        self.storage.as_deref()
    }

    #[inline]
    fn byte_len(&self) -> Result<usize> {
        Ok(self.len * self.dtype.size().ok_or_else(|| Error::no_byte_form(self.dtype))?)
    }

    #[inline]
    fn expect_dtype(&self, expected: DType) -> Result<()> {
        if self.dtype == expected {
            return Ok(());
        }
        Err(Error::TypeMismatch { expected, actual: self.dtype })
    }

    #[inline]
    fn unshared_storage(&mut self) -> Result<Option<&mut Storage>> {
        let Some(storage) = &mut self.storage else { return Ok(None) };
        if Arc::strong_count(storage) > 1 || !storage.is_writable() {
            *storage = Arc::new(storage.try_clone(self.dtype, self.len)?);
        }
        Ok(Arc::get_mut(storage))
    }
}

impl Clone for Tensor {
    #[inline]
    fn clone(&self) -> Self {
        self.clone_over(self.storage.as_ref().map(Storage::share))
    }
}

/// An empty `float32` vector.
impl Default for Tensor {
    #[inline]
    fn default() -> Self {
        Self { dtype: DType::F32, shape: [0].into(), len: 0, storage: None, quantization: None }
    }
}
