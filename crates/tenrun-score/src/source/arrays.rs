//! The rows of npy files.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenrun_graph::{Error, Result, invalid};
use tenrun_recordio::{Input, Shard};
use tenrun_tensor::npy::RowReader;
use tenrun_tensor::{ByteString, DType, Tensor};

use super::Source;
use super::data::Data;
use crate::cell::Cells;
use crate::chunk::Chunk;
use crate::error::cannot_read;
use crate::origin::{Encoding, Origin, Position};

const BLOCK_BYTES: usize = 4 << 20;

pub struct Arrays {
    files: VecDeque<Array>,
    /// Rows of the front file that have been read, and those of them that are still to be used.
    block: Tensor,
    unused: Range<usize>,
    done: u64,
    total: u64,
}

struct Array {
    path: PathBuf,
    /// Closed between the look at the header and the first row, unless it is a stream.
    reader: Option<RowReader<File>>,
    origin: Arc<Origin>,
    /// The rows still to come.
    rows: Range<usize>,
}

impl Arrays {
    pub fn open(data: Data, shard: Shard) -> Result<Self> {
        let inputs = match data {
            Data::Inputs(inputs) => inputs,
            Data::Reader(_) => return Err(invalid!("npy needs a file or standard input")),
            #[cfg(unix)]
            Data::Pipe(_) => return Err(invalid!("npy cannot be read from a Pipe mode channel")),
        };
        let mut files = inputs.into_iter().map(Array::new).collect::<Result<VecDeque<_>>>()?;
        let counts = files.iter().map(|file| file.rows.end as u64);
        let (own, mut before) = (shard.share_of(counts.fold(0, u64::saturating_add)), 0);
        for Array { rows, .. } in &mut files {
            let count = rows.end as u64;
            let within = |row: u64| row.saturating_sub(before).min(count) as usize;
            *rows = within(own.start)..within(own.end);
            before = before.saturating_add(count);
        }
        Ok(Self {
            files,
            block: Tensor::default(),
            unused: 0..0,
            done: 0,
            total: own.end - own.start,
        })
    }
}

impl Array {
    fn new(input: Input) -> Result<Self> {
        let path = match input {
            Input::File(path) => path,
            Input::StandardInput => "/dev/stdin".into(),
            other => return Err(invalid!("cannot read an array from {other:?}")),
        };
        let reader = open(&path)?;
        let encoding = Encoding::Array { dtype: reader.dtype(), shape: reader.row_shape().into() };
        let origin = Arc::new(Origin { name: path.display().to_string(), encoding });
        Ok(Self {
            rows: 0..reader.rows(),
            reader: (!path.is_file()).then_some(reader),
            origin,
            path,
        })
    }

    fn read_block(&mut self) -> Result<Tensor> {
        let reader = self.reader.take().map_or_else(|| open(&self.path), Ok)?;
        let count = (BLOCK_BYTES / reader.row_bytes().max(1)).clamp(1, self.rows.len());
        let block = self.reader.insert(reader).read(self.rows.start..self.rows.start + count);
        block.map_err(|error| Error::from(error).at(self.path.display()))
    }
}

fn open(path: &Path) -> Result<RowReader<File>> {
    let file = File::open(path).map_err(|cause| cannot_read(path, cause))?;
    RowReader::new(file).map_err(|error| Error::from(error).at(path.display()))
}

impl Source for Arrays {
    fn read_into(&mut self, chunk: &mut Chunk) -> Result<bool> {
        while self.files.front().is_some_and(|file| file.rows.is_empty()) {
            self.files.pop_front();
        }
        let Some(file) = self.files.front_mut() else { return Ok(false) };
        if self.unused.is_empty() {
            self.block = file.read_block()?;
            self.unused = 0..self.block.shape()[0];
        }
        let (row, rows) = (self.unused.start, self.unused.end);
        let stored = if self.block.dtype() == DType::String {
            let strings = nth_part(self.block.as_slice::<ByteString>()?, row, rows);
            chunk.store(|bytes| Cells::write(strings.iter().map(|string| &**string), bytes))
        } else {
            let elements = nth_part(self.block.as_bytes()?, row, rows);
            chunk.store(|bytes| bytes.extend_from_slice(elements))
        };
        chunk.push(&file.origin, Position::Record(file.rows.start as u64), Ok(stored));
        (self.unused.start, file.rows.start, self.done) =
            (row + 1, file.rows.start + 1, self.done + 1);
        Ok(true)
    }

    fn fraction(&self) -> Option<f64> {
        Some(self.done as f64 / self.total.max(1) as f64)
    }
}

fn nth_part<T>(all: &[T], index: usize, parts: usize) -> &[T] {
    let size = all.len() / parts;
    &all[index * size..][..size]
}
