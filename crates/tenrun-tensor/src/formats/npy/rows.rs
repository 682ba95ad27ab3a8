use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use super::{Header, element_layout, fill, read_elements, unknown_type};
use crate::{DType, Error, Result, Shape, Tensor, try_vec};

/// Reads an array a few rows at a time, so that it need not fit in memory.
///
/// It seeks only to leave rows out, or if the array is in Fortran order.
pub struct RowReader<R> {
    source: R,
    header: Header,
    dtype: DType,
    /// The bytes of an element.
    width: usize,
    /// Where the source is, from the first element.
    offset: u64,
}

impl<R: Read + Seek> RowReader<R> {
    /// Reads the header of an array that has at least one axis.
    pub fn new(mut source: R) -> Result<Self> {
        let header = Header::read(&mut source)?;
        let layout = element_layout(&header.type_code);
        let (dtype, width, _) = layout.ok_or_else(|| unknown_type(&header.type_code))?;
        let size = header.shape.element_count()?.checked_mul(width);
        if size.is_none_or(|size| i64::try_from(size).is_err()) {
            return Err(Error::ShapeTooLarge(header.shape));
        }
        match *header.shape {
            [] => Err(Error::Malformed("the array is a single value, and has no rows".into())),
            [rows, ..] if rows > 0 && size == Some(0) => {
                Err(Error::Malformed("its rows are empty".into()))
            }
            _ => Ok(Self { source, header, dtype, width, offset: 0 }),
        }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of the first axis.
    pub fn rows(&self) -> usize {
        self.header.shape[0]
    }

    /// The sizes of the other axes.
    pub fn row_shape(&self) -> &[usize] {
        &self.header.shape[1..]
    }

    /// What a row takes in the file.
    pub fn row_bytes(&self) -> usize {
        self.row_shape().iter().product::<usize>().saturating_mul(self.width)
    }

    /// Those of `rows` that the array has.
    pub fn read(&mut self, rows: Range<usize>) -> Result<Tensor> {
        let rows = rows.start.min(self.rows())..rows.end.min(self.rows());
        let shape: Shape = [rows.len()].iter().chain(self.row_shape()).copied().collect();
        // In Fortran order, each element of a row lies in a column of its own.
        let step = if self.header.fortran_order { self.width } else { self.row_bytes() };
        let mut bytes = try_vec(0, rows.len() * self.row_bytes())?;
        for (column, piece) in bytes.chunks_mut((rows.len() * step).max(1)).enumerate() {
            let start = ((column * self.rows() + rows.start) * step) as u64;
            if start != self.offset {
                self.source.seek(SeekFrom::Current(start as i64 - self.offset as i64))?;
            }
            self.offset = start + piece.len() as u64;
            fill(&mut self.source, piece)?;
        }
        let Header { type_code, fortran_order, .. } = &self.header;
        let header = Header { type_code: type_code.clone(), fortran_order: *fortran_order, shape };
        read_elements(&mut &bytes[..], header, bytes.len() as u64)
    }
}
