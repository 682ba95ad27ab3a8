//! What Parquet and Arrow files have in common.

use std::ops::Range;

use arrow_array::RecordBatch;
use tenrun_graph::Result;

use crate::chunk::ChunkSize;

/// A file whose rows come in groups: Parquet's row groups, or Arrow's record batches.
pub trait GroupedFile {
    fn columns(&self) -> Vec<String>;

    /// The rows of each group, or `None` for a stream, which cannot tell before its end.
    fn group_sizes(&mut self) -> Result<Option<Vec<u64>>>;

    /// Reads ascending `columns` of some groups, best in batches of `size`.
    fn read(
        self: Box<Self>,
        columns: Vec<usize>,
        groups: Range<usize>,
        size: ChunkSize,
    ) -> Result<Reader>;
}

pub type Reader = Box<dyn FnMut() -> Result<Option<RecordBatch>>>;
