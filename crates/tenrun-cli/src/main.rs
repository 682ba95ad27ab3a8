//! The `tenrun` command.

#![forbid(unsafe_code)]

mod atomic_file;
mod byte_size;
mod failure;
mod flags;
mod help;
mod logging;
mod models;
mod progress;
mod records;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Runs ONNX, TFLite and TensorFlow.js models, and reads and writes record files.
#[derive(Parser)]
#[command(name = "tenrun", version, after_help = help::OVERVIEW)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Show the time of loading, of each pass and of each step on standard error
    #[arg(long, short, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run a model once, and print or save its outputs
    #[command(after_help = help::RUN)]
    Run(models::run::Arguments),
    /// Run a model on every record of a dataset
    #[command(after_help = help::SCORE)]
    Score(models::score::Arguments),
    /// Turn each text of a dataset into a vector
    #[cfg(feature = "text")]
    #[command(after_help = help::EMBED)]
    Embed(models::embed::EmbedArguments),
    /// Label each text of a dataset, or score pairs of texts with a cross-encoder
    #[cfg(feature = "text")]
    #[command(after_help = help::CLASSIFY)]
    Classify(models::embed::ClassifyArguments),
    /// Write a reply to a prompt, or chat with a language model
    #[cfg(feature = "text")]
    #[command(after_help = help::GENERATE)]
    Generate(models::generate::Arguments),
    /// Measure how long a model takes to load and to run
    #[command(after_help = help::BENCH)]
    Bench(models::bench::Arguments),
    /// Show a model's format, signatures, operators and metadata
    Inspect(models::inspect::Arguments),
    /// Find the first inner value that is not finite, or differs from a reference
    #[command(after_help = help::COMPARE)]
    Compare(models::compare::Arguments),
    /// List the operators that tenrun can run
    Ops(models::ops::Arguments),
    /// List what models can run on
    Devices,
    /// Count, print, index, verify and convert RecordIO and TFRecord files
    #[command(after_help = help::RECORDS)]
    Records(records::Arguments),
    /// Print a script that completes this command in a shell
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
}

/// Exits with 0 on success, 1 for a refused file or failed run, and 2 (from clap) for a wrong call.
fn main() -> ExitCode {
    let Arguments { command, verbose } = Arguments::parse();
    logging::show(verbose);
    let outcome = match command {
        Command::Run(arguments) => models::run::run(&arguments),
        Command::Score(arguments) => models::score::run(&arguments),
        #[cfg(feature = "text")]
        Command::Embed(arguments) => models::embed::embed(&arguments),
        #[cfg(feature = "text")]
        Command::Classify(arguments) => models::embed::classify(&arguments),
        #[cfg(feature = "text")]
        Command::Generate(arguments) => models::generate::run(&arguments),
        Command::Bench(arguments) => models::bench::run(&arguments),
        Command::Inspect(arguments) => models::inspect::run(&arguments),
        Command::Compare(arguments) => models::compare::run(&arguments),
        Command::Ops(arguments) => models::ops::run(&arguments),
        Command::Devices => models::devices::run(),
        Command::Records(arguments) => records::run(arguments),
        Command::Completions { shell } => print_completions(shell),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if failure::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let message = failure::describe(&error);
            let error = flags::name_in(format_args!("{message}{}", models::images::advice(&error)));
            // If standard error is closed too, the exit status is all that is left to say it.
            let _ = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "tenrun", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
