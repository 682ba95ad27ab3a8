//! A file or stream as UTF-8, whatever its compression and encoding.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use tenrun_graph::{Result, invalid};
use tenrun_recordio::Input;

use super::data::Data;
use crate::error::cannot_read;
use crate::options::Options;

pub struct Text {
    pub name: String,
    pub bytes: Box<dyn Read>,
    pub gauge: Gauge,
}

/// How much of a file has been read.
#[derive(Clone, Default)]
pub struct Gauge {
    read: Arc<AtomicU64>,
    size: Option<u64>,
}

impl Text {
    /// `data` is one file or stream.
    pub fn open(data: Data, options: &Options) -> Result<Self> {
        // Naming UTF-8 to the decoder would replace bad bytes, which should be reported.
        let encoding = options.encoding.as_deref().map(encoding_named).transpose()?;
        let encoding = encoding.filter(|&encoding| encoding != UTF_8);
        let Self { name, bytes, gauge } = Self::undecoded(data, options)?;
        let bytes = tenrun_recordio::decompress_text(bytes);
        let bytes = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .strip_bom(true)
            .utf8_passthru(true)
            .build(bytes.map_err(|cause| cannot_read(name.as_ref(), cause))?);
        Ok(Self { name, bytes: Box::new(bytes), gauge })
    }

    #[cfg_attr(not(unix), expect(unused_variables, reason = "only a channel takes options"))]
    fn undecoded(data: Data, options: &Options) -> Result<Self> {
        let stream = |name: String, bytes| Ok(Self { name, bytes, gauge: Gauge::default() });
        match data {
            Data::Inputs(inputs) => match inputs.first() {
                Some(Input::File(path)) => {
                    let file = File::open(path).map_err(|cause| cannot_read(path, cause))?;
                    let size = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
                    let gauge = Gauge { size, ..Gauge::default() };
                    let bytes = Box::new(Counted(file, gauge.read.clone()));
                    Ok(Self { name: path.display().to_string(), bytes, gauge })
                }
                _ => stream("standard input".into(), Box::new(io::stdin())),
            },
            Data::Reader(reader) => stream(super::Reader::NAME.into(), reader.0),
            #[cfg(unix)]
            Data::Pipe(super::pipe::Piped::File(file)) => {
                stream(file.name.display().to_string(), Box::new(io::Cursor::new(file.bytes)))
            }
            #[cfg(unix)]
            pipe => {
                let lines = options.reading.clone().framing(tenrun_recordio::Framing::Lines);
                let feed = super::feed::Feed::open(pipe, tenrun_recordio::Shard::WHOLE, &lines)?;
                let name = feed.location().file.unwrap_or_default().display().to_string();
                stream(name, Box::new(Rejoined { feed, line: io::Cursor::default() }))
            }
        }
    }
}

pub fn encoding_named(name: &str) -> Result<&'static Encoding> {
    // Python and Windows spell several of the standard's labels with other punctuation.
    let hyphenated = name.to_lowercase().replace('_', "-").replace("16-", "16").replace("-sig", "");
    let spellings = [name.to_owned(), hyphenated, name.replace(['_', '-'], "")];
    let known = |label: &String| Encoding::for_label_no_replacement(label.as_bytes());
    spellings.iter().find_map(known).ok_or_else(|| {
        invalid!("`encoding` is {name:?}, but takes a name such as windows-1252 or shift_jis")
    })
}

impl Gauge {
    pub fn fraction(&self) -> Option<f64> {
        Some(self.read.load(Relaxed) as f64 / self.size?.max(1) as f64)
    }
}

struct Counted(File, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into).inspect(|&count| _ = self.1.fetch_add(count as u64, Relaxed))
    }
}

/// A Pipe mode channel's lines as text again.
#[cfg(unix)]
struct Rejoined {
    feed: super::feed::Feed,
    line: io::Cursor<Vec<u8>>,
}

#[cfg(unix)]
impl Read for Rejoined {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.line.position() == self.line.get_ref().len() as u64 {
            let Some(line) = self.feed.next_record().map_err(io::Error::other)? else {
                return Ok(0);
            };
            self.line = io::Cursor::new([line, b"\n"].concat());
        }
        self.line.read(into)
    }
}
