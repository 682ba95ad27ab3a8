//! An output under its temporary name, and its checkpoint.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tenrun_graph::{Result, ensure, invalid};
use tenrun_tensor::Interrupt;

use super::paths::Paths;
use super::{Output, Stream};
use crate::checkpoint::{Checkpoint, Identity, Progress};
use crate::error::{cannot_read, cannot_write};
use crate::output_format::OutputFormat;

const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(500);
const READ_SIZE: u64 = 1 << 20;

/// What to do with the progress that an earlier attempt has saved.
#[derive(Clone, Copy, PartialEq)]
pub enum EarlierAttempt {
    Refuse,
    Resume,
    Discard,
}

pub struct PartialFile {
    file: File,
    /// As the user gave it.
    name: PathBuf,
    paths: Paths,
    format: OutputFormat,
    /// Parquet and Arrow files end in an index, so no job could go on from a part of one. Their rows
    /// go to `file` as an Arrow stream, and each attempt makes the real output anew beside it.
    converted: Option<Stream<File>>,
    checkpoint: Checkpoint,
    /// What an earlier attempt left stays as it is until this one has something to write.
    has_written: bool,
    last_saved: Instant,
    /// Checkpoints wait for the disk on a thread of their own, so that scoring goes on.
    saving: Option<JoinHandle<io::Result<()>>>,
}

impl PartialFile {
    pub fn open(
        path: &Path,
        format: OutputFormat,
        job: Identity,
        earlier: EarlierAttempt,
    ) -> Result<Self> {
        let paths = Paths::new(path);
        let file = paths.open(&paths.partial, File::options().read(true));
        let file = file.map_err(|cause| cannot_write(path, cause))?;
        // A file system that has no locks is no reason to refuse the job.
        let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        ensure!(!is_taken, "another job is writing {}", path.display());
        let mut output = Self {
            file,
            name: path.into(),
            paths,
            format,
            converted: None,
            checkpoint: Checkpoint::new(job),
            has_written: false,
            last_saved: Instant::now(),
            saving: None,
        };
        match earlier {
            _ if !output.paths.has_progress() => {}
            EarlierAttempt::Discard => {}
            EarlierAttempt::Resume => output.restore()?,
            EarlierAttempt::Refuse => return Err(invalid!("{} is unfinished", path.display())),
        }
        Ok(output)
    }

    /// How far the job has come.
    pub fn progress(&self) -> Progress {
        self.checkpoint.progress
    }

    fn restore(&mut self) -> Result<()> {
        let name = self.name.display().to_string();
        let refusal = |cause| invalid!("cannot resume {name}: {cause}; start again with `restart`");
        self.checkpoint.restore(&self.paths.checkpoint).map_err(refusal)?;
        let mut checksum = 0;
        let size = self.read_back(|piece| {
            checksum = crc32c::crc32c_append(checksum, piece);
            Ok(())
        })?;
        let partial = self.paths.partial.display();
        if size < self.progress().bytes {
            return Err(refusal(invalid!("{partial} was cut short")));
        }
        if *self.checkpoint.output_crc32c.get_or_insert(checksum) != checksum {
            return Err(refusal(invalid!("{partial} is damaged")));
        }
        Ok(())
    }

    /// Passes the bytes that the checkpoint covers to `take`, and returns how many there are.
    fn read_back(&self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<u64> {
        let failed = |cause| cannot_read(&self.paths.partial, cause);
        (&self.file).rewind().map_err(failed)?;
        let (mut rest, mut piece) = ((&self.file).take(self.progress().bytes), Vec::new());
        while (&mut rest).take(READ_SIZE).read_to_end(&mut piece).map_err(failed)? > 0 {
            Interrupt::check()?;
            take(&piece)?;
            piece.clear();
        }
        Ok(self.progress().bytes - rest.limit())
    }

    /// After a failure, saves what can be saved. If that fails too, the last checkpoint still holds.
    pub fn suspend(&mut self) {
        if self.has_written && self.progress().rows > 0 {
            // On a full disk, the torn end of the output makes room for the checkpoint.
            self.converted = None;
            _ = fs::remove_file(&self.paths.converted);
            _ = self.file.set_len(self.progress().bytes);
            _ = self.start_saving().and_then(|()| self.wait());
        } else if self.has_written || !self.paths.has_progress() {
            _ = self.wait();
            _ = self.paths.remove_unfinished();
        }
    }

    fn start_saving(&mut self) -> io::Result<()> {
        self.wait()?;
        let (file, paths) = (self.file.try_clone()?, self.paths.clone());
        let checkpoint = self.checkpoint.clone();
        let save = move || file.sync_data().and_then(|()| paths.save(&checkpoint));
        (self.saving, self.last_saved) =
            (Some(thread::Builder::new().spawn(save)?), Instant::now());
        Ok(())
    }

    fn wait(&mut self) -> io::Result<()> {
        let outcome = self.saving.take().map_or(Ok(Ok(())), JoinHandle::join);
        outcome.unwrap_or_else(|_| Err(io::Error::other("a thread panicked")))
    }

    fn begin_writing(&mut self) -> Result<()> {
        if self.has_written {
            return Ok(());
        }
        self.has_written = true;
        if self.format.is_columnar() {
            let file = self.paths.open(&self.paths.converted, File::options().truncate(true));
            let mut output =
                Stream::new(file.map_err(|it| cannot_write(&self.name, it))?, self.format);
            self.read_back(|piece| output.write(piece))?;
            self.converted = Some(output);
        }
        self.drop_later_rows().map_err(|cause| cannot_write(&self.name, cause))
    }

    /// Drops whatever the file has beyond the place where this attempt starts.
    fn drop_later_rows(&mut self) -> io::Result<()> {
        if self.progress().bytes == 0 {
            self.paths.remove_checkpoint()?;
        }
        self.file.set_len(self.progress().bytes)?;
        self.file.seek(io::SeekFrom::End(0)).map(drop)
    }

    fn write(&mut self, pieces: [&[u8]; 2], progress: Progress) -> io::Result<()> {
        pieces.iter().try_for_each(|piece| self.file.write_all(piece))?;
        let extend = |before| pieces.into_iter().fold(before, crc32c::crc32c_append);
        self.checkpoint.output_crc32c = self.checkpoint.output_crc32c.map(extend);
        self.checkpoint.progress = progress;
        let is_idle = self.saving.as_ref().is_none_or(JoinHandle::is_finished);
        if is_idle && progress.rows > 0 && self.last_saved.elapsed() >= CHECKPOINT_INTERVAL {
            self.start_saving()?;
        }
        Ok(())
    }

    /// Only npy's header changes. The checkpoint's checksum covers the old one, so that goes first.
    fn rewrite_header(&mut self, header: &[u8]) -> io::Result<()> {
        self.checkpoint.output_crc32c = None;
        self.start_saving().and_then(|()| self.wait())?;
        self.file.rewind()?;
        self.file.write_all(header)
    }

    fn publish(&self, file: &File, path: &Path) -> io::Result<()> {
        file.sync_data()?;
        if let Ok(replaced) = fs::metadata(&self.paths.complete) {
            file.set_permissions(replaced.permissions())?;
        }
        fs::rename(path, &self.paths.complete)?;
        // Once the partial file has been renamed, its name may belong to the next job.
        match path == self.paths.partial {
            true => self.paths.remove_checkpoint(),
            false => self.paths.remove_unfinished(),
        }
    }
}

impl Output for PartialFile {
    fn append(&mut self, pieces: [&[u8]; 2], progress: Progress) -> Result<()> {
        self.begin_writing()?;
        self.write(pieces, progress).map_err(|cause| cannot_write(&self.name, cause))?;
        self.converted.as_mut().map_or(Ok(()), |output| output.append(pieces, progress))
    }

    fn finish(&mut self, header: &[u8]) -> Result<()> {
        let name = self.name.clone();
        let failed = |cause| cannot_write(&name, cause);
        self.begin_writing()?;
        self.converted.as_mut().map_or(Ok(()), |output| output.finish(header))?;
        self.wait().map_err(failed)?;
        if self.format == OutputFormat::Npy {
            self.rewrite_header(header).map_err(failed)?;
        }
        match &self.converted {
            Some(output) => self.publish(&output.sink, &self.paths.converted).map_err(failed),
            None => self.publish(&self.file, &self.paths.partial).map_err(failed),
        }
    }
}
