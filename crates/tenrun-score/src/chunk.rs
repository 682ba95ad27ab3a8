//! Consecutive records, still undecoded: what travels from the reader to a worker.

use std::ops::Range;
use std::sync::Arc;

use tenrun_graph::{Error, Result};

use crate::origin::{Encoding, Origin, Position};

/// Past this, a chunk ends with its current batch.
const USUAL_BYTES: usize = 4 << 20;
/// Past this, it ends even inside a batch.
const MOST_BYTES: usize = 256 << 20;

/// The rows of a batch, and of a chunk, which is a whole number of batches.
#[derive(Clone, Copy)]
pub struct ChunkSize {
    pub batch: usize,
    pub rows: usize,
}

#[derive(Default)]
pub struct Chunk {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    origins: Vec<Arc<Origin>>,
    /// Rows of Parquet or Arrow, which stay in columns. A chunk that has them has no entries.
    #[cfg(feature = "parquet")]
    pub block: Option<crate::arrow::Block>,
    /// The most records that it takes.
    pub room: usize,
}

struct Entry {
    origin: usize,
    position: Position,
    content: Result<Range<usize>>,
}

impl Chunk {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ..Self::default() }
    }

    /// Whether it has taken enough memory to end here, even if it has room for more records.
    pub fn is_large(&self, batch: usize) -> bool {
        match self.bytes.len() {
            #[cfg(feature = "parquet")]
            _ if self.block.is_some() => true,
            ..USUAL_BYTES => false,
            MOST_BYTES.. => true,
            _ => self.len().is_multiple_of(batch),
        }
    }

    /// Adds bytes, which [`push`](Self::push) then makes a record.
    pub fn store(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Range<usize> {
        let start = self.bytes.len();
        write(&mut self.bytes);
        start..self.bytes.len()
    }

    /// Adds a record, or the reason why it could not be read.
    pub fn push(
        &mut self,
        origin: &Arc<Origin>,
        position: Position,
        content: Result<Range<usize>>,
    ) {
        if !self.origins.last().is_some_and(|last| Arc::ptr_eq(last, origin)) {
            self.origins.push(origin.clone());
        }
        self.entries.push(Entry { origin: self.origins.len() - 1, position, content });
    }

    pub fn len(&self) -> usize {
        #[cfg(feature = "parquet")]
        if let Some(block) = &self.block {
            return block.rows;
        }
        self.entries.len()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The checksum after `before` of the records' content, however they are cut into chunks.
    pub fn checksum(&self, before: u32) -> u32 {
        #[cfg(feature = "parquet")]
        if let Some(block) = &self.block {
            return block.checksum(before);
        }
        crc32c::crc32c_append(before, &self.bytes)
    }

    /// The same for what gives the content its meaning, such as the columns' names.
    pub fn layout_checksum(&self, before: u32) -> u32 {
        let add = |sum: u32, layout: u32| sum.wrapping_mul(0x0100_0193).wrapping_add(layout);
        #[cfg(feature = "parquet")]
        if let Some(block) = &self.block {
            return std::iter::repeat_n(block.origin.layout(), block.rows).fold(before, add);
        }
        let layouts = Vec::from_iter(self.origins.iter().map(|origin| origin.layout()));
        let layout = |entry: &Entry| entry.content.as_ref().map_or(1, |_| layouts[entry.origin]);
        self.entries.iter().map(layout).fold(before, add)
    }

    pub fn record(&self, index: usize) -> Result<(&Encoding, &[u8])> {
        let Entry { origin, content, .. } = &self.entries[index];
        Ok((&self.origins[*origin].encoding, &self.bytes[content.clone()?]))
    }

    /// Puts a record's file and number before `error`.
    pub fn locate(&self, index: usize, error: Error) -> Error {
        #[cfg(feature = "parquet")]
        if let Some(block) = &self.block {
            let row = block.first_row + index as u64;
            return error.at(format_args!("{}, row {row}", block.origin.name));
        }
        let Entry { origin, position, .. } = &self.entries[index];
        error.at(format_args!("{}{position}", self.origins[*origin].name))
    }
}
