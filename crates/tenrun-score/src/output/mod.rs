//! Where the rows go: a stream, or a file that survives a crash.

mod apart;
#[cfg(feature = "parquet")]
mod container;
mod partial;
mod paths;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

pub use apart::require_apart;
pub use partial::{EarlierAttempt, PartialFile};
pub use paths::Paths;
use tenrun_graph::Result;

use crate::checkpoint::Progress;
use crate::error::{cannot_write, io_error};
use crate::output_format::OutputFormat;

pub trait Output {
    /// Adds bytes, after which the job has come as far as `progress`.
    fn append(&mut self, pieces: [&[u8]; 2], progress: Progress) -> Result<()>;

    /// Ends the output. `header` is as long as the one that was written first.
    fn finish(&mut self, header: &[u8]) -> Result<()>;
}

pub struct Stream<W> {
    sink: W,
    #[cfg(feature = "parquet")]
    container: Option<container::Container>,
}

impl<W: Write> Stream<W> {
    #[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
    pub fn new(sink: W, format: OutputFormat) -> Self {
        Self {
            sink,
            #[cfg(feature = "parquet")]
            container: format.is_columnar().then(|| container::Container::new(format)),
        }
    }

    fn write(&mut self, piece: &[u8]) -> Result<()> {
        #[cfg(feature = "parquet")]
        if let Some(container) = &mut self.container {
            let bytes = container.convert(piece)?;
            return self.send(&bytes);
        }
        self.send(piece)
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.sink.write_all(bytes).and_then(|()| self.sink.flush());
        written.map_err(|cause| io_error("cannot write the output", cause))
    }
}

impl<W: Write> Output for Stream<W> {
    fn append(&mut self, pieces: [&[u8]; 2], _: Progress) -> Result<()> {
        pieces.iter().try_for_each(|piece| self.write(piece))
    }

    fn finish(&mut self, _header: &[u8]) -> Result<()> {
        #[cfg(feature = "parquet")]
        if let Some(container) = self.container.take() {
            return self.send(&container.finish()?);
        }
        Ok(())
    }
}

/// Opens `path` if no other file may take its place: a device, a FIFO, or a descriptor such as
/// `/dev/stdout`, behind which the shell may have opened a file to append to.
pub fn open_in_place(path: &Path) -> Result<Option<File>> {
    let is_special = fs::metadata(path).is_ok_and(|existing| !existing.is_file());
    let opened = match descriptor_of(path).as_deref() {
        // The same descriptor, so that whatever writes to it next goes on after the rows.
        #[cfg(unix)]
        Some("1") => {
            std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned().map(File::from)
        }
        Some(_) => File::options().append(true).open(path),
        None if is_special => File::create(path),
        None => return Ok(None),
    };
    opened.map(Some).map_err(|cause| cannot_write(path, cause))
}

/// The number of the open descriptor that `path` stands for, by way of any symbolic links.
fn descriptor_of(path: &Path) -> Option<String> {
    const MOST_LINKS: usize = 40;
    let follow = |link: &std::path::PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS).find_map(|path| {
        let folder = fs::canonicalize(path.parent()?).ok()?;
        let lists_descriptors =
            folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd");
        Some(path.file_name()?.to_str()?.to_owned()).filter(|_| lists_descriptors)
    })
}
