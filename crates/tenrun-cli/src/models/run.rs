//! `tenrun run`.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use tenrun::{Loader, Model, Port, Tensor};

use super::files::{self, OutputFormat};
use super::inputs::InputOptions;
use super::report;
use super::setup::Setup;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    setup: Setup,
    /// Save the outputs here [default: print a summary]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// [default: by the extension]
    #[arg(long, value_enum, ignore_case = true, value_name = "FORMAT", requires = "output")]
    output_format: Option<OutputFormat>,
    /// Save quantized outputs as the real numbers that they stand for
    #[arg(long)]
    dequantize: bool,
    /// Give this inner value or layer in place of the outputs; may be repeated
    #[arg(long, value_name = "NAME")]
    fetch: Vec<String>,
    /// Print a classifier's K best classes [default with --labels: 5]
    #[arg(long, value_name = "K")]
    top: Option<NonZeroUsize>,
    /// The classes' names, one on each line [default: the model's metadata]
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    inputs: InputOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let destination = arguments.destination().unwrap_or_else(|wrong_call| wrong_call.exit());
    arguments.setup.source.limited(|loader| {
        let model = arguments.open(loader)?;
        let outputs = arguments.compute(&model)?;
        // Printed last and whole, so that a failure leaves neither text nor a file.
        let mut text = Vec::new();
        match arguments.top.map(NonZeroUsize::get).or(arguments.labels.as_ref().map(|_| 5)) {
            Some(count) => report::classes(&mut text, &outputs, count, &arguments.labels(&model)?)?,
            None if destination.is_none() => report::summary(&mut text, &outputs)?,
            None => {}
        }
        if let Some((path, format)) = destination {
            format.save(path, &outputs)?;
        }
        Ok(io::stdout().write_all(&text)?)
    })
}

impl Arguments {
    fn destination(&self) -> Result<Option<(&PathBuf, OutputFormat)>, clap::Error> {
        let Some(path) = &self.output else { return Ok(None) };
        let format = self.output_format.or_else(|| OutputFormat::of(path)).ok_or_else(|| {
            let advice = "end it in .npz, .safetensors, .json or .npy, or give --output-format";
            let message = format!("the format of {} is not clear; {advice}\n", path.display());
            clap::Error::raw(ErrorKind::InvalidValue, message)
        })?;
        Ok(Some((path, format)))
    }

    fn open(&self, loader: Loader) -> Result<Model> {
        self.setup.open(if self.fetch.is_empty() { loader } else { loader.fetch(&self.fetch) })
    }

    fn compute<'a>(&self, model: &'a Model) -> Result<Vec<(&'a Port, Tensor)>> {
        let signature = self.setup.signature(model)?;
        let outputs = model.run_signature(&signature.key, self.inputs.read(model, signature)?)?;
        let finish = |(port, tensor): (&'a Port, Tensor)| match tensor.quantization() {
            Some(_) if self.dequantize => Ok((port, tensor.dequantize()?)),
            _ => Ok((port, tensor)),
        };
        signature.outputs.iter().zip(outputs.into_vec()).map(finish).collect()
    }

    fn labels(&self, model: &Model) -> Result<Vec<String>> {
        self.labels.as_deref().map_or_else(|| Ok(model.metadata().labels.clone()), read_labels)
    }
}

pub fn read_labels(path: &Path) -> Result<Vec<String>> {
    files::parse(path, |bytes| {
        let labels = tenrun::parse_labels(str::from_utf8(bytes).context("save it as UTF-8")?);
        Some(labels).filter(|labels| !labels.is_empty()).context("it has no labels")
    })
}
