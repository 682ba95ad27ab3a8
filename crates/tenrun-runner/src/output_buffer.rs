use std::fmt;

use tenrun_tensor::{DType, Element, Tensor};

use crate::{Error, Result};

type Fill<'a> = Box<dyn FnMut(&Tensor) -> tenrun_tensor::Result<()> + Send + 'a>;

/// Where [`Model::run_into`](crate::Model::run_into) puts an output.
///
/// A `&mut Vec` takes the output's length. A slice or an array must have it already.
pub struct OutputBuffer<'a> {
    dtype: DType,
    /// `None` if it can be resized.
    len: Option<usize>,
    fill: Fill<'a>,
}

impl OutputBuffer<'_> {
    pub(crate) fn check_type(&self, name: &str, expected: DType) -> Result<()> {
        if self.dtype == expected {
            return Ok(());
        }
        Err(Error::OutputType { name: name.into(), expected, provided: self.dtype })
    }

    pub(crate) fn check_len(&self, name: &str, output: &Tensor) -> Result<()> {
        let Some(provided) = self.len.filter(|&len| len != output.len()) else { return Ok(()) };
        Err(Error::OutputSize { name: name.into(), shape: output.shape().clone(), provided })
    }

    /// `output` must have passed [`check_len`](Self::check_len).
    pub(crate) fn fill(&mut self, output: &Tensor) -> Result<()> {
        Ok((self.fill)(output)?)
    }
}

impl<'a, T: Element + Copy> From<&'a mut [T]> for OutputBuffer<'a> {
    fn from(slice: &'a mut [T]) -> Self {
        let len = Some(slice.len());
        let fill = move |output: &Tensor| output.as_slice().map(|it| slice.copy_from_slice(it));
        Self { dtype: T::DTYPE, len, fill: Box::new(fill) }
    }
}

impl<'a, T: Element + Copy, const N: usize> From<&'a mut [T; N]> for OutputBuffer<'a> {
    fn from(array: &'a mut [T; N]) -> Self {
        array.as_mut_slice().into()
    }
}

impl<'a, T: Element + Copy> From<&'a mut Vec<T>> for OutputBuffer<'a> {
    fn from(vector: &'a mut Vec<T>) -> Self {
        let fill = move |output: &Tensor| output.as_slice().map(|it: &[T]| it.clone_into(vector));
        Self { dtype: T::DTYPE, len: None, fill: Box::new(fill) }
    }
}

impl fmt::Debug for OutputBuffer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("OutputBuffer");
        fields.field("dtype", &self.dtype).field("len", &self.len).finish_non_exhaustive()
    }
}
