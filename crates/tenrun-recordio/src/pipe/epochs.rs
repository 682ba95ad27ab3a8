//! Which epoch of a channel comes next.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::{Error, ErrorKind, Result};

/// Counts a channel's epochs, and keeps one that was given back.
#[derive(Clone, Debug)]
pub(super) struct Epochs {
    pub channel: String,
    pub folder: PathBuf,
    /// The next number, unless it is shared with other processes through a file in `folder`.
    pub own_count: Option<Arc<AtomicU64>>,
}

impl Epochs {
    /// Opens the next epoch, and counts it if that succeeds. `open` also gets the file that holds
    /// the epoch, if it was given back.
    pub fn take<T>(&self, open: impl FnOnce(u64, Option<&Path>) -> Result<T>) -> Result<T> {
        let count = self.count()?;
        let epoch = count.read()?;
        let unread = Some(self.unread(epoch)).filter(|path| path.exists());
        let opened = open(epoch, unread.as_deref())?;
        count.write(epoch.saturating_add(1))?;
        unread.iter().for_each(|path| _ = fs::remove_file(path));
        Ok(opened)
    }

    /// Makes the epoch that was taken last the next one, if `save` puts its bytes in a file.
    pub fn rewind(&self, epoch: u64, save: impl FnOnce(&Path) -> io::Result<()>) -> bool {
        self.count().is_ok_and(|count| {
            count.read().is_ok_and(|next| next == epoch.saturating_add(1))
                && save(&self.unread(epoch)).is_ok()
                && count.write(epoch).is_ok()
        })
    }

    fn unread(&self, epoch: u64) -> PathBuf {
        self.folder.join(format!(".{}-unread-epoch-{epoch}", self.channel))
    }

    fn count(&self) -> Result<Count<'_>> {
        match &self.own_count {
            Some(count) => Ok(Count::Own(count)),
            None => EpochFile::lock(&self.folder, &self.channel).map(Count::Shared),
        }
    }
}

enum Count<'a> {
    Own(&'a AtomicU64),
    Shared(EpochFile),
}

impl Count<'_> {
    fn read(&self) -> Result<u64> {
        match self {
            Self::Own(count) => Ok(count.load(SeqCst)),
            Self::Shared(file) => file.read(),
        }
    }

    fn write(&self, epoch: u64) -> Result<()> {
        match self {
            Self::Own(count) => count.store(epoch, SeqCst),
            Self::Shared(file) => file.write(epoch)?,
        }
        Ok(())
    }
}

/// A channel's next epoch number, locked so that reading and advancing it are one step.
struct EpochFile {
    path: PathBuf,
    _lock: File,
}

impl EpochFile {
    fn lock(folder: &Path, channel: &str) -> Result<Self> {
        let lock_path = folder.join(format!(".{channel}-pipe_mode-lock"));
        let lock = fs::create_dir_all(folder)
            .and_then(|()| File::create(&lock_path))
            .and_then(|file| file.lock().map(|()| file))
            .map_err(|error| Error::in_file(ErrorKind::Write(error), &lock_path))?;
        Ok(Self { path: folder.join(format!(".{channel}-pipe_mode-state")), _lock: lock })
    }

    fn read(&self) -> Result<u64> {
        match fs::read_to_string(&self.path) {
            Ok(text) => text.trim().parse().map_err(|_| {
                let reason = format!("expected an epoch number, but found {text:?}");
                Error::in_file(ErrorKind::BadChannel { reason }, &self.path)
            }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
            Err(error) => Err(Error::in_file(error, &self.path)),
        }
    }

    fn write(&self, epoch: u64) -> Result<()> {
        fs::write(&self.path, epoch.to_string())
            .map_err(|error| Error::in_file(ErrorKind::Write(error), &self.path))
    }
}
