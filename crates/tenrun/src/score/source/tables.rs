//! The rows of CSV files.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use csv::ByteRecord;
use tenrun_graph::{Error, Result, ensure, invalid};
use tenrun_recordio::{Framing, Input, Shard};
use tenrun_tensor::Interrupt;

use super::dialect::{self, Dialect, used_width};
use super::feed::Feed;
use super::{Data, Source};
use crate::score::Options;
use crate::score::chunk::{Chunk, Origin, Position};
use crate::score::record::{Cells, Encoding, is_same_column};

const SAMPLE_LINES: usize = 200;
/// A quote that is never closed would otherwise take the rest of the file into memory.
const LONGEST_ROW: usize = 64 << 20;

pub struct Tables {
    files: VecDeque<Data>,
    file_count: usize,
    current: Option<Table>,
    /// Those of the first file, which all others must have.
    columns: Vec<String>,
    options: Options,
    wanted: Vec<String>,
    row: ByteRecord,
    /// For a shard, the rows that it has read and its total.
    share: Option<(u64, u64)>,
}

struct Table {
    rows: csv::Reader<Text>,
    origin: Arc<Origin>,
}

impl Tables {
    /// A line break may lie inside quotes, so a shard is found by counting rows from the start.
    pub fn open(data: Data, shard: Shard, options: &Options, wanted: Vec<String>) -> Result<Self> {
        let alone = |input: &Input| Data::Inputs(vec![input.clone()]);
        let inputs = match data {
            Data::Inputs(inputs) => inputs,
            #[cfg(unix)]
            pipe => return Ok(Self::new([pipe].into(), options, &wanted)),
        };
        let from_start = || Self::new(inputs.iter().map(alone).collect(), options, &wanted);
        let mut tables = from_start();
        if shard != Shard::WHOLE {
            let own = shard.share_of(from_start().pass(u64::MAX)?);
            tables.pass(own.start)?;
            tables.share = Some((0, own.end - own.start));
        }
        Ok(tables)
    }

    fn new(files: VecDeque<Data>, options: &Options, wanted: &[String]) -> Self {
        let (file_count, options, wanted) = (files.len(), options.clone(), wanted.to_vec());
        let (current, columns, row, share) = Default::default();
        Self { files, file_count, current, columns, options, wanted, row, share }
    }

    /// Passes at most `limit` rows, and returns how many there were.
    fn pass(&mut self, limit: u64) -> Result<u64> {
        let mut count = 0;
        while count < limit && self.advance()? {
            Interrupt::check()?;
            count += 1;
        }
        Ok(count)
    }

    fn advance(&mut self) -> Result<bool> {
        loop {
            if self.current.as_mut().map_or(Ok(false), |table| table.read(&mut self.row))? {
                return Ok(true);
            }
            #[cfg(unix)]
            super::pipe::unwrap_next(&mut self.files, &self.options.reading)?;
            let Some(file) = self.files.pop_front() else { return Ok(false) };
            self.current = Some(self.open_table(file)?);
        }
    }

    fn open_table(&mut self, file: Data) -> Result<Table> {
        let feed =
            Feed::open(file, Shard::WHOLE, &self.options.reading.clone().framing(Framing::Lines))?;
        let mut text = Text { feed, ready: Cursor::default(), row_bytes: 0 };
        text.fill(SAMPLE_LINES)?;
        let name = text.feed.location().file.unwrap_or_default().display().to_string();
        let dialect = Dialect::recognize(text.ready.get_ref(), self.options.header, &self.wanted);
        let Dialect { separator, preamble, columns } = dialect.map_err(|error| error.at(&name))?;
        if self.columns.is_empty() {
            self.columns.clone_from(&columns);
        }
        let matches = columns.len() == self.columns.len()
            && columns.iter().zip(&self.columns).all(|(own, first)| is_same_column(own, first));
        ensure!(matches || columns.is_empty(), "{name}: its columns differ from the first file's");
        let encoding = Encoding::Table { columns, decimal_comma: self.options.decimal_comma };
        let origin = Arc::new(Origin { name, encoding });
        let mut table = Table { rows: dialect::reader(text, separator), origin };
        (0..preamble).try_for_each(|_| table.read(&mut self.row).map(drop))?;
        Ok(table)
    }
}

impl Table {
    /// Reads the next row that is not empty.
    fn read(&mut self, row: &mut ByteRecord) -> Result<bool> {
        loop {
            self.rows.get_mut().row_bytes = 0;
            let found =
                self.rows.read_byte_record(row).map_err(|error| match error.into_kind() {
                    csv::ErrorKind::Io(cause) => {
                        cause.downcast::<Error>().unwrap_or_else(|it| invalid!("{it}"))
                    }
                    other => invalid!("{other:?}"),
                })?;
            if !found || used_width(row) > 0 {
                return Ok(found);
            }
        }
    }

    /// The line on which `row`, which was just read, starts. Its own position is before any gap.
    fn line_of(&self, row: &ByteRecord) -> u64 {
        let breaks = row.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        self.rows
            .position()
            .line()
            .saturating_sub(breaks + 1)
            .max(row.position().map_or(1, csv::Position::line))
    }
}

impl Source for Tables {
    fn read_into(&mut self, chunk: &mut Chunk) -> Result<bool> {
        if self.share.is_some_and(|(done, total)| done == total) || !self.advance()? {
            return Ok(false);
        }
        let (Some(table), row, width) = (&self.current, &self.row, self.columns.len()) else {
            return Ok(false);
        };
        let stored = if (used_width(row)..=row.len()).contains(&width) {
            Ok(chunk.store(|bytes| Cells::write(row.iter().take(width), bytes)))
        } else {
            Err(invalid!("the row has {} cells, but the table has {width} columns", row.len()))
        };
        chunk.push(&table.origin, Position::Line(table.line_of(row)), stored);
        self.share = self.share.map(|(done, total)| (done + 1, total));
        Ok(true)
    }

    fn fraction(&self) -> Option<f64> {
        if let Some((done, total)) = self.share {
            return Some(done as f64 / total.max(1) as f64);
        }
        let finished = self.file_count.saturating_sub(self.files.len() + 1) as f64;
        Some(
            (finished + self.current.as_ref()?.rows.get_ref().feed.fraction()?)
                / self.file_count as f64,
        )
    }
}

/// A feed's lines as text again, which gives CSV the compression and the pipes of record files.
struct Text {
    feed: Feed,
    ready: Cursor<Vec<u8>>,
    /// What was handed out since the current row began.
    row_bytes: usize,
}

impl Text {
    /// Replaces the text that is ready by the next `lines` lines that are not empty.
    fn fill(&mut self, mut lines: usize) -> Result<()> {
        self.ready.set_position(0);
        let text = self.ready.get_mut();
        text.clear();
        while lines > 0 && text.len() < LONGEST_ROW {
            let Some(line) = self.feed.next_record()? else { break };
            text.extend_from_slice(line);
            text.push(b'\n');
            lines -= usize::from(!line.is_empty());
        }
        Ok(())
    }
}

impl Read for Text {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.row_bytes > LONGEST_ROW {
            let place = self.feed.location().file.unwrap_or_default();
            let error = invalid!("a row is longer than {LONGEST_ROW} bytes; is a quote left open?");
            return Err(io::Error::other(error.at(place.display())));
        }
        if self.ready.position() == self.ready.get_ref().len() as u64 {
            self.fill(1).map_err(io::Error::other)?;
        }
        self.ready.read(into).inspect(|count| self.row_bytes += count)
    }
}
