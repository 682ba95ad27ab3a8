//! Bytes that are read on demand.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;
use std::ops::{Bound, RangeBounds};
use std::path::Path;
use std::sync::Arc;

use tenrun_tensor::{
    Budget, DType, Interrupt, Reservation, Shape, Tensor, try_vec, try_with_capacity,
};

use crate::disk::DiskFile;
use crate::format::HEAD_LENGTH;
use crate::{Access, BlobReader, Error, Result};

/// A stream of unknown length is held in pieces, so that growing never copies it.
const LARGEST_PIECE: usize = 4 << 20;

/// A run of bytes in a file or in memory. Cloning, slicing and joining copy none of them.
#[derive(Clone)]
pub struct Blob {
    backing: Arc<Backing>,
    start: usize,
    length: usize,
}

enum Backing {
    Memory {
        bytes: Cow<'static, [u8]>,
        _counted: Reservation,
    },
    Disk(DiskFile),
    #[cfg(feature = "mmap")]
    Mapped(crate::mapped::MappedFile),
    /// Parts with their offsets. None is empty or is itself joined.
    Joined(Vec<(usize, Blob)>),
}

impl Blob {
    /// The regular file at `path`, read by position.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, Access::Read)
    }

    /// The regular file at `path`, read or mapped.
    pub fn open_with(path: impl AsRef<Path>, access: Access) -> Result<Self> {
        match access {
            Access::Read => DiskFile::open(path.as_ref()).map(Self::from_disk),
            #[cfg(feature = "mmap")]
            Access::Map => {
                let file = crate::mapped::MappedFile::open(path.as_ref())?;
                Ok(Self::whole(file.len(), Backing::Mapped(file)))
            }
        }
    }

    /// Reads a stream to its end, into memory that counts against the budget while it is held.
    /// `name` serves error messages.
    pub fn from_reader(name: &str, reader: &mut dyn Read) -> Result<Self> {
        let mut pieces = Vec::new();
        let mut total = 0;
        loop {
            Interrupt::check()?;
            // Growing slowly keeps the last piece from asking for much more than it needs.
            let capacity = (total / 8).clamp(HEAD_LENGTH, LARGEST_PIECE);
            let mut bytes = try_with_capacity(capacity)?;
            let length = reader
                .take(capacity as u64)
                .read_to_end(&mut bytes)
                .map_err(|it| Error::reading(name, it))?;
            bytes.shrink_to_fit();
            let _counted = Budget::reserve(length)?;
            pieces.push(Self::whole(length, Backing::Memory { bytes: bytes.into(), _counted }));
            if length < capacity {
                return Self::concat(pieces);
            }
            total += length;
        }
    }

    /// The bytes of `blobs`, one after another.
    pub fn concat(blobs: impl IntoIterator<Item = Self>) -> Result<Self> {
        let mut parts = Vec::new();
        let mut length = 0usize;
        for blob in blobs {
            for part in blob.parts() {
                let end = length
                    .checked_add(part.length)
                    .ok_or(tenrun_tensor::Error::OutOfMemory(usize::MAX))?;
                parts.push((length, part));
                length = end;
            }
        }
        Ok(Self::whole(length, Backing::Joined(parts)))
    }

    /// The number of bytes.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// A number for the file or memory that this is a part of, and the offset in it. Two blobs with
    /// one position start with the same bytes.
    #[doc(hidden)]
    pub fn position(&self) -> [usize; 2] {
        [Arc::as_ptr(&self.backing).addr(), self.start]
    }

    /// A text that no other bytes ever have, in any process. Only files on disk can have one.
    #[doc(hidden)]
    pub fn stamp(&self) -> Option<String> {
        let file = match &*self.backing {
            Backing::Memory { .. } => return None,
            Backing::Disk(file) => file.stamp.as_ref()?,
            #[cfg(feature = "mmap")]
            Backing::Mapped(file) => file.stamp.as_ref()?,
            Backing::Joined(_) => return self.parts().iter().map(Self::stamp).collect(),
        };
        Some(format!("{file} {}+{};", self.start, self.length))
    }

    /// The bytes in `range`, if it lies within this blob.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.length.max(start),
        };
        let backwards = || {
            Error::malformed(format_args!("byte range {start}..{end}"), "it ends before it starts")
        };
        self.slice_at(start, end.checked_sub(start).ok_or_else(backwards)?)
    }

    /// The `length` bytes at `offset`. Both may come straight from a file: their sum is checked.
    pub fn slice_at(&self, offset: usize, length: usize) -> Result<Self> {
        self.check_range(offset, length)?;
        Ok(Self { backing: self.backing.clone(), start: self.start + offset, length })
    }

    /// Fills `buffer` with the bytes at `offset`.
    pub fn read_at(&self, offset: usize, buffer: &mut [u8]) -> Result<()> {
        self.check_range(offset, buffer.len())?;
        let position = self.start + offset;
        match &*self.backing {
            Backing::Memory { bytes, .. } => {
                buffer.copy_from_slice(&bytes[position..][..buffer.len()])
            }
            Backing::Disk(file) => file.read_at(position, buffer)?,
            #[cfg(feature = "mmap")]
            Backing::Mapped(file) => file.read_at(position, buffer),
            Backing::Joined(parts) => {
                let mut filled = 0;
                for part in parts_within(parts, position, buffer.len()) {
                    part.read_at(0, &mut buffer[filled..][..part.length])?;
                    filled += part.length;
                }
            }
        }
        Ok(())
    }

    /// A copy of the bytes, if it fits in the budget.
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let mut bytes = try_vec(0, self.length)?;
        self.read_at(0, &mut bytes)?;
        Ok(bytes)
    }

    /// Reads the whole blob, as little-endian elements, straight into a new tensor.
    pub fn read_tensor(&self, dtype: DType, shape: impl Into<Shape>) -> Result<Tensor> {
        let shape = shape.into();
        let element_size = dtype.size().ok_or(tenrun_tensor::Error::NoByteForm(dtype))?;
        let required = shape.element_count()?.saturating_mul(element_size);
        if required != self.length {
            return Err(tenrun_tensor::Error::ByteCount { provided: self.length, required }.into());
        }
        let mut tensor = Tensor::zeros(dtype, shape)?;
        tensor.write_bytes(|bytes| self.read_at(0, bytes))??;
        Ok(tensor)
    }

    /// An unbuffered [`Read`] and [`Seek`](std::io::Seek) over the bytes.
    pub fn reader(&self) -> BlobReader {
        BlobReader::new(self.clone())
    }

    pub(crate) fn from_disk(file: DiskFile) -> Self {
        Self::whole(file.len(), Backing::Disk(file))
    }

    /// Enough of the first bytes to recognise a format.
    pub(crate) fn head(&self) -> Result<Vec<u8>> {
        self.slice(..self.length.min(HEAD_LENGTH))?.to_vec()
    }

    fn whole(length: usize, backing: Backing) -> Self {
        Self { backing: Arc::new(backing), start: 0, length }
    }

    fn in_memory(bytes: Cow<'static, [u8]>) -> Self {
        Self::whole(bytes.len(), Backing::Memory { bytes, _counted: Reservation::default() })
    }

    fn parts(&self) -> Vec<Self> {
        match &*self.backing {
            _ if self.is_empty() => Vec::new(),
            Backing::Joined(parts) => parts_within(parts, self.start, self.length).collect(),
            _ => vec![self.clone()],
        }
    }

    fn check_range(&self, offset: usize, length: usize) -> Result<()> {
        match offset.checked_add(length) {
            Some(end) if end <= self.length => Ok(()),
            _ => Err(Error::OutOfBounds { offset, length, available: self.length }),
        }
    }
}

/// The parts that a range of a joined blob touches, each cut to the range.
fn parts_within(
    parts: &[(usize, Blob)],
    start: usize,
    length: usize,
) -> impl Iterator<Item = Blob> {
    let end = start + length;
    let first = parts.partition_point(|(offset, part)| offset + part.length <= start);
    parts[first..].iter().take_while(move |(offset, _)| *offset < end).map(move |(offset, part)| {
        let (from, to) = (start.saturating_sub(*offset), part.length.min(end - offset));
        Blob { backing: part.backing.clone(), start: part.start + from, length: to - from }
    })
}

impl Default for Blob {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Self::in_memory(bytes.into())
    }
}

impl From<&'static [u8]> for Blob {
    fn from(bytes: &'static [u8]) -> Self {
        Self::in_memory(bytes.into())
    }
}

impl<const N: usize> From<&'static [u8; N]> for Blob {
    fn from(bytes: &'static [u8; N]) -> Self {
        bytes.as_slice().into()
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Blob({} bytes)", self.length)
    }
}
