//! `tenrun score`.

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::BoolishValueParser;
use tenrun::Loader;
use tenrun::records::Shard;
use tenrun::score::{InputFormat, Job, OutputFormat};

use super::images::ImageOptions;
use super::run::read_labels;
use super::score_report::Report;
use super::setup::Setup;
use crate::records::{self, wrong_call};
use crate::{atomic_file, flags};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    setup: Setup,
    /// Parquet, Arrow, CSV, JSON lines, record, npy or image files, or folders of them; none or `-` is standard input
    #[arg(value_name = "DATA")]
    data: Vec<PathBuf>,
    /// Read the next epoch of this SageMaker Pipe mode channel
    #[cfg(unix)]
    #[arg(long, value_name = "CHANNEL", conflicts_with_all = ["data", "shard"])]
    pipe: Option<String>,
    /// The folder of the SageMaker job
    #[cfg(unix)]
    #[arg(long, value_name = "FOLDER", default_value = "/opt/ml", requires = "pipe")]
    pipe_root: PathBuf,
    /// records, jsonl, csv, parquet, arrow, npy or images [default: by the extension, else records]
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<InputFormat>,
    /// A .jsonl, .csv, .tsv, .parquet, .arrow, .npy or .pbr file; text may end in .gz [default: standard output]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// jsonl, csv, tsv, parquet, arrow, arrows (a stream), npy or protobuf [default: by the extension, else jsonl]
    #[arg(long, value_name = "FORMAT")]
    output_format: Option<OutputFormat>,
    /// Feed an input from a feature of another name, or from several joined
    #[arg(long, value_name = "INPUT=FEATURE,...", value_parser = mapping)]
    map: Vec<(String, Vec<String>)>,
    /// Copy a feature, such as an id or a label, to the output
    #[arg(long, value_name = "[NAME=]FEATURE", value_delimiter = ',')]
    keep: Vec<String>,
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
    /// Score only shard K of N (from 0)
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// What to do with a bad record
    #[arg(long, value_enum, ignore_case = true, default_value_t = OnError::Stop)]
    on_error: OnError,
    /// Go on from the output's checkpoint, if it has one
    #[arg(long, requires = "output")]
    resume: bool,
    /// Discard the progress that an earlier attempt saved
    #[arg(long, requires = "output", conflicts_with = "resume")]
    restart: bool,
    /// What separates the cells of CSV files, such as ';' or tab [default: recognized]
    #[arg(long, value_name = "CHARACTER", value_parser = separator)]
    separator: Option<char>,
    /// The encoding of CSV and JSON lines, such as windows-1252 [default: UTF-8, or UTF-16 with its mark]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Whether CSV files have a header [default: recognized]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
    /// Read 1,5 in CSV files as one and a half
    #[arg(long)]
    decimal_comma: bool,
    #[command(flatten)]
    framing: records::Format,
    #[command(flatten)]
    images: ImageOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum OnError {
    /// End the job, and name the record
    Stop,
    /// Name it, count it, and go on
    Skip,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let path = arguments.output.as_ref().filter(|path| path.as_os_str() != "-");
    if let (Some(Err(unclear)), None) =
        (path.map(|it| OutputFormat::of(it)), arguments.output_format)
    {
        wrong_call(&flags::name_in(unclear));
    }
    arguments.require_apart(path)?;
    arguments.setup.source.limited(|loader| {
        let job = arguments.job(loader)?;
        let mut report = Report::new(path.is_some() || !io::stdout().is_terminal());
        let mut stdout = Stdout { has_closed: false };
        let outcome = match path {
            Some(path) => job.save(path, |event| report.show(event)),
            None => job.write(&mut stdout, |event| report.show(event)),
        };
        if !stdout.has_closed {
            report.finish(outcome?);
        }
        Ok(())
    })
}

impl Arguments {
    /// The job guards its own output file, but knows neither the labels' file nor standard output.
    fn require_apart(&self, output: Option<&PathBuf>) -> Result<()> {
        let redirected = Some(Path::new("/dev/stdout")).filter(|_| output.is_none());
        let Some(written) = output.map(|it| &**it).or(redirected).filter(|it| it.is_file()) else {
            return Ok(());
        };
        let others = self.data.iter().map(|it| &**it).chain([&*self.setup.source.model]);
        let others = others.chain(self.data.is_empty().then_some(Path::new("/dev/stdin")));
        for read in self.labels.as_deref().into_iter().chain(others.filter(|_| output.is_none())) {
            ensure!(
                !atomic_file::is_same(read, written),
                "the output would change {}",
                read.display()
            );
        }
        Ok(())
    }

    fn job(&self, loader: Loader) -> Result<Job> {
        let mut job = self.job_with_data()?;
        job.loader = loader.optimize(!self.setup.no_optimize);
        if !self.fetch.is_empty() {
            job.loader = job.loader.fetch(&self.fetch);
        }
        job.threads = self.setup.threads;
        job.skip_bad_records = self.on_error == OnError::Skip;
        (job.resume, job.restart) = (self.resume, self.restart);

        let options = &mut job.options;
        let names = self.keep.iter().map(|it| it.split_once('=').unwrap_or((it, it)));
        options.keep = names.map(|(name, feature)| (name.into(), feature.into())).collect();
        options.signature.clone_from(&self.setup.signature);
        options.map.clone_from(&self.map);
        (options.batch, options.shard, options.dequantize) =
            (self.batch, self.shard, self.dequantize);
        (options.input_format, options.output_format) = (self.input_format, self.output_format);
        (options.header, options.decimal_comma) = (self.header, self.decimal_comma);
        (options.separator, options.encoding) = (self.separator, self.encoding.clone());
        options.top = self.top;
        options.labels = self.labels.as_deref().map(read_labels).transpose()?.unwrap_or_default();
        (options.reading, options.images) = (self.framing.options(), self.images.preprocessing());
        Ok(job)
    }

    fn job_with_data(&self) -> Result<Job> {
        let model = &self.setup.source.model;
        #[cfg(unix)]
        if let Some(name) = &self.pipe {
            let channel = tenrun::records::PipeChannel::of_job(&self.pipe_root, name)?;
            return Ok(Job::from_pipe(model, channel));
        }
        Ok(Job::new(model, records::inputs(&self.data)))
    }
}

fn mapping(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (input, features) = text.split_once('=').ok_or("expected INPUT=FEATURE")?;
    Ok((input.into(), features.split(',').map(String::from).collect()))
}

fn separator(text: &str) -> Result<char, &'static str> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        _ => text.parse().map_err(|_| "expected one character, or tab"),
    }
}

/// Standard output, which notes that its reader has left, as `head` does once it has enough.
struct Stdout {
    has_closed: bool,
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut stdout = io::stdout().lock();
        let written = stdout.write(bytes).and_then(|count| stdout.flush().map(|()| count));
        written.inspect_err(|error| self.has_closed = error.kind() == io::ErrorKind::BrokenPipe)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
