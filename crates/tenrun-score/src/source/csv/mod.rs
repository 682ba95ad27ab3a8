//! The rows of CSV files.

mod dialect;
mod file;
mod quotes;
mod row;
mod sample;
mod totals;

use std::collections::VecDeque;
use std::sync::Arc;

use file::{CsvFile, Found};
use row::Row;
use tenrun_graph::Result;
use tenrun_recordio::Shard;
use tenrun_tensor::Interrupt;

use super::columns::Columns;
use super::data::Data;
use super::request::Request;
use super::text::Text;
use super::{Source, fraction_of_files};
use crate::cell::Cells;
use crate::chunk::Chunk;
use crate::origin::{Encoding, Origin, Position};
use crate::summary::EmptyRows;

pub struct Tables {
    files: VecDeque<Data>,
    file_count: usize,
    current: Option<Table>,
    /// Those of the first file that has any.
    columns: Option<Columns>,
    request: Request,
    row: Row,
    empty_rows: EmptyRows,
    share: Option<Share>,
}

struct Table {
    file: CsvFile,
    /// Where each of the first file's columns is in this one.
    places: Vec<Option<usize>>,
    origin: Arc<Origin>,
}

/// A shard's rows.
struct Share {
    done: u64,
    own: u64,
    of_all_shards: u64,
}

impl Tables {
    /// A line break may lie inside quotes, so a shard is found by counting rows from the start.
    pub fn open(data: Data, shard: Shard, request: Request) -> Result<Self> {
        let (Data::Inputs(inputs), false) = (&data, shard == Shard::WHOLE) else {
            return Ok(Self::new(data, request));
        };
        let mut unheard = request.clone();
        unheard.notices = Default::default();
        let total = Self::new(Data::Inputs(inputs.clone()), unheard).pass(u64::MAX)?;
        let (mut tables, own) = (Self::new(data, request), shard.share_of(total));
        tables.pass(own.start)?;
        tables.share = Some(Share { done: 0, own: own.end - own.start, of_all_shards: total });
        Ok(Self { empty_rows: EmptyRows::default(), ..tables })
    }

    fn new(data: Data, request: Request) -> Self {
        let files = data.split();
        let (current, columns, row, empty_rows, share) = Default::default();
        Self { file_count: files.len(), files, current, columns, request, row, empty_rows, share }
    }

    /// Passes at most `limit` rows, and returns how many there were.
    fn pass(&mut self, limit: u64) -> Result<u64> {
        let mut count = 0;
        while count < limit && self.advance()?.is_some() {
            Interrupt::check()?;
            count += 1;
        }
        Ok(count)
    }

    fn advance(&mut self) -> Result<Option<Found>> {
        loop {
            if let Some(Table { file, .. }) = &mut self.current
                && let Some(found) = file.next(&mut self.row, &mut self.empty_rows)?
            {
                return Ok(Some(found));
            }
            #[cfg(unix)]
            super::data::unwrap_next(&mut self.files, &self.request.options.reading)?;
            let Some(file) = self.files.pop_front() else { return Ok(None) };
            self.current = Some(self.open_table(file)?);
        }
    }

    fn open_table(&mut self, data: Data) -> Result<Table> {
        let file = CsvFile::open(Text::open(data, &self.request.options)?, &self.request)?;
        let (name, mut places, mut columns) = (file.text.name.clone(), Vec::new(), Vec::new());
        if !file.columns.is_empty() {
            let first = || Columns::new(file.columns.clone(), &self.request);
            let first = self.columns.get_or_insert_with(first);
            places = first.places_in(&file.columns).map_err(|error| error.at(&name))?;
            columns.clone_from(&first.names);
        }
        let encoding =
            Encoding::Table { columns, decimal_comma: self.request.options.decimal_comma };
        Ok(Table { file, places, origin: Arc::new(Origin { name, encoding }) })
    }
}

impl Source for Tables {
    fn read_into(&mut self, chunk: &mut Chunk) -> Result<bool> {
        if self.share.as_ref().is_some_and(|share| share.done == share.own) {
            return Ok(false);
        }
        let (Some(Found { line, fault }), Some(table)) = (self.advance()?, &self.current) else {
            return Ok(false);
        };
        let cells =
            table.places.iter().map(|it| it.map_or((&[][..], false), |at| self.row.cell(at)));
        let stored = match fault {
            None => Ok(chunk.store(|bytes| Cells::write_row(cells, bytes))),
            Some(fault) => Err(fault),
        };
        chunk.push(&table.origin, Position::Line(line), stored);
        self.share.iter_mut().for_each(|share| share.done += 1);
        Ok(true)
    }

    fn fraction(&self) -> Option<f64> {
        if let Some(Share { done, own, .. }) = self.share {
            return Some(done as f64 / own.max(1) as f64);
        }
        let current = self.current.as_ref()?.file.text.gauge.fraction()?;
        Some(fraction_of_files(self.file_count, self.files.len(), current))
    }

    fn divided_total(&self) -> Option<u64> {
        self.share.as_ref().map(|share| share.of_all_shards)
    }

    fn empty_rows(&self) -> EmptyRows {
        self.empty_rows.clone()
    }
}
