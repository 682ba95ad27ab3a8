//! The rows of Parquet and Arrow files, a block at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use tenrun_graph::{Result, ensure};
use tenrun_recordio::Shard;

use super::grouped::{GroupedFile, Reader};
use super::guard::guarded;
use super::ipc::IpcFile;
use super::parquet::ParquetFile;
use crate::arrow::{Block, damaged};
use crate::chunk::{Chunk, ChunkSize};
use crate::input_format::InputFormat;
use crate::origin::{Encoding, Origin};
use crate::source::columns::Columns;
use crate::source::data::Data;
use crate::source::request::Request;
use crate::source::{Source, fraction_of_files};

pub struct Batches {
    files: VecDeque<Data>,
    file_count: usize,
    format: InputFormat,
    request: Request,
    size: ChunkSize,
    /// Those of the first file that has any.
    columns: Option<Columns>,
    current: Option<OpenFile>,
    /// A group belongs to the shard whose rows, counted over all files, have its first.
    share: Range<u64>,
    rows_before: u64,
    divided_total: Option<u64>,
}

struct OpenFile {
    reader: Reader,
    origin: Arc<Origin>,
    /// Where each of the first file's columns is in a batch, if it is read.
    places: Vec<Option<usize>>,
    /// What is left of the last batch.
    unused: Option<RecordBatch>,
    next_row: u64,
    /// The file's rows that are to be read, if they are known.
    rows: Option<Range<u64>>,
}

impl Batches {
    pub fn open(
        data: Data,
        format: InputFormat,
        request: Request,
        size: ChunkSize,
    ) -> Result<Self> {
        let (mut share, mut divided_total) = (0..u64::MAX, None);
        if let (Some(shard), Data::Inputs(inputs)) = (request.options.shard, &data)
            && shard != Shard::WHOLE
        {
            let mut sizes = Vec::new();
            for file in Data::Inputs(inputs.clone()).split() {
                let name = file.name();
                let own =
                    guarded(|| open(file, format)?.group_sizes()).map_err(|it| it.at(name))?;
                sizes.extend(own.into_iter().flatten());
            }
            share = shard.share_of(sum(&sizes));
            let checksum = |sum, size: &u64| crc32c::crc32c_append(sum, &size.to_le_bytes());
            divided_total = Some(sizes.iter().fold(0, checksum).into());
        }
        let (files, (columns, current, rows_before)) = (data.split(), Default::default());
        let file_count = files.len();
        Ok(Self {
            files,
            file_count,
            format,
            request,
            size,
            columns,
            current,
            share,
            rows_before,
            divided_total,
        })
    }

    /// `None` if the file has no rows for this shard.
    fn open_file(&mut self, data: Data) -> Result<Option<OpenFile>> {
        let (name, mut file) = (data.name(), open(data, self.format)?);
        let (own_columns, sizes) = (file.columns(), file.group_sizes()?);
        let (mut groups, mut rows) = (0..usize::MAX, None);
        if let Some(sizes) = sizes {
            let starts = sizes.iter().map(|&size| {
                let end = self.rows_before.saturating_add(size);
                std::mem::replace(&mut self.rows_before, end)
            });
            let starts = Vec::from_iter(starts);
            let first_from = |row: u64| starts.partition_point(|&start| start < row);
            groups = first_from(self.share.start)..first_from(self.share.end);
            rows = Some(sum(&sizes[..groups.start])..sum(&sizes[..groups.end]));
            // Writers give an empty part any columns, or none.
            if sum(&sizes) == 0 {
                return Ok(None);
            }
        }
        let first = || Columns::new(own_columns.clone(), &self.request);
        let first = self.columns.get_or_insert_with(first);
        if rows.as_ref().is_some_and(Range::is_empty) {
            return Ok(None);
        }
        let places = first.places_in(&own_columns)?.into_iter().zip(&first.needed);
        let places = Vec::from_iter(places.map(|(place, &is_needed)| place.filter(|_| is_needed)));
        let mut read = Vec::from_iter(places.iter().flatten().copied());
        read.sort_unstable();
        let places = places.iter().map(|&place| read.binary_search(&place?).ok()).collect();
        let decimal_comma = self.request.options.decimal_comma;
        let encoding = Encoding::Table { columns: first.names.clone(), decimal_comma };
        Ok(Some(OpenFile {
            reader: file.read(read, groups, self.size)?,
            origin: Arc::new(Origin { name, encoding }),
            places,
            unused: None,
            next_row: rows.as_ref().map_or(0, |rows| rows.start),
            rows,
        }))
    }
}

fn open(data: Data, format: InputFormat) -> Result<Box<dyn GroupedFile>> {
    Ok(match format {
        InputFormat::Parquet => Box::new(ParquetFile::open(data)?),
        _ => Box::new(IpcFile::open(data)?),
    })
}

fn sum(sizes: &[u64]) -> u64 {
    sizes.iter().copied().fold(0, u64::saturating_add)
}

impl OpenFile {
    fn next_block(&mut self, most_rows: usize) -> Result<Option<Block>> {
        let batch = loop {
            let batch = self.unused.take().map_or_else(&mut self.reader, |rest| Ok(Some(rest)))?;
            match batch {
                Some(batch) if batch.num_rows() == 0 => {}
                Some(batch) => break batch,
                None => {
                    let is_whole = self.rows.as_ref().is_none_or(|rows| rows.end == self.next_row);
                    ensure!(is_whole, "{}", damaged("it has not as many rows as its index says"));
                    return Ok(None);
                }
            }
        };
        let rows = batch.num_rows().min(most_rows);
        let column = |place: &Option<usize>| place.map(|at| batch.column(at).slice(0, rows));
        let columns = self.places.iter().map(column).collect();
        let field = |place: &Option<usize>| place.map(|at| batch.schema().fields()[at].clone());
        let fields = self.places.iter().map(field).collect();
        self.unused = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
        let first_row = self.next_row;
        self.next_row += rows as u64;
        Ok(Some(Block { origin: self.origin.clone(), first_row, rows, columns, fields }))
    }
}

impl Source for Batches {
    fn read_into(&mut self, chunk: &mut Chunk) -> Result<bool> {
        loop {
            if let Some(file) = &mut self.current {
                let block = guarded(|| file.next_block(chunk.room));
                chunk.block = block.map_err(|error| error.at(&file.origin.name))?;
                if chunk.block.is_some() {
                    return Ok(true);
                }
            }
            let Some(data) = self.files.pop_front() else { return Ok(false) };
            let name = data.name();
            self.current = guarded(|| self.open_file(data)).map_err(|error| error.at(name))?;
        }
    }

    fn fraction(&self) -> Option<f64> {
        let OpenFile { rows, next_row, .. } = self.current.as_ref()?;
        let rows = rows.as_ref()?;
        if self.divided_total.is_none() {
            let current = *next_row as f64 / rows.end.max(1) as f64;
            return Some(fraction_of_files(self.file_count, self.files.len(), current));
        }
        let left =
            self.share.end.saturating_sub(self.rows_before) + rows.end.saturating_sub(*next_row);
        Some((1.0 - left as f64 / (self.share.end - self.share.start).max(1) as f64).max(0.0))
    }

    fn divided_total(&self) -> Option<u64> {
        self.divided_total
    }
}
