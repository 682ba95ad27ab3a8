//! A regular file, read by position.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::stamp::{Stamp, stamp_of};
use crate::{Error, Result};

/// How the bytes of a file on disk are reached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Read by position. A file that shrinks meanwhile gives an error.
    #[default]
    Read,
    /// Map the file, and hand each large range back to the system once it has been read.
    ///
    /// Choose this only for files that nothing rewrites in place while they are open: if a mapped
    /// file shrinks, the system ends the process.
    #[cfg(feature = "mmap")]
    Map,
}

pub(crate) struct DiskFile {
    path: PathBuf,
    held: Option<File>,
    length: usize,
    modified: Option<SystemTime>,
    pub(crate) stamp: Option<Stamp>,
}

impl DiskFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let opened = open_regular(path).and_then(|(file, metadata)| {
            let length = usize::try_from(metadata.len()).map_err(io::Error::other)?;
            Ok(Self {
                path: path.to_owned(),
                held: Some(file),
                length,
                modified: metadata.modified().ok(),
                stamp: stamp_of(&metadata),
            })
        });
        opened.map_err(|error| Error::reading(path.display(), error))
    }

    /// Gives up the descriptor. Each read opens the file again and checks that it is the same.
    pub(crate) fn closed_between_reads(self) -> Self {
        Self { held: None, ..self }
    }

    pub(crate) fn len(&self) -> usize {
        self.length
    }

    pub(crate) fn read_at(&self, offset: usize, buffer: &mut [u8]) -> Result<()> {
        let read = match &self.held {
            Some(file) => read_exact_at(file, buffer, offset as u64),
            None => self.reopen().and_then(|file| read_exact_at(&file, buffer, offset as u64)),
        };
        read.map_err(|error| {
            let shrank = error.kind() == io::ErrorKind::UnexpectedEof;
            Error::reading(self.path.display(), if shrank { changed() } else { error })
        })
    }

    fn reopen(&self) -> io::Result<File> {
        let (file, metadata) = open_regular(&self.path)?;
        let same =
            metadata.len() == self.length as u64 && metadata.modified().ok() == self.modified;
        if same { Ok(file) } else { Err(changed()) }
    }
}

fn changed() -> io::Error {
    io::Error::other("the file changed while it was in use")
}

pub(crate) fn open_regular(path: &Path) -> io::Result<(File, Metadata)> {
    // Asked before opening, because opening a named pipe waits for a writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
    }
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    Ok((file, metadata))
}

#[cfg(unix)]
fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(not(unix))]
fn read_exact_at(mut file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    use std::io::{Read, Seek, SeekFrom};
    use std::sync::{Mutex, PoisonError};
    // Threads share a file's cursor, so the seek and the read must stay together.
    static CURSOR: Mutex<()> = Mutex::new(());
    let _turn = CURSOR.lock().unwrap_or_else(PoisonError::into_inner);
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(buffer)
}

pub(crate) fn folder_containing(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
