//! A job from start to end.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenrun_graph::{Result, ensure, invalid};
use tenrun_recordio::Input;

use super::checkpoint::{Identity, Progress};
use super::output::{Output, PartialFile, Stream};
use super::pipeline::Pipeline;
use super::scorer::Scorer;
use super::source::{Data, Listing};
use super::{Options, OutputFormat, loading};
use crate::{Error, Loader};

/// A model, a dataset, and how to score one with the other.
///
/// The [`Interrupt`](crate::Interrupt) in force on the calling thread stops it.
#[derive(Debug)]
pub struct Job {
    model: PathBuf,
    data: Data,
    /// How the model is loaded. Its thread count is not used.
    pub loader: Loader,
    /// All that decides the output.
    pub options: Options,
    /// How many batches are computed at once. Default: one for each core.
    pub threads: Option<NonZeroUsize>,
    /// Whether a bad record is reported as an [`Event`] and left out, instead of ending the job.
    pub skip_bad_records: bool,
    /// Whether [`save`](Self::save) goes on from an earlier attempt's checkpoint, if there is one.
    pub resume: bool,
}

/// What a job has done, earlier attempts included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The rows in the output.
    pub rows: u64,
    /// The bad records that were left out. A damaged stretch of a file counts as one.
    pub skipped: u64,
    /// How many of the rows came from earlier attempts.
    pub resumed: u64,
}

/// News from a running job, in the data's order and on the calling thread.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// More rows were written.
    Progress {
        /// The counts so far.
        summary: Summary,
        /// How much of the data is done, from 0 to 1, unless it is a stream.
        fraction: Option<f64>,
    },
    /// A bad record was left out. The error names its file and number.
    Skipped(Error),
}

impl Job {
    /// Scores files, folders of images or standard input, in the order given.
    pub fn new(
        model: impl Into<PathBuf>,
        data: impl IntoIterator<Item = impl Into<Input>>,
    ) -> Self {
        Self::of(model.into(), Data::Inputs(data.into_iter().map(Into::into).collect()))
    }

    /// Scores the next epoch of a Pipe mode channel, in the format of its `ContentType` by default.
    ///
    /// A job that fails before its first row gives the epoch back, if it can.
    #[cfg(unix)]
    pub fn from_pipe(model: impl Into<PathBuf>, channel: tenrun_recordio::PipeChannel) -> Self {
        Self::of(model.into(), Data::Pipe(super::source::pipe::Piped::Channel(channel)))
    }

    fn of(model: PathBuf, data: Data) -> Self {
        let (loader, options) = Default::default();
        Self { model, data, loader, options, threads: None, skip_bad_records: false, resume: false }
    }

    /// Copies a feature to the output, under its own name.
    pub fn keep(&mut self, feature: &str) {
        self.options.keep.push((feature.into(), feature.into()));
    }

    /// Writes the results to a file, which takes the name `path` only once it is complete.
    ///
    /// Until then the rows are in `path.partial`, and `path.checkpoint` says how many are safe.
    pub fn save(
        self,
        path: impl AsRef<Path>,
        observe: impl FnMut(Event),
    ) -> Result<Summary, Error> {
        let path = path.as_ref();
        let format = self.options.output_format.map_or_else(|| OutputFormat::of(path), Ok)?;
        if let Some(device) = Stream::device(path)? {
            return Ok(self.stream(device, format, observe)?);
        }
        let listing = Listing::new(self.data, &self.options)?;
        listing.require_other_than(path)?;
        let model = loading::load(&self.loader, &self.model)?;
        let identity = Identity {
            model: model.digest()?,
            data: listing.digest()?,
            options: format!("{format:?} {:?} {}", self.options, self.loader.describe_choices()),
        };
        let scorer = Arc::new(Scorer::new(model, self.options, format, self.skip_bad_records)?);
        let (mut file, start) = PartialFile::open(path, identity, self.resume)?;
        if start.skipped > 0 && !self.skip_bad_records {
            return Err(invalid!("cannot resume without --on-error skip, which was in use").into());
        }
        let outcome = run(&scorer, listing, self.threads, start, &mut file, observe);
        if outcome.is_err() {
            file.suspend();
        }
        Ok(outcome?)
    }

    /// Writes the results to a stream, as they come. Such a job cannot be resumed.
    pub fn write(self, sink: impl Write, observe: impl FnMut(Event)) -> Result<Summary, Error> {
        let format = self.options.output_format.unwrap_or(OutputFormat::JsonLines);
        Ok(self.stream(Stream(sink), format, observe)?)
    }

    fn stream(
        self,
        mut stream: Stream<impl Write>,
        format: OutputFormat,
        observe: impl FnMut(Event),
    ) -> Result<Summary> {
        ensure!(!self.resume, "only a job that writes to a file can be resumed");
        ensure!(format != OutputFormat::Npy, "npy starts with its row count, so it needs a file");
        let listing = Listing::new(self.data, &self.options)?;
        let model = loading::load(&self.loader, &self.model)?;
        let scorer = Arc::new(Scorer::new(model, self.options, format, self.skip_bad_records)?);
        run(&scorer, listing, self.threads, Progress::default(), &mut stream, observe)
    }
}

fn run(
    scorer: &Arc<Scorer>,
    listing: Listing,
    threads: Option<NonZeroUsize>,
    start: Progress,
    output: &mut dyn Output,
    mut observe: impl FnMut(Event),
) -> Result<Summary> {
    #[cfg(unix)]
    let mut listing = listing;
    #[cfg(unix)]
    let mut epoch = listing.borrow_epoch();
    let threads = threads.or_else(|| std::thread::available_parallelism().ok());
    let mut pipeline =
        Pipeline::start(scorer, listing, threads.map_or(1, usize::from), start.read)?;
    let summary =
        |now: Progress| Summary { rows: now.rows, skipped: now.skipped, resumed: start.rows };
    let mut now = start;
    while let Some((chunk, scored)) = pipeline.next()? {
        now.skipped += scored.faults.len() as u64;
        for fault in scored.faults {
            if !scorer.skips_bad_records {
                return Err(fault);
            }
            observe(Event::Skipped(fault.into()));
        }
        #[cfg(unix)]
        if scored.rows > 0 {
            epoch.keep();
        }
        let header = if now.rows == 0 && scored.rows > 0 { scorer.header(0)? } else { Vec::new() };
        now.read = chunk.read;
        now.rows += scored.rows;
        now.bytes += (header.len() + scored.bytes.len()) as u64;
        output.append([&header, &scored.bytes], now)?;
        observe(Event::Progress { summary: summary(now), fraction: chunk.fraction });
    }
    ensure!(now.rows > 0 || now.skipped == 0, "all {} records are bad", now.skipped);
    #[cfg(unix)]
    epoch.keep();
    output.finish(&scorer.header(now.rows)?)?;
    Ok(summary(now))
}
