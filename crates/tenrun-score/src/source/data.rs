//! Where a job's records come from.

use std::collections::VecDeque;
use std::fmt;
use std::io::Read;
use std::path::Path;

use tenrun_recordio::Input;

#[cfg(unix)]
use super::pipe::{Files, Loan, Piped};

#[derive(Debug)]
pub enum Data {
    Inputs(Vec<Input>),
    Reader(Reader),
    #[cfg(unix)]
    Pipe(Piped),
}

pub struct Reader(pub Box<dyn Read + Send + Sync>);

impl Reader {
    /// What messages call it.
    pub const NAME: &str = "the data";
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Data {
    /// The files, if the data is nothing else. They may still be FIFOs.
    pub fn paths(&self) -> Option<Vec<&Path>> {
        let Self::Inputs(inputs) = self else { return None };
        inputs.iter().map(path_of).collect()
    }

    pub fn named_files(&self) -> Vec<&Path> {
        let Self::Inputs(inputs) = self else { return Vec::new() };
        inputs.iter().filter_map(path_of).collect()
    }

    pub fn has_standard_input(&self) -> bool {
        matches!(self, Self::Inputs(inputs) if inputs.contains(&Input::StandardInput))
    }

    /// What messages call one file or stream.
    #[cfg(feature = "parquet")]
    pub fn name(&self) -> String {
        match self.named_files().first() {
            Some(path) => path.display().to_string(),
            None if self.has_standard_input() => "standard input".into(),
            None => Reader::NAME.into(),
        }
    }

    /// Opens one file or standard input, which may still be a pipe.
    #[cfg(feature = "parquet")]
    pub fn open_file(&self) -> tenrun_graph::Result<Option<std::fs::File>> {
        let standard_input = self.has_standard_input().then_some(Path::new("/dev/stdin"));
        let path = self.named_files().first().copied().or(standard_input);
        let file = path.map(std::fs::File::open).transpose();
        file.map_err(|cause| crate::error::io_error("cannot read it", cause))
    }

    #[cfg(unix)]
    pub fn borrow_epoch(&mut self) -> Loan {
        let Self::Pipe(Piped::Channel(channel)) = self else { return Loan(None) };
        Loan(Some(channel.receipt()))
    }

    /// Each file or stream on its own.
    pub fn split(self) -> VecDeque<Self> {
        match self {
            Self::Inputs(inputs) => inputs.into_iter().map(|it| Self::Inputs(vec![it])).collect(),
            stream => [stream].into(),
        }
    }
}

/// If `parts` start with a wrapped epoch, puts its next file in front, since each has its own header.
#[cfg(unix)]
pub fn unwrap_next(
    parts: &mut VecDeque<Data>,
    options: &tenrun_recordio::ReadOptions,
) -> tenrun_graph::Result<()> {
    let mut files = match parts.pop_front() {
        Some(Data::Pipe(Piped::Channel(mut channel))) if channel.is_wrapped() => {
            Box::new(Files::open(&mut channel, options)?)
        }
        Some(Data::Pipe(Piped::Files(files))) => files,
        other => {
            other.into_iter().for_each(|part| parts.push_front(part));
            return Ok(());
        }
    };
    if let Some(file) = files.next_file().map_err(crate::error::from_records)? {
        parts.push_front(Data::Pipe(Piped::Files(files)));
        parts.push_front(Data::Pipe(Piped::File(file)));
    }
    Ok(())
}

fn path_of(input: &Input) -> Option<&Path> {
    match input {
        Input::File(path) => Some(path),
        _ => None,
    }
}
