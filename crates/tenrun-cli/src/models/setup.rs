//! The options with which a model is loaded and called.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tenrun::io::OpenOptions;
use tenrun::tensor::Budget;
use tenrun::{Device, Interrupt, Limits, Loader, Model, Precision, Signature};

use crate::byte_size;

/// Where a model is, and what it may use.
#[derive(clap::Args)]
pub struct Source {
    /// An ONNX, TFLite or TF.js model: a file, a folder with model.json, a zip, a tar.gz, a URL or hf:OWNER/NAME[/FILE]
    pub model: PathBuf,
    /// The model to take from an archive that holds several
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Where to run: cpu, gpu, or gpu: and a number or name from `tenrun devices`
    #[arg(long, value_name = "DEVICE", default_value_t)]
    pub device: Device,
    /// exact, or bf16: faster products on the CPU, with about three digits
    #[arg(long, value_name = "NAME", default_value_t)]
    precision: Precision,
    /// Keep the prepared weights in this folder, for a faster next start
    #[arg(long, value_name = "FOLDER")]
    cache: Option<PathBuf>,
    /// Give up after this long, loading included
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Refuse to use more memory than this, such as 2GiB [default: 16GiB, or all there is if less]
    #[arg(long, value_name = "SIZE", value_parser = byte_size::parse)]
    memory_limit: Option<usize>,
}

impl Source {
    /// Runs `work` under the timeout and the memory limit.
    pub fn limited(&self, work: impl FnOnce(Loader) -> Result<()>) -> Result<()> {
        let (mut limits, mut opening) = (Limits::default(), OpenOptions::default());
        limits.memory = self.memory_limit.unwrap_or(limits.memory);
        opening.entry.clone_from(&self.entry);
        #[cfg(feature = "http")]
        super::downloads::show(&mut opening);
        let loader = Loader::new().limits(limits).open_options(opening).device(self.device.clone());
        let loader = self.cache.iter().fold(loader.precision(self.precision), Loader::cache);
        let work = || Budget::new(limits).scope(|| work(loader));
        match self.timeout {
            Some(timeout) => Interrupt::after(timeout).scope(work),
            None => work(),
        }
    }
}

/// A folder with a model of text, and what it may use.
#[cfg(feature = "text")]
#[derive(clap::Args)]
#[command(mut_arg("model", |it| it.help("A folder with tokenizer.json and an ONNX model, a model in it, or hf:OWNER/NAME[/FILE]")))]
#[command(mut_arg("entry", |it| it.hide(true)))]
pub struct TextSource {
    #[command(flatten)]
    pub source: Source,
    /// The threads to compute on [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

#[cfg(feature = "text")]
impl TextSource {
    /// [`Source::limited`], with the threads set.
    pub fn limited(&self, work: impl FnOnce(Loader) -> Result<()>) -> Result<()> {
        let threads = self.threads.map(usize::from);
        self.source.limited(|loader| work(threads.into_iter().fold(loader, Loader::threads)))
    }
}

/// A model, and how to run it.
#[derive(clap::Args)]
pub struct Setup {
    #[command(flatten)]
    pub source: Source,
    /// The signature to call [default: the only one, else serving_default]
    #[arg(long, value_name = "KEY")]
    pub signature: Option<String>,
    /// The threads to compute on [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Run the graph as it is in the file, without folding or fusion
    #[arg(long)]
    pub no_optimize: bool,
}

impl Setup {
    pub fn open(&self, mut loader: Loader) -> Result<Model> {
        if let Some(threads) = self.threads {
            loader = loader.threads(threads.get());
        }
        Ok(loader.optimize(!self.no_optimize).open(&self.source.model)?)
    }

    pub fn signature<'a>(&self, model: &'a Model) -> Result<&'a Signature> {
        match &self.signature {
            Some(key) => Ok(model.signature(key)?),
            None => model
                .default_signature()
                .map_err(|error| anyhow::anyhow!("{error} with --signature")),
        }
    }
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration.ok_or_else(|| "expected a number of seconds, such as 5 or 0.5".into())
}
