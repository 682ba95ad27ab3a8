//! The file that holds one model's records.
//!
//! ```text
//! MAGIC | tensor | tensor | .. | the index, as JSON | its offset, u64 | its CRC-32C, u32
//! ```
//!
//! Each tensor starts on a cache line, and the index has its checksum. A record that fails any check
//! counts as missing, so an entry that a crash or a disk has damaged is rebuilt.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crc32c::crc32c;
use memmap2::Mmap;
use serde::{Deserialize, Serialize};
use tenrun_graph::Result;
use tenrun_tensor::{Budget, Interrupt, Reservation, Tensor};

const MAGIC: &[u8] = b"tenrun weights 1\n";
const CACHE_LINE: usize = 64;
/// Linux can keep a file in huge pages if it is written in whole ones.
const HUGE_PAGE: usize = 2 << 20;

type Index = BTreeMap<String, Vec<Listed>>;

#[derive(Serialize, Deserialize)]
struct Listed {
    dtype: String,
    shape: Vec<usize>,
    bytes: Range<usize>,
    crc32c: u32,
}

pub struct Entry {
    mapping: Arc<Mmap>,
    index: Index,
}

impl Entry {
    /// `None` if it is missing, cut short or of another format.
    pub fn open(path: &Path) -> Option<Self> {
        // Opening a named pipe would wait for a writer.
        let file = File::open(path.is_file().then_some(path)?).ok()?;
        // SAFETY: an entry is replaced by renaming, and never changed in place. The caller has chosen
        // a folder in which nothing else does that.
        let mapping = unsafe { Mmap::map(&file) }.ok()?;
        #[cfg(target_os = "linux")]
        let _ = mapping.advise(memmap2::Advice::HugePage);
        let (rest, checksum) = mapping.split_last_chunk()?;
        let (rest, offset) = rest.split_last_chunk()?;
        let index = rest.get(usize::try_from(u64::from_le_bytes(*offset)).ok()?..)?;
        let is_whole = rest.starts_with(MAGIC) && crc32c(index) == u32::from_le_bytes(*checksum);
        let index = serde_json::from_slice(is_whole.then_some(index)?).ok()?;
        Some(Self { mapping: mapping.into(), index })
    }

    /// The tensors count against the budget, as they would if they had been packed.
    pub fn record(&self, key: &str) -> Result<Option<Vec<Tensor>>> {
        let Some(listed) = self.index.get(key) else { return Ok(None) };
        listed.iter().map(|listed| self.tensor(listed)).collect()
    }

    fn tensor(&self, listed: &Listed) -> Result<Option<Tensor>> {
        let (Some(bytes), Ok(dtype)) =
            (self.mapping.get(listed.bytes.clone()), listed.dtype.parse())
        else {
            return Ok(None);
        };
        let _counted = Budget::reserve(bytes.len())?;
        let piece = Piece { mapping: self.mapping.clone(), bytes: listed.bytes.clone(), _counted };
        let tensor = Tensor::from_byte_owner(dtype, &listed.shape[..], piece).ok();
        let is_intact = checksum(bytes)? == listed.crc32c;
        Ok(tensor.filter(|_| is_intact))
    }

    pub fn write(file: &mut File, records: &BTreeMap<String, Vec<Tensor>>) -> io::Result<()> {
        let mut sink = PageWriter { file: BufWriter::with_capacity(HUGE_PAGE, file), len: 0 };
        let mut index = Index::new();
        sink.append(MAGIC)?;
        for (key, tensors) in records {
            let listed = tensors.iter().map(|tensor| {
                let bytes = tensor.as_bytes().map_err(io::Error::other)?;
                Ok(Listed {
                    dtype: tensor.dtype().to_string(),
                    shape: tensor.shape().to_vec(),
                    crc32c: checksum(bytes).map_err(io::Error::other)?,
                    bytes: sink.append_aligned(bytes)?,
                })
            });
            index.insert(key.clone(), listed.collect::<io::Result<_>>()?);
        }
        let (index, offset) = (serde_json::to_vec(&index)?, sink.len as u64);
        sink.append(&index)?;
        sink.append(&offset.to_le_bytes())?;
        sink.append(&crc32c(&index).to_le_bytes())?;
        sink.file.flush()
    }
}

fn checksum(bytes: &[u8]) -> Result<u32> {
    bytes.chunks(HUGE_PAGE).try_fold(0, |sum, piece| {
        Interrupt::check()?;
        Ok(crc32c::crc32c_append(sum, piece))
    })
}

/// Hands the file whole, aligned huge pages.
struct PageWriter<'a> {
    file: BufWriter<&'a mut File>,
    len: usize,
}

impl PageWriter<'_> {
    fn append_aligned(&mut self, bytes: &[u8]) -> io::Result<Range<usize>> {
        self.append(&[0; CACHE_LINE][..self.len.wrapping_neg() % CACHE_LINE])?;
        self.append(bytes)?;
        Ok(self.len - bytes.len()..self.len)
    }

    fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            Interrupt::check().map_err(io::Error::other)?;
            let piece;
            (piece, bytes) = bytes.split_at(bytes.len().min(HUGE_PAGE - self.len % HUGE_PAGE));
            self.file.write_all(piece)?;
            self.len += piece.len();
        }
        Ok(())
    }
}

struct Piece {
    mapping: Arc<Mmap>,
    bytes: Range<usize>,
    _counted: Reservation,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.mapping[self.bytes.clone()]
    }
}
