//! The files of a job, found and checked before any is read.

use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use tenrun_graph::{Result, ensure, invalid};
use tenrun_recordio::{Input, Shard};

use super::arrays::Arrays;
use super::images::{self, ImageFile, Images};
use super::records::Records;
use super::tables::Tables;
use super::{InputFormat, Source, cannot_read};
use crate::score::Options;

#[derive(Debug)]
pub enum Data {
    Inputs(Vec<Input>),
    #[cfg(unix)]
    Pipe(super::pipe::Piped),
}

impl Data {
    /// The files, if the data is nothing else. They may still be FIFOs.
    pub fn paths(&self) -> Option<Vec<&Path>> {
        match self {
            Self::Inputs(inputs) => inputs.iter().map(path_of).collect(),
            #[cfg(unix)]
            Self::Pipe(_) => None,
        }
    }

    fn named_files(&self) -> Vec<&Path> {
        match self {
            Self::Inputs(inputs) => inputs.iter().filter_map(path_of).collect(),
            #[cfg(unix)]
            Self::Pipe(_) => Vec::new(),
        }
    }
}

fn path_of(input: &Input) -> Option<&Path> {
    match input {
        Input::File(path) => Some(path),
        _ => None,
    }
}

pub struct Listing {
    data: Data,
    format: InputFormat,
    images: Vec<ImageFile>,
}

impl Listing {
    pub fn new(data: Data, options: &Options) -> Result<Self> {
        ensure!(data.paths().is_none_or(|paths| !paths.is_empty()), "no data was given");
        let mut has_streams = data.paths().is_none();
        for path in data.named_files() {
            let found = fs::metadata(path).map_err(|cause| cannot_read(path, cause))?;
            has_streams |= !found.is_file() && !found.is_dir();
        }
        ensure!(
            !has_streams || options.shard.is_none_or(|shard| shard == Shard::WHOLE),
            "a stream has no size, so it cannot be sharded; save it to a file first"
        );
        #[cfg(unix)]
        if let Data::Pipe(piped) = &data {
            let format = options.input_format.or(piped.format()).unwrap_or(InputFormat::Records);
            return Ok(Self { data, format, images: Vec::new() });
        }
        let format = options.input_format.map_or_else(|| common_format(&data.named_files()), Ok)?;
        let images = match format {
            InputFormat::Images => images::list(
                &data.paths().ok_or_else(|| invalid!("images need files or folders"))?,
            )?,
            _ => Vec::new(),
        };
        Ok(Self { data, format, images })
    }

    pub fn require_other_than(&self, output: &Path) -> Result<()> {
        let Ok(resolved) = fs::canonicalize(output) else { return Ok(()) };
        let is_output = |path: &Path| fs::canonicalize(path).is_ok_and(|it| it == resolved);
        let is_data = self.data.named_files().into_iter().any(is_output);
        ensure!(!is_data, "the output would replace the data in {}", output.display());
        Ok(())
    }

    /// Changes with the order, name, size or modification time of any file.
    pub fn digest(&self) -> Result<String> {
        let images = self.images.iter().map(|image| &*image.path);
        let (mut count, mut checksum) = (0, 0);
        for path in self.data.named_files().into_iter().chain(images) {
            let file = fs::metadata(path).map_err(|cause| cannot_read(path, cause))?;
            if file.is_file() {
                let time = file.modified().ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
                let stamp = format!("{:?} {} {time:?}", path.file_name(), file.len());
                (count, checksum) = (count + 1, crc32c::crc32c_append(checksum, stamp.as_bytes()));
            }
        }
        Ok(format!("{count} files, CRC-32C of their names, sizes and times {checksum:08x}"))
    }

    #[cfg(unix)]
    pub fn borrow_epoch(&mut self) -> super::pipe::Loan {
        super::pipe::Loan::of(&mut self.data)
    }

    pub fn open(
        self,
        options: &Options,
        columns: Vec<String>,
        skip_damage: bool,
    ) -> Result<Box<dyn Source>> {
        let shard = options.shard.unwrap_or(Shard::WHOLE);
        let reading = options.reading.clone().skip_damage(skip_damage);
        #[cfg(unix)]
        if self.format == InputFormat::Images
            && let Data::Pipe(piped) = self.data
        {
            return piped.pictures(&reading);
        }
        Ok(match self.format {
            InputFormat::Records => Box::new(Records::binary(self.data, shard, reading)?),
            InputFormat::JsonLines => Box::new(Records::json_lines(self.data, shard, reading)?),
            InputFormat::Csv => Box::new(Tables::open(self.data, shard, options, columns)?),
            InputFormat::Npy => Box::new(Arrays::open(self.data, shard)?),
            InputFormat::Images => Box::new(Images::new(self.images, shard)),
        })
    }
}

fn common_format(paths: &[&Path]) -> Result<InputFormat> {
    let format = paths.first().map_or(InputFormat::Records, |first| InputFormat::of(first));
    match paths.iter().find(|path| InputFormat::of(path) != format) {
        Some(other) => Err(invalid!(
            "{} and {} seem to differ in format; score them apart, or give --input-format",
            paths[0].display(),
            other.display()
        )),
        None => Ok(format),
    }
}
