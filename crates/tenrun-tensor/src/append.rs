//! Extends a tensor along an inner axis without copying what it has, as a decoder's cache needs.

use crate::storage::{Elements, Growing, Storage};
use crate::{Error, Result, Tensor};

impl Tensor {
    /// Joins `tail`, which differs only along `axis`, to this tensor. If this one was made the same
    /// way, only `tail` is copied as a rule. For tenrun's own operators.
    #[doc(hidden)]
    pub fn appended(&self, tail: &Tensor, axis: usize) -> Result<Tensor> {
        let mut shape = self.shape().clone();
        shape[axis] += tail.shape()[axis];
        let count: usize = shape[..axis].iter().product();
        let total =
            shape.element_count()? * self.dtype().size().ok_or(Error::NoByteForm(self.dtype()))?;
        if total == 0 {
            return Tensor::zeros(self.dtype(), shape);
        }
        let (row_len, tail) = (total / count, tail.as_bytes()?);
        let start = row_len - tail.len() / count;
        let growing = match self.growing(count).and_then(|rows| rows.extended(tail)) {
            Some(growing) => growing,
            None => {
                let moved = self.read_rows(axis, |rows, step| {
                    Growing::with_room((rows, step), count, start, row_len)
                })??;
                moved
                    .extended(tail)
                    .ok_or(Error::ByteCount { provided: start, required: row_len })?
            }
        };
        Tensor::with_storage(self.dtype(), shape, Storage::adopting(Elements::Growing(growing)))
    }

    /// The first `len` indices along `axis`, with room to be [`appended`](Self::appended) to. For
    /// tenrun's own runner.
    #[doc(hidden)]
    pub fn shortened(&self, axis: usize, len: usize) -> Result<Tensor> {
        let mut shape = self.shape().clone();
        shape[axis] = len.min(shape[axis]);
        let size = self.dtype().size().ok_or(Error::NoByteForm(self.dtype()))?;
        if shape.contains(&0) {
            return Tensor::zeros(self.dtype(), shape);
        }
        let (count, step_len) = (shape[..axis].iter().product(), shape.strides()[axis] * size);
        let row_len = shape[axis] * step_len;
        let growing = self.read_rows(axis, |rows, step| {
            Growing::with_room((rows, step), count, row_len, row_len + step_len)
        })??;
        Tensor::with_storage(self.dtype(), shape, Storage::adopting(Elements::Growing(growing)))
    }

    /// Calls `read` with the bytes where they lie, and the distance between the rows that the axes
    /// before `axis` count. For tenrun's own operators.
    #[doc(hidden)]
    pub fn read_rows<R>(&self, axis: usize, read: impl FnOnce(&[u8], usize) -> R) -> Result<R> {
        let count = self.shape()[..axis].iter().product();
        match self.growing(count) {
            Some(growing) => Ok(growing.read(read)),
            None => self
                .as_bytes()
                .map(|bytes| read(bytes, bytes.len().checked_div(count).unwrap_or(0))),
        }
    }

    /// An axis for which [`read_rows`](Self::read_rows) needs no copy, if the tensor was appended to.
    /// For tenrun's own operators.
    #[doc(hidden)]
    pub fn growing_axis(&self) -> Option<usize> {
        (0..self.rank()).find(|&axis| self.growing(self.shape()[..axis].iter().product()).is_some())
    }

    fn growing(&self, rows: usize) -> Option<&Growing> {
        match &self.storage()?.elements {
            Elements::Growing(growing) if growing.row_count() == rows => Some(growing),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{DType, Tensor};

    fn column(values: [u8; 2]) -> Tensor {
        Tensor::new([2, 1], values).unwrap()
    }

    fn address(tensor: &Tensor) -> usize {
        tensor.read_rows(1, |rows, _| rows.as_ptr().addr()).unwrap()
    }

    #[test]
    fn only_the_first_extension_shares_the_rows_and_none_disturbs_another() {
        let stem = column([1, 2]).appended(&column([3, 4]), 1).unwrap();
        let [first, mut second] =
            [[5, 6], [7, 8]].map(|tail| stem.appended(&column(tail), 1).unwrap());
        assert!(address(&first) == address(&stem) && address(&second) != address(&stem));
        second.as_mut_slice::<u8>().unwrap()[0] = 9;
        assert_eq!(stem, Tensor::new([2, 2], [1u8, 3, 2, 4]).unwrap());
        assert_eq!(first, Tensor::new([2, 3], [1u8, 3, 5, 2, 4, 6]).unwrap());
        assert_eq!(second, Tensor::new([2, 3], [9u8, 3, 7, 2, 4, 8]).unwrap());
    }

    #[test]
    fn full_rows_move_to_longer_ones() {
        let empty = Tensor::zeros(DType::U8, [2, 0]).unwrap();
        let grown = (0..200).fold(empty, |all, at| all.appended(&column([at, !at]), 1).unwrap());
        let expected = Vec::from_iter((0..200).chain((0..200).map(|at: u8| !at)));
        assert_eq!(grown.as_bytes().unwrap(), expected);
    }
}
