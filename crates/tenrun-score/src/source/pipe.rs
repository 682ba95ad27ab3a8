//! An epoch of a Pipe mode channel, which is one stream or, if it is wrapped, a series of files.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use tenrun_graph::{Result, invalid};
use tenrun_recordio::{Fifo, Framing, PipeChannel, ReadOptions, Reader, Receipt};

use super::Source;
use crate::chunk::Chunk;
use crate::error::from_records;
use crate::input_format::InputFormat;
use crate::origin::{Encoding, Origin, Position};

/// A channel, or what is left of one.
pub enum Piped {
    Channel(PipeChannel),
    Files(Box<Files>),
    File(File),
}

impl fmt::Debug for Piped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Channel(channel) = self { channel.fmt(f) } else { f.write_str("..") }
    }
}

/// The files of a wrapped epoch.
pub struct Files {
    records: Reader<Fifo>,
    count: u64,
}

pub struct File {
    pub name: PathBuf,
    pub bytes: Arc<[u8]>,
}

impl Files {
    /// `options` are those for the files' own content.
    pub fn open(channel: &mut PipeChannel, options: &ReadOptions) -> Result<Self> {
        let wrapper = options.clone().framing(Framing::RecordIo).multipart(None).skip_damage(false);
        Ok(Self { records: channel.next_epoch(&wrapper).map_err(from_records)?, count: 0 })
    }

    pub fn next_file(&mut self) -> tenrun_recordio::Result<Option<File>> {
        let bytes = self.records.next_record()?.map(Arc::from);
        self.count += 1;
        let epoch = self.records.location().file.unwrap_or_default();
        let name = format!("{}, file {}", epoch.display(), self.count).into();
        Ok(bytes.map(|bytes| File { name, bytes }))
    }
}

impl Piped {
    /// The format that the channel's `ContentType` names, if it is one of ours.
    pub fn format(&self) -> Option<InputFormat> {
        let Self::Channel(channel) = self else { return None };
        let name = channel.content_type()?.split(';').next()?.trim().to_ascii_lowercase();
        let (family, kind) = name.split_once('/').unwrap_or(("", &name));
        match kind.trim_start_matches("x-") {
            _ if family == "image" => Some(InputFormat::Images),
            "image" => Some(InputFormat::Images),
            "json" | "jsonlines" | "ndjson" => Some(InputFormat::JsonLines),
            "tab-separated-values" => Some(InputFormat::Csv),
            other => other.parse().ok(),
        }
    }

    pub fn pictures(self, options: &ReadOptions) -> Result<Box<dyn Source>> {
        match self {
            Self::Channel(mut channel) if channel.is_wrapped() => {
                Ok(Box::new(Files::open(&mut channel, options)?))
            }
            _ => Err(invalid!(
                "pictures in a Pipe mode channel need its RecordWrapperType to be RecordIO"
            )),
        }
    }
}

impl Source for Files {
    fn read_into(&mut self, chunk: &mut Chunk) -> Result<bool> {
        let Some(File { name, bytes }) = self.next_file().map_err(from_records)? else {
            return Ok(false);
        };
        let encoding = Encoding::Image { name: self.count.to_string() };
        let origin = Arc::new(Origin { name: name.display().to_string(), encoding });
        let stored = chunk.store(|stored| stored.extend_from_slice(&bytes));
        chunk.push(&origin, Position::WholeFile, Ok(stored));
        Ok(true)
    }

    fn fraction(&self) -> Option<f64> {
        None
    }
}

/// Gives the epoch back when it is dropped, unless the job has [used](Self::keep) it by then.
pub struct Loan(pub Option<Receipt>);

impl Loan {
    pub fn keep(&mut self) {
        self.0 = None;
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.0.as_ref().is_some_and(Receipt::give_back) {
            tracing::warn!("no row was scored, so the epoch is left for the next attempt");
        }
    }
}
