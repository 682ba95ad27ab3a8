use bytemuck::NoUninit;
use ndarray::{Array, ArrayBase, ArrayView, ArrayViewMut, Data, Dimension, IxDyn};

use crate::{Element, Error, Result, Tensor, TensorView, try_with_capacity};

impl Tensor {
    /// The elements as an ndarray view, if `T` is their type and `D` fits the rank.
    pub fn as_array<T: Element, D: Dimension>(&self) -> Result<ArrayView<'_, T, D>> {
        let view = ArrayView::from_shape(IxDyn(self.shape()), self.as_slice()?);
        view.and_then(ArrayView::into_dimensionality).map_err(|_| wrong_rank::<D>(self.rank()))
    }

    /// [`as_array`](Self::as_array) for writing.
    pub fn as_array_mut<T: Element, D: Dimension>(&mut self) -> Result<ArrayViewMut<'_, T, D>> {
        let (shape, rank) = (IxDyn(self.shape()), self.rank());
        let view = ArrayViewMut::from_shape(shape, self.as_mut_slice()?);
        view.and_then(ArrayViewMut::into_dimensionality).map_err(|_| wrong_rank::<D>(rank))
    }
}

fn wrong_rank<D: Dimension>(rank: usize) -> Error {
    let wanted = D::NDIM.unwrap_or(rank);
    Error::Malformed(format!("expected {wanted} axes, but the tensor has {rank}"))
}

/// Copies an array or view of any memory layout.
impl<S: Data<Elem: Element>, D: Dimension> TryFrom<&ArrayBase<S, D>> for Tensor {
    type Error = Error;

    fn try_from(array: &ArrayBase<S, D>) -> Result<Self> {
        let mut values = try_with_capacity(array.len())?;
        values.extend(array.iter().cloned());
        Tensor::new::<S::Elem>(array.shape(), values)
    }
}

impl<T: Element, D: Dimension> TryFrom<&Tensor> for Array<T, D> {
    type Error = Error;

    fn try_from(tensor: &Tensor) -> Result<Self> {
        Ok(tensor.as_array::<T, D>()?.to_owned())
    }
}

/// Borrows a view in row-major layout, and copies any other.
impl<'a, T: Element + NoUninit, D: Dimension> TryFrom<ArrayView<'a, T, D>> for TensorView<'a> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self> {
        match array.to_slice() {
            Some(values) => Self::new(array.shape(), values),
            None => Tensor::try_from(&array).map(Self::from),
        }
    }
}
