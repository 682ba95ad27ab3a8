//! Whole files of JSON lines or of text, in any encoding. A shard is a byte range, and is read as records.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::Arc;

use tenrun_graph::Result;
use tenrun_recordio::{Framing, Reader};

use super::data::Data;
use super::text::{Gauge, Text};
use super::{Source, fraction_of_files};
use crate::chunk::Chunk;
use crate::error::from_records;
use crate::options::Options;
use crate::origin::{LineKind, Origin, Position};
use crate::summary::EmptyRows;

pub struct Lines {
    files: VecDeque<Data>,
    file_count: usize,
    current: Option<OpenFile>,
    options: Options,
    kind: LineKind,
    empty_rows: EmptyRows,
}

struct OpenFile {
    lines: Reader<Box<dyn Read>>,
    count: u64,
    origin: Arc<Origin>,
    gauge: Gauge,
}

impl Lines {
    pub fn new(data: Data, kind: LineKind, options: &Options) -> Self {
        let files = data.split();
        let (options, empty_rows) = (options.clone(), EmptyRows::default());
        Self { file_count: files.len(), files, current: None, options, kind, empty_rows }
    }

    fn open(&self, file: Data) -> Result<OpenFile> {
        let Text { name, bytes, gauge } = Text::open(file, &self.options)?;
        let reading = self.options.reading.clone().framing(Framing::Lines).name(&name);
        let lines = Reader::with_options(bytes, &reading).map_err(from_records)?;
        let origin = Arc::new(Origin { name, encoding: self.kind.encoding() });
        Ok(OpenFile { lines, count: 0, origin, gauge })
    }
}

impl Source for Lines {
    fn read_into(&mut self, chunk: &mut Chunk) -> Result<bool> {
        loop {
            while let Some(file) = &mut self.current
                && let Some(line) = file.lines.next_record().map_err(from_records)?
            {
                file.count += 1;
                if !line.trim_ascii().is_empty() {
                    let stored = chunk.store(|bytes| bytes.extend_from_slice(line));
                    chunk.push(&file.origin, Position::Line(file.count), Ok(stored));
                    return Ok(true);
                }
                if self.kind == LineKind::Text {
                    self.empty_rows.add(&file.origin.name, file.count);
                }
            }
            let Some(file) = self.files.pop_front() else { return Ok(false) };
            self.current = Some(self.open(file)?);
        }
    }

    fn empty_rows(&self) -> EmptyRows {
        self.empty_rows.clone()
    }

    fn fraction(&self) -> Option<f64> {
        let current = self.current.as_ref()?.gauge.fraction()?;
        Some(fraction_of_files(self.file_count, self.files.len(), current))
    }
}
