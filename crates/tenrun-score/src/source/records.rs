//! RecordIO, TFRecord, and lines of JSON or text.

use std::path::PathBuf;
use std::sync::Arc;

use tenrun_graph::{Result, invalid};
use tenrun_recordio::payload::Payload;
use tenrun_recordio::{Framing, Location, ReadOptions, Shard, Skipped};

use super::Source;
use super::data::Data;
use super::feed::Feed;
use crate::chunk::Chunk;
use crate::origin::{Encoding, LineKind, Origin, Position};

pub struct Records {
    feed: Feed,
    lines: Option<LineKind>,
    /// The file being read, once its kind of payload is known.
    current: Option<(PathBuf, Arc<Origin>)>,
    reported: Skipped,
}

impl Records {
    pub fn binary(data: Data, shard: Shard, options: ReadOptions) -> Result<Self> {
        let feed = Feed::open(data, shard, &options)?;
        Ok(Self { feed, lines: None, current: None, reported: Skipped::default() })
    }

    pub fn lines(data: Data, kind: LineKind, shard: Shard, options: ReadOptions) -> Result<Self> {
        Ok(Self {
            lines: Some(kind),
            ..Self::binary(data, shard, options.framing(Framing::Lines))?
        })
    }

    fn origin(&mut self, file: PathBuf, record: &[u8]) -> &Arc<Origin> {
        self.current.take_if(|(path, origin)| {
            path.as_os_str() != file.as_os_str()
                || matches!(origin.encoding, Encoding::Payload(None))
        });
        let (_, origin) = self.current.get_or_insert_with(|| {
            let encoding = match self.lines {
                Some(kind) => kind.encoding(),
                None => Encoding::Payload(Payload::recognize(record).ok().map(|it| it.kind())),
            };
            let name = file.display().to_string();
            (file, Arc::new(Origin { name, encoding }))
        });
        origin
    }

    fn position(&self, location: &Location) -> Position {
        match location.record {
            Some(number) if self.lines.is_some() => Position::Line(number + 1),
            Some(number) => Position::Record(number),
            None => Position::Byte(location.offset.unwrap_or(0)),
        }
    }

    /// Makes a bad record of each damaged place that the reader has just passed over.
    #[cold]
    fn report_damage(&mut self, chunk: &mut Chunk, is_at_end: bool) {
        let (skipped, location) = (self.feed.skipped(), self.feed.location());
        let (position, place) = match is_at_end {
            true => (Position::WholeFile, "at the end"),
            false => (self.position(&location), "before this record"),
        };
        let name = location.file.unwrap_or_default().display().to_string();
        let origin = Arc::new(Origin { name, encoding: Encoding::Payload(None) });
        let fault = invalid!("{} bytes {place} are damaged", skipped.bytes - self.reported.bytes);
        for _ in self.reported.places..skipped.places {
            chunk.push(&origin, position, Err(fault.clone()));
        }
        self.reported = skipped;
    }
}

impl Source for Records {
    fn read_into(&mut self, chunk: &mut Chunk) -> Result<bool> {
        let stored = loop {
            match self.feed.next_record()? {
                Some(line) if self.lines.is_some() && line.trim_ascii().is_empty() => {}
                record => break record.map(|it| chunk.store(|bytes| bytes.extend_from_slice(it))),
            }
        };
        if self.feed.skipped().places > self.reported.places {
            self.report_damage(chunk, stored.is_none());
        }
        let Some(stored) = stored else { return Ok(false) };
        let location = self.feed.location();
        let position = self.position(&location);
        let origin = self.origin(location.file.unwrap_or_default(), &chunk.bytes()[stored.clone()]);
        chunk.push(origin, position, Ok(stored));
        Ok(true)
    }

    fn fraction(&self) -> Option<f64> {
        self.feed.fraction()
    }
}
