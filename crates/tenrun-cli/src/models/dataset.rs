//! What the commands that score a dataset share: its files, the output, and how to go on.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::BoolishValueParser;
use tenrun::records::Shard;
use tenrun::score::{InputFormat, Job, ModelSource, OutputFormat};

use super::score_report::Report;
use crate::records::{self, wrong_call};
use crate::{atomic_file, flags};

#[derive(clap::Args)]
pub struct Dataset {
    /// Parquet, Arrow, CSV, JSON lines, text, record, npy or image files, or folders of them; none or `-` is standard input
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
    /// records, jsonl, text, csv, parquet, arrow, npy or images [default: by the extension, else records]
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<InputFormat>,
    /// A .jsonl, .csv, .tsv, .parquet, .arrow, .npy or .pbr file; text may end in .gz [default: standard output]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// jsonl, csv, tsv, parquet, arrow, arrows (a stream), npy or protobuf [default: by the extension, else jsonl]
    #[arg(long, value_name = "FORMAT")]
    output_format: Option<OutputFormat>,
    /// Copy a feature, such as an id or a label, to the output
    #[arg(long, value_name = "[NAME=]FEATURE", value_delimiter = ',')]
    keep: Vec<String>,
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
    #[command(flatten)]
    framing: records::Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum OnError {
    /// End the job, and name the record
    Stop,
    /// Name it, count it, and go on
    Skip,
}

impl Dataset {
    /// Refuses an output of no clear format, or one that would change a file that is read.
    ///
    /// The job guards its own output file, but knows neither `labels` nor standard output.
    pub fn check_output(&self, model: &Path, labels: Option<&Path>) -> Result<()> {
        let output = self.output();
        if let (Some(Err(unclear)), None) = (output.map(OutputFormat::of), self.output_format) {
            wrong_call(&flags::name_in(unclear));
        }
        let redirected = Some(Path::new("/dev/stdout")).filter(|_| output.is_none());
        let Some(written) = output.or(redirected).filter(|it| it.is_file()) else {
            return Ok(());
        };
        let others = self.data.iter().map(|it| &**it).chain([model]);
        let others = others.chain(self.data.is_empty().then_some(Path::new("/dev/stdin")));
        for read in labels.into_iter().chain(others.filter(|_| output.is_none())) {
            ensure!(
                !atomic_file::is_same(read, written),
                "the output would change {}",
                read.display()
            );
        }
        Ok(())
    }

    pub fn job(&self, model: impl Into<ModelSource>) -> Result<Job> {
        let mut job = self.job_with_data(model.into())?;
        job.skip_bad_records = self.on_error == OnError::Skip;
        (job.resume, job.restart) = (self.resume, self.restart);

        let options = &mut job.options;
        let names = self.keep.iter().map(|it| it.split_once('=').unwrap_or((it, it)));
        options.keep = names.map(|(name, feature)| (name.into(), feature.into())).collect();
        (options.input_format, options.output_format) = (self.input_format, self.output_format);
        (options.separator, options.encoding) = (self.separator, self.encoding.clone());
        (options.shard, options.header) = (self.shard, self.header);
        options.reading = self.framing.options();
        Ok(job)
    }

    /// Runs the job, and reports on standard error.
    pub fn score(&self, job: Job) -> Result<()> {
        let mut report = Report::new(self.output().is_some() || !io::stdout().is_terminal());
        let mut stdout = Stdout { has_closed: false };
        let outcome = match self.output() {
            Some(path) => job.save(path, |event| report.show(event)),
            None => job.write(&mut stdout, |event| report.show(event)),
        };
        if !stdout.has_closed {
            report.finish(outcome?);
        }
        Ok(())
    }

    fn output(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| path.as_os_str() != "-")
    }

    fn job_with_data(&self, model: ModelSource) -> Result<Job> {
        #[cfg(unix)]
        if let Some(name) = &self.pipe {
            let channel = tenrun::records::PipeChannel::of_job(&self.pipe_root, name)?;
            return Ok(Job::from_pipe(model, channel));
        }
        Ok(Job::new(model, records::inputs(&self.data)))
    }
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
