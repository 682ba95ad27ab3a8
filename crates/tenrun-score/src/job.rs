//! A job from start to end.

use std::io::{Read, Write};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use tenrun_graph::{Result, ensure, invalid, unsupported};
use tenrun_loader::{Loader, ModelSource};
use tenrun_recordio::Input;
use tenrun_runner::Error;

use crate::checkpoint::{Checkpoint, Identity, Progress, Settings};
use crate::loading::{self, LoadedModel};
use crate::options::Options;
use crate::output::{self, EarlierAttempt, PartialFile, Paths, Stream};
use crate::output_format::{OutputEncoding, OutputFormat};
use crate::run::Run;
use crate::scorer::Scorer;
use crate::setup::Setup;
use crate::source::{Data, Listing, Reader};
use crate::summary::{Event, Notices, Summary};

/// A model, a dataset, and how to score one with the other.
///
/// The [`Interrupt`](crate::Interrupt) in force on the calling thread stops it. An error that an
/// option would mend names the option's field in backquotes, such as `` `header` ``.
#[derive(Debug)]
pub struct Job {
    model: ModelSource,
    data: Data,
    /// How the model is loaded, unless it already is. Its thread count is not used.
    pub loader: Loader,
    /// Stands for a loaded model in the checkpoint, as its files otherwise do. Only a job that has
    /// one can be resumed. Give another whenever the model changes.
    pub model_version: Option<String>,
    /// All that decides the output.
    pub options: Options,
    /// How many batches are computed at once. Default: one for each core. An embedder or a
    /// classifier uses the threads that it was loaded with instead.
    pub threads: Option<NonZeroUsize>,
    /// Whether a bad record is reported as an [`Event`] and left out, instead of ending the job.
    pub skip_bad_records: bool,
    /// Whether [`save`](Self::save) goes on from an earlier attempt's checkpoint, if there is one.
    pub resume: bool,
    /// Whether it discards that progress instead. With neither, it refuses to touch it.
    pub restart: bool,
}

impl Job {
    /// Scores files, folders or standard input, in the order given.
    pub fn new(
        model: impl Into<ModelSource>,
        data: impl IntoIterator<Item = impl Into<Input>>,
    ) -> Self {
        Self::of(model.into(), Data::Inputs(data.into_iter().map(Into::into).collect()))
    }

    /// Scores CSV, JSON lines or an Arrow stream, as [`Options::input_format`] must say.
    pub fn from_reader(
        model: impl Into<ModelSource>,
        data: impl Read + Send + Sync + 'static,
    ) -> Self {
        Self::of(model.into(), Data::Reader(Reader(Box::new(data))))
    }

    /// Scores the next epoch of a Pipe mode channel, in the format of its `ContentType` by default.
    ///
    /// A job that fails before its first row gives the epoch back, if it can.
    #[cfg(unix)]
    pub fn from_pipe(model: impl Into<ModelSource>, channel: tenrun_recordio::PipeChannel) -> Self {
        Self::of(model.into(), Data::Pipe(crate::source::pipe::Piped::Channel(channel)))
    }

    fn of(model: ModelSource, data: Data) -> Self {
        let (loader, model_version, options, threads) = Default::default();
        let (skip_bad_records, resume, restart) = Default::default();
        Self {
            model,
            data,
            loader,
            model_version,
            options,
            threads,
            skip_bad_records,
            resume,
            restart,
        }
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
        Ok(self.save_to(path, observe).map_err(|error| say_how_to_go_on(error, path))?)
    }

    fn save_to(self, path: &Path, observe: impl FnMut(Event)) -> Result<Summary> {
        let earlier = match (self.resume, self.restart) {
            (false, false) => EarlierAttempt::Refuse,
            (true, false) => EarlierAttempt::Resume,
            (false, true) => EarlierAttempt::Discard,
            (true, true) => return Err(invalid!("give `resume` or `restart`, but not both")),
        };
        let encoding = OutputEncoding::new(self.options.output_format, Some(path))?;
        let mut options = Settings::new(&self.options, encoding, &self.loader);
        if let ModelSource::Text(model) = &self.model {
            options.text = Some(model.settings());
        }
        let (mut model, is_stream_allowed) =
            (self.model_version.clone(), self.check_stream(encoding));
        let in_place = output::open_in_place(path)?;
        let run = self.prepare(encoding, |data, loaded| {
            if !loaded.paths.is_empty() && in_place.is_none() {
                model = Some(loaded.digest()?);
            }
            output::require_apart(path, data, loaded)
        })?;
        if let Some(device) = in_place {
            is_stream_allowed?;
            return run.to(&mut Stream::new(device, encoding.format), Progress::default(), observe);
        }
        let mut file =
            PartialFile::open(path, encoding.format, Identity { model, options }, earlier)?;
        let start = file.progress();
        run.to(&mut file, start, observe).inspect_err(|_| file.suspend())
    }

    /// Writes the results to a stream, as they come. Such a job cannot be resumed.
    pub fn write(self, sink: impl Write, observe: impl FnMut(Event)) -> Result<Summary, Error> {
        let encoding = OutputEncoding::new(self.options.output_format, None)?;
        self.check_stream(encoding)?;
        let run = self.prepare(encoding, |_, _| Ok(()))?;
        Ok(run.to(&mut Stream::new(sink, encoding.format), Progress::default(), observe)?)
    }

    fn check_stream(&self, encoding: OutputEncoding) -> Result<()> {
        ensure!(!self.resume, "only a job that writes to a file can be resumed");
        let is_npy = encoding.format == OutputFormat::Npy;
        ensure!(!is_npy, "npy starts with its row count, so it needs a file");
        Ok(())
    }

    /// Finds the data and loads the model, and shows both to `inspect`.
    fn prepare(
        mut self,
        encoding: OutputEncoding,
        inspect: impl FnOnce(&Listing, &LoadedModel) -> Result<()>,
    ) -> Result<Run> {
        let notices = Notices::default();
        let listing = Listing::new(self.data, &self.options, &notices)?;
        let model = match self.model {
            ModelSource::Location(location) => loading::load(&self.loader, &location)?,
            ModelSource::Loaded(model) => LoadedModel::adopt(&self.loader, model)?,
            ModelSource::Text(model) => {
                ensure!(
                    self.threads.is_none(),
                    "`threads` applies to loading, and this model is loaded"
                );
                // It spreads each chunk over its own threads.
                self.threads = Some(NonZeroUsize::MIN);
                model.provenance().notices.iter().for_each(|notice| notices.add(notice));
                LoadedModel::of_text(&self.loader, model)?
            }
            other => return Err(unsupported!("a job cannot take its model from {other:?}")),
        };
        model.engine.map_columns(&mut self.options)?;
        inspect(&listing, &model)?;
        // Classes are ranked, and their scores given, as real numbers.
        self.options.dequantize |= self.options.top.is_some() || !self.options.labels.is_empty();
        let setup = Setup::new(model, self.options, encoding, notices, self.skip_bad_records)?;
        Ok(Run { scorer: Arc::new(Scorer::new(setup)), listing, threads: self.threads })
    }
}

fn say_how_to_go_on(error: tenrun_graph::Error, output: &Path) -> tenrun_graph::Error {
    let (paths, message) = (Paths::new(output), error.to_string());
    let has_advice = message.contains("`restart`") || message.starts_with("another job");
    if has_advice || !paths.has_progress() {
        return error;
    }
    let rows = Checkpoint::read(&paths.checkpoint).map(|it| it.progress.rows);
    let rows = rows.map_or("some".to_owned(), |rows| rows.to_string());
    let advice = "go on from them with `resume`, or discard them with `restart`";
    tenrun_graph::Error::new(error.kind(), format_args!("{error}; {rows} rows are saved: {advice}"))
}
