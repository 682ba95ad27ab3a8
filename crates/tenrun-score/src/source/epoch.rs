//! The lines or records of a Pipe mode epoch, through all its files.

use std::io::Cursor;
use std::sync::Arc;

use tenrun_graph::Result;
use tenrun_recordio::{ErrorKind, Fifo, Location, ReadOptions, Reader, Skipped};

use super::pipe::{File, Files, Piped};
use crate::error::from_records;

#[allow(clippy::large_enum_variant, reason = "a job has one")]
pub enum Epoch {
    Stream(Reader<Fifo>),
    Wrapped(Box<Wrapped>),
}

pub struct Wrapped {
    /// The files after the current one.
    files: Option<Files>,
    current: Option<Reader<Cursor<Arc<[u8]>>>>,
    options: ReadOptions,
    /// The damage in earlier files.
    skipped: Skipped,
    record: Vec<u8>,
    /// That of a file which is one record.
    location: Location,
}

impl Epoch {
    pub fn open(piped: Piped, options: &ReadOptions) -> Result<Self> {
        let (files, current) = match piped {
            Piped::Channel(mut channel) if !channel.is_wrapped() => {
                return channel.next_epoch(options).map(Self::Stream).map_err(from_records);
            }
            Piped::Channel(mut channel) => (Some(Files::open(&mut channel, options)?), None),
            Piped::Files(files) => (Some(*files), None),
            Piped::File(file) => (None, Some(open(&file, options).map_err(from_records)?)),
        };
        let (options, (skipped, record, location)) = (options.clone(), Default::default());
        Ok(Self::Wrapped(Wrapped { files, current, options, skipped, record, location }.into()))
    }

    pub fn next_record(&mut self) -> tenrun_recordio::Result<Option<&[u8]>> {
        match self {
            Self::Stream(reader) => reader.next_record(),
            Self::Wrapped(files) => Ok(files.advance()?.then_some(&files.record)),
        }
    }

    pub fn location(&self) -> Location {
        match self {
            Self::Stream(reader) => reader.location(),
            Self::Wrapped(files) => {
                files.current.as_ref().map_or_else(|| files.location.clone(), Reader::location)
            }
        }
    }

    pub fn skipped(&self) -> Skipped {
        match self {
            Self::Stream(reader) => reader.skipped(),
            Self::Wrapped(files) => files.skipped(),
        }
    }
}

impl Wrapped {
    /// Copies the next record, if there is one.
    fn advance(&mut self) -> tenrun_recordio::Result<bool> {
        self.record.clear();
        loop {
            if let Some(reader) = &mut self.current
                && let Some(record) = reader.next_record()?
            {
                self.record.extend_from_slice(record);
                return Ok(true);
            }
            let Some(file) = self.files.as_mut().map_or(Ok(None), Files::next_file)? else {
                return Ok(false);
            };
            self.skipped = self.skipped();
            match open(&file, &self.options) {
                // A file without framing is one record, as each entry of an augmented manifest is.
                Err(error) if matches!(error.kind(), ErrorKind::UnknownFraming { .. }) => {
                    (self.current, self.location) = (None, error.location().clone());
                    self.record.extend_from_slice(&file.bytes);
                    return Ok(true);
                }
                reader => self.current = Some(reader?),
            }
        }
    }

    fn skipped(&self) -> Skipped {
        let mut all = self.current.as_ref().map(Reader::skipped).unwrap_or_default();
        all.places += self.skipped.places;
        all.bytes += self.skipped.bytes;
        all
    }
}

fn open(file: &File, options: &ReadOptions) -> tenrun_recordio::Result<Reader<Cursor<Arc<[u8]>>>> {
    Reader::with_options(Cursor::new(file.bytes.clone()), &options.clone().name(&file.name))
}
