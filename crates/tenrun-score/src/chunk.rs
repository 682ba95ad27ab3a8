//! Consecutive records, still undecoded: what travels from the reader to a worker.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use tenrun_graph::{Error, Result};

use super::record::Encoding;
use super::source::Source;

/// Past this, a chunk ends with its current batch.
const USUAL_BYTES: usize = 4 << 20;
/// Past this, it ends even inside a batch.
const MOST_BYTES: usize = 256 << 20;

/// A file, and what its records are.
pub struct Origin {
    pub name: String,
    pub encoding: Encoding,
}

impl Origin {
    fn layout(&self) -> u32 {
        let text = match &self.encoding {
            Encoding::Payload(_) | Encoding::JsonLine => String::new(),
            Encoding::Table { columns, .. } => columns.join("\0"),
            Encoding::Array { dtype, shape } => format!("{dtype}{shape}"),
            Encoding::Image { name } => name.clone(),
        };
        crc32c::crc32c(text.as_bytes())
    }
}

/// Where a record lies in its file.
#[derive(Clone, Copy)]
pub enum Position {
    /// From 0, as `tenrun records` counts.
    Record(u64),
    /// From 1, as editors count.
    Line(u64),
    /// For a shard that starts inside a text file, and so does not know its line numbers.
    Byte(u64),
    WholeFile,
}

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
    pub block: Option<super::arrow::Block>,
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

    /// Reads at most `limit` records, and says whether more may follow. They stay after an error.
    pub fn fill(&mut self, source: &mut dyn Source, size: ChunkSize, limit: u64) -> Result<bool> {
        let is_large = |chunk: &Self| match chunk.bytes.len() {
            #[cfg(feature = "parquet")]
            _ if chunk.block.is_some() => true,
            ..USUAL_BYTES => false,
            MOST_BYTES.. => true,
            _ => chunk.len().is_multiple_of(size.batch),
        };
        self.room = limit.min(size.rows as u64) as usize;
        while self.len() < self.room && !is_large(self) {
            if !source.read_into(self)? {
                return Ok(false);
            }
        }
        Ok(true)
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

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Record(number) => write!(f, ", record {number}"),
            Self::Line(number) => write!(f, ", line {number}"),
            Self::Byte(offset) => write!(f, ", byte {offset}"),
            Self::WholeFile => Ok(()),
        }
    }
}
