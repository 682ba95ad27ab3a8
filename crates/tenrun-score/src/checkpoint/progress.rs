//! How far a job has come.

use serde::{Deserialize, Serialize};

use crate::chunk::Chunk;
use crate::summary::Counts;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Progress {
    pub read: Mark,
    pub rows: u64,
    pub skipped: u64,
    /// The length of the output that holds those rows.
    pub bytes: u64,
    #[serde(default)]
    pub counts: Counts,
}

/// A place in the data: the records before it, and their checksums.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Mark {
    pub records: u64,
    crc32c: u32,
    /// Of the columns' names, the shards' bounds and the like. Version 1 has none.
    layout: Option<u32>,
}

impl Mark {
    /// The start of a dataset, or of a shard of one that has `divided_total` rows or bytes.
    pub fn start(divided_total: u64) -> Self {
        Self { records: 0, crc32c: 0, layout: Some(crc32c::crc32c(&divided_total.to_le_bytes())) }
    }

    pub fn after(self, chunk: &Chunk) -> Self {
        Self {
            records: self.records + chunk.len() as u64,
            crc32c: chunk.checksum(self.crc32c),
            layout: self.layout.map(|before| chunk.layout_checksum(before)),
        }
    }

    pub fn agrees_with(self, stored: Self) -> bool {
        (self.records, self.crc32c) == (stored.records, stored.crc32c)
            && stored.layout.is_none_or(|layout| self.layout == Some(layout))
    }
}
