//! Where a job's records come from.

use std::collections::VecDeque;
use std::fmt;
use std::io::Read;
use std::path::Path;

use tenrun_recordio::Input;

#[derive(Debug)]
pub enum Data {
    Inputs(Vec<Input>),
    Reader(Reader),
    #[cfg(unix)]
    Pipe(super::pipe::Piped),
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
        file.map_err(|cause| crate::io_error("cannot read it", cause))
    }

    /// Each file or stream on its own.
    pub fn split(self) -> VecDeque<Self> {
        match self {
            Self::Inputs(inputs) => inputs.into_iter().map(|it| Self::Inputs(vec![it])).collect(),
            stream => [stream].into(),
        }
    }
}

fn path_of(input: &Input) -> Option<&Path> {
    match input {
        Input::File(path) => Some(path),
        _ => None,
    }
}
