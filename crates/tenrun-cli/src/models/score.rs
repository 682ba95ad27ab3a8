//! `tenrun score`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;

use super::dataset::Dataset;
use super::images::ImageOptions;
use super::run::read_labels;
use super::setup::Setup;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    dataset: Dataset,
    /// Feed an input from a feature of another name, or from several joined
    #[arg(long, value_name = "INPUT=FEATURE,...", value_parser = mapping)]
    map: Vec<(String, Vec<String>)>,
    /// Write these outputs, inner values or layers in place of all outputs
    #[arg(long, value_name = "NAME")]
    fetch: Vec<String>,
    /// Write quantized outputs as real numbers
    #[arg(long)]
    dequantize: bool,
    /// Write a classifier's K best classes in place of all scores [default with --labels: 5]
    #[arg(long, value_name = "K")]
    top: Option<NonZeroUsize>,
    /// The classes' names, one on each line [default: the model's metadata]
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The rows of one call [default: by their size, and 1 if they affect each other]
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,
    /// Read 1,5 in CSV files as one and a half
    #[arg(long)]
    decimal_comma: bool,
    #[command(flatten)]
    images: ImageOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { setup, dataset, labels, .. } = arguments;
    dataset.check_output(&setup.source.model, labels.as_deref())?;
    setup.source.limited(|loader| {
        let mut job = dataset.job(&setup.source.model)?;
        (job.loader, job.threads) = (loader.optimize(!setup.no_optimize), setup.threads);
        if !arguments.fetch.is_empty() {
            job.loader = job.loader.fetch(&arguments.fetch);
        }
        let options = &mut job.options;
        options.signature.clone_from(&setup.signature);
        options.map.clone_from(&arguments.map);
        (options.batch, options.top) = (arguments.batch, arguments.top);
        (options.dequantize, options.decimal_comma) =
            (arguments.dequantize, arguments.decimal_comma);
        options.labels = labels.as_deref().map(read_labels).transpose()?.unwrap_or_default();
        options.images = arguments.images.preprocessing();
        dataset.score(job)
    })
}

fn mapping(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (input, features) = text.split_once('=').ok_or("expected INPUT=FEATURE")?;
    Ok((input.into(), features.split(',').map(String::from).collect()))
}
