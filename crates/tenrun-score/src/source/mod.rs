//! Reads the records of a job's data, without decoding them.

mod arrays;
#[cfg(feature = "parquet")]
mod arrow;
mod columns;
mod csv;
mod data;
#[cfg(unix)]
mod epoch;
mod feed;
mod images;
mod lines;
mod listing;
mod parts;
#[cfg(unix)]
pub mod pipe;
mod records;
mod request;
mod text;

pub use data::{Data, Reader};
pub use listing::Listing;
pub use request::Request;
use tenrun_graph::Result;

use crate::chunk::{Chunk, ChunkSize};
use crate::summary::EmptyRows;

pub trait Source {
    /// Adds the next record, sound or not, unless the data has ended. An error ends the job.
    fn read_into(&mut self, chunk: &mut Chunk) -> Result<bool>;

    /// How much has been read, from 0 to 1, unless the data is a stream.
    fn fraction(&self) -> Option<f64>;

    /// A measure of the whole dataset that changes if the shards' bounds move.
    fn divided_total(&self) -> Option<u64> {
        None
    }

    fn empty_rows(&self) -> EmptyRows {
        EmptyRows::default()
    }

    /// Reads at most `limit` records, and says whether more may follow. They stay after an error.
    fn fill(&mut self, chunk: &mut Chunk, size: ChunkSize, limit: u64) -> Result<bool> {
        chunk.room = limit.min(size.rows as u64) as usize;
        while chunk.len() < chunk.room && !chunk.is_large(size.batch) {
            if !self.read_into(chunk)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The share of `count` files that is done, while one is being read and others are `waiting`.
pub fn fraction_of_files(count: usize, waiting: usize, current: f64) -> f64 {
    (count.saturating_sub(waiting + 1) as f64 + current) / count as f64
}
