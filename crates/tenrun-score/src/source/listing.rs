//! The files of a job, found and checked before any is read.

use std::fs;
use std::path::{Path, PathBuf};

use tenrun_graph::{Result, ensure, invalid};
use tenrun_recordio::{Input, Shard};

use super::arrays::Arrays;
use super::csv::Tables;
use super::data::Data;
use super::images::{self, ImageFile, Images};
use super::lines::Lines;
use super::records::Records;
use super::request::Request;
use super::{Source, parts};
use crate::chunk::ChunkSize;
use crate::error::cannot_read;
use crate::input_format::InputFormat;
use crate::options::Options;
use crate::origin::LineKind;
use crate::summary::Notices;

pub struct Listing {
    data: Data,
    format: InputFormat,
    images: Vec<ImageFile>,
}

impl Listing {
    pub fn new(mut data: Data, options: &Options, notices: &Notices) -> Result<Self> {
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
        if let (Data::Inputs(inputs), true) = (&mut data, format != InputFormat::Images) {
            for input in std::mem::take(inputs) {
                match input {
                    Input::File(folder) if folder.is_dir() => inputs.extend(
                        parts::list(&folder, format, notices)?.into_iter().map(Input::File),
                    ),
                    input => inputs.push(input),
                }
            }
        }
        Ok(Self { data, format, images })
    }

    /// Every file that is read by name.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.data.named_files().into_iter().chain(self.images.iter().map(|image| &*image.path))
    }

    pub fn has_standard_input(&self) -> bool {
        self.data.has_standard_input()
    }

    /// What is needed to list the same files again.
    pub fn paths(&self) -> Option<Vec<PathBuf>> {
        Some(self.data.paths()?.into_iter().map(Path::to_owned).collect())
    }

    /// What shards divide among themselves, where the source has no measure of its own.
    pub fn divided_total(&self) -> u64 {
        match self.format {
            InputFormat::Images => self.images.len() as u64,
            _ => self.files().filter_map(|path| Some(fs::metadata(path).ok()?.len())).sum(),
        }
    }

    #[cfg(unix)]
    pub fn borrow_epoch(&mut self) -> super::pipe::Loan {
        self.data.borrow_epoch()
    }

    #[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
    pub fn open(self, request: Request, size: ChunkSize) -> Result<Box<dyn Source>> {
        let shard = request.options.shard.unwrap_or(Shard::WHOLE);
        let reading = request.options.reading.clone().skip_damage(request.skips_damage);
        let is_whole =
            shard == Shard::WHOLE && matches!(self.data, Data::Inputs(_) | Data::Reader(_));
        #[cfg(unix)]
        if self.format == InputFormat::Images
            && let Data::Pipe(piped) = self.data
        {
            return piped.pictures(&reading);
        }
        Ok(match self.format {
            InputFormat::Records => Box::new(Records::binary(self.data, shard, reading)?),
            InputFormat::JsonLines | InputFormat::Text => {
                let kind =
                    if self.format == InputFormat::Text { LineKind::Text } else { LineKind::Json };
                if is_whole {
                    return Ok(Box::new(Lines::new(self.data, kind, &request.options)));
                }
                ensure!(
                    request.options.encoding.is_none(),
                    "`encoding` needs whole files of lines; save them as UTF-8"
                );
                Box::new(Records::lines(self.data, kind, shard, reading)?)
            }
            InputFormat::Csv => Box::new(Tables::open(self.data, shard, request)?),
            InputFormat::Npy => Box::new(Arrays::open(self.data, shard)?),
            InputFormat::Images => Box::new(Images::new(self.images, shard)),
            #[cfg(feature = "parquet")]
            format @ (InputFormat::Parquet | InputFormat::Arrow) => {
                Box::new(super::arrow::Batches::open(self.data, format, request, size)?)
            }
            #[cfg(not(feature = "parquet"))]
            InputFormat::Parquet | InputFormat::Arrow => return Err(crate::error::no_parquet()),
        })
    }
}

fn common_format(paths: &[&Path]) -> Result<InputFormat> {
    let of = |path: &Path| match path.is_dir() {
        true => parts::format_of(path),
        false => Ok(InputFormat::by_extension(path)),
    };
    let Some((first, others)) = paths.split_first() else { return Ok(InputFormat::Records) };
    let format = of(first)?;
    for other in others {
        ensure!(
            of(other)? == format,
            "{} and {} seem to differ in format; score them apart, or give `input_format`",
            first.display(),
            other.display()
        );
    }
    Ok(format)
}
