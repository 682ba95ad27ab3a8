use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenrun_graph::{Graph, Lowering, Summary};
use tenrun_io::{Blob, Format, ModelFile, ModelFolder, OpenOptions};
use tenrun_opset::Rule;
use tenrun_runner::{Options, Precision, ThreadPool};
use tenrun_tensor::{Budget, Limits};

use crate::importers::{UserRule, importer};
use crate::{Device, Model, Result, cache};

/// Loads models with settings other than the defaults of [`Model::open`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Loader {
    options: Options,
    device: Device,
    limits: Limits,
    cache: Option<PathBuf>,
    opening: OpenOptions,
    outputs: Fetch,
    rules: Vec<UserRule>,
}

#[derive(Clone, Debug, Default)]
enum Fetch {
    #[default]
    Declared,
    Named(Vec<String>),
    All,
}

impl Loader {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the model a pool of its own, in place of the one that all models share.
    pub fn threads(mut self, threads: usize) -> Self {
        (self.options.threads, self.options.pool) = (Some(threads), None);
        self
    }

    /// Has the model compute on `pool`, which other models may use too.
    pub fn pool(mut self, pool: Arc<ThreadPool>) -> Self {
        self.options.pool = Some(pool);
        self
    }

    /// Runs the model on a GPU, which needs the feature `gpu`. Loading fails if there is none.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// Runs models on a device that is open already. A browser cannot wait while one opens.
    #[doc(hidden)]
    pub fn backend(mut self, backend: Arc<dyn tenrun_graph::backend::Backend>) -> Self {
        self.options.device = Some(backend);
        self
    }

    /// Whether a [`device`](Self::device) other than the CPU is chosen.
    #[doc(hidden)]
    pub fn wants_gpu(&self) -> bool {
        self.device != Device::Cpu
    }

    /// Bounds loading, and all runs of the model together.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Turns folding and fusion on or off. They are on by default.
    pub fn optimize(mut self, optimize: bool) -> Self {
        self.options.optimize = optimize;
        self
    }

    /// Trades the last digits of the results for speed on the CPU. The default is exact.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.options.precision = precision;
        self
    }

    /// Keeps the model's packed weights in `folder`, from which later loads map them. They start
    /// sooner, and processes share that memory.
    ///
    /// Files in the folder may be deleted at any time, but nothing may rewrite them in place. Whoever
    /// can write there can change the model's results.
    pub fn cache(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cache = Some(folder.into());
        self
    }

    /// Chooses an archive's entry, memory mapping, or HTTP settings.
    pub fn open_options(mut self, opening: OpenOptions) -> Self {
        self.opening = opening;
        self
    }

    /// Makes these inner values or layers the outputs, under the file's own names and layout.
    pub fn fetch(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.outputs = Fetch::Named(names.into_iter().map(Into::into).collect());
        self
    }

    /// [Fetches](Self::fetch) every value that the model computes, in that order.
    pub fn fetch_all(mut self) -> Self {
        self.outputs = Fetch::All;
        self
    }

    /// Adds an operator to a format, or overrides a built-in one.
    ///
    /// A TF.js layer's rule goes in the domain `layers`. The manual of `tenrun` has an example.
    pub fn operator(mut self, format: Format, rule: Rule<Lowering>) -> Self {
        self.rules.push((format, rule));
        self
    }

    /// Loads a file, a folder with a `model.json`, an archive, or, with the features
    /// `http` and `hub`, a URL or `hf:OWNER/NAME`.
    pub fn open(&self, location: impl AsRef<Path>) -> Result<Model> {
        self.within_limits(|| self.import(&self.locate(location.as_ref())?))
    }

    /// Loads a model that is one file, or an archive, from memory.
    pub fn load_bytes(&self, bytes: impl Into<Blob>) -> Result<Model> {
        self.within_limits(|| {
            self.import(&ModelFile::from_bytes(bytes).map_err(tenrun_graph::Error::from)?)
        })
    }

    /// Loads a model from any [source](tenrun_io::Source), such as bytes in the executable.
    pub fn load(&self, file: &ModelFile) -> Result<Model> {
        self.within_limits(|| self.import(file))
    }

    /// Loads a TF.js model through an IO handler.
    #[cfg(feature = "tfjs")]
    pub fn load_from(&self, handler: &dyn tenrun_io::IoHandler) -> Result<Model> {
        let mut importer = tenrun_tfjs::Importer::default();
        crate::importers::rules_for(Format::Tfjs, &self.rules).for_each(|it| importer.insert(it));
        self.within_limits(|| {
            let artifacts = handler.load().map_err(tenrun_graph::Error::from)?;
            self.prepare(importer.import_artifacts(&artifacts)?, None)
        })
    }

    /// Describes a model without loading its weights, even if it has unsupported operators.
    pub fn describe(&self, location: impl AsRef<Path>) -> Result<Summary> {
        self.within_limits(|| {
            let file = self.locate(location.as_ref())?;
            let summary = importer(file.format(), &self.rules)?.describe(&file);
            Ok(summary.map_err(|error| in_file(error, &file))?)
        })
    }

    /// The settings that can change a model's results: whether it is optimized, its precision, and
    /// the values that are fetched, or `None` for all.
    #[doc(hidden)]
    pub fn choices(&self) -> (bool, Precision, Option<&[String]>) {
        let fetched = match &self.outputs {
            Fetch::Declared => Some(&[][..]),
            Fetch::Named(names) => Some(&names[..]),
            Fetch::All => None,
        };
        (self.options.optimize, self.options.precision, fetched)
    }

    /// Lets a job run the steps of [`open`](Self::open) apart, and go on under the same budget.
    #[doc(hidden)]
    pub fn within_limits<T>(&self, work: impl FnOnce() -> T) -> T {
        let _span = tracing::debug_span!("load").entered();
        Budget::new(self.limits).scope(work)
    }

    #[doc(hidden)]
    pub fn locate(&self, location: &Path) -> tenrun_graph::Result<ModelFile> {
        Ok(ModelFile::open_with(location, &self.opening)?)
    }

    #[doc(hidden)]
    pub fn import(&self, file: &ModelFile) -> Result<Model> {
        self.prepare(self.graph(file)?, Some(file))
    }

    #[doc(hidden)]
    pub fn locate_folder(&self, location: &Path) -> tenrun_graph::Result<ModelFolder> {
        Ok(ModelFolder::open(location, &self.opening)?)
    }

    /// The first half of [`import`](Self::import), for a job that changes the graph.
    #[doc(hidden)]
    pub fn graph(&self, file: &ModelFile) -> tenrun_graph::Result<Graph> {
        let span = tracing::debug_span!("import", format = %file.format());
        let graph = span.in_scope(|| importer(file.format(), &self.rules)?.import(file));
        graph.map_err(|error| in_file(error, file))
    }

    /// `file` is what the graph was read from. Only TF.js artifacts from a handler have none.
    #[doc(hidden)]
    pub fn prepare(&self, mut graph: Graph, file: Option<&ModelFile>) -> Result<Model> {
        #[cfg(feature = "image")]
        let pictures = crate::pictures::Expectations::of(&graph, file)?.into();
        match &self.outputs {
            Fetch::Declared => {}
            Fetch::Named(names) => graph.fetch(names)?,
            Fetch::All => graph.fetch(&graph.computed_names())?,
        }
        let mut options = self.options.clone();
        options.device = self.device.open()?.or(options.device);
        let settings = format!("{:?} {}", self.choices(), self.device);
        let cache = self.cache.as_ref().map(|it| cache::open(it, file, &settings)).transpose()?;
        options.cache = cache.clone().map(|cache| cache as _);
        let runnable = tenrun_runner::Model::new(graph, &options)?;
        cache.map_or(Ok(()), |cache| cache.save())?;
        Ok(Model {
            runnable,
            format: file.map_or(Format::Tfjs, ModelFile::format),
            #[cfg(feature = "image")]
            pictures,
        })
    }
}

fn in_file(error: tenrun_graph::Error, file: &ModelFile) -> tenrun_graph::Error {
    error.at(format_args!("cannot load {}", file.name()))
}
