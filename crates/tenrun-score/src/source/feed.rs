//! Framed records from files or from a Pipe mode channel.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tenrun_graph::{Result, invalid};
use tenrun_recordio::{Dataset, Location, ReadOptions, Shard, Skipped};

use super::data::Data;
use crate::error::from_records;

pub enum Feed {
    /// With the bytes read so far.
    Inputs(Dataset, Arc<AtomicU64>),
    #[cfg(unix)]
    Pipe(super::epoch::Epoch),
}

macro_rules! with_reader {
    ($feed:expr, $reader:ident => $call:expr) => {
        match $feed {
            Feed::Inputs($reader, _) => $call,
            #[cfg(unix)]
            Feed::Pipe($reader) => $call,
        }
    };
}

impl Feed {
    pub fn open(data: Data, shard: Shard, options: &ReadOptions) -> Result<Self> {
        match data {
            Data::Inputs(inputs) => {
                let dataset = Dataset::open_shard(inputs, shard, options).map_err(from_records)?;
                let read = Arc::new(AtomicU64::new(0));
                let counter = read.clone();
                Ok(Self::Inputs(
                    dataset.on_progress(move |bytes| _ = counter.fetch_add(bytes, Relaxed)),
                    read,
                ))
            }
            Data::Reader(_) => {
                Err(invalid!("a reader gives jsonl, csv or arrow; set `input_format`"))
            }
            #[cfg(unix)]
            Data::Pipe(piped) => super::epoch::Epoch::open(piped, options).map(Self::Pipe),
        }
    }

    pub fn next_record(&mut self) -> Result<Option<&[u8]>> {
        with_reader!(self, reader => reader.next_record().map_err(from_records))
    }

    pub fn location(&self) -> Location {
        with_reader!(self, reader => reader.location())
    }

    pub fn skipped(&self) -> Skipped {
        with_reader!(self, reader => reader.skipped())
    }

    pub fn fraction(&self) -> Option<f64> {
        match self {
            Self::Inputs(dataset, read) => {
                Some(read.load(Relaxed) as f64 / dataset.size()?.max(1) as f64)
            }
            #[cfg(unix)]
            Self::Pipe(_) => None,
        }
    }
}
