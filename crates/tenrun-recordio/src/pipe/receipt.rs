//! Giving an epoch back. A FIFO can be read only once, so its bytes are put in a file.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::epochs::Epochs;
use super::fifo::wait_until_readable;

/// A longer or slower epoch is let go. The channel's next one has the same data.
const MOST_BYTES: usize = 64 << 20;
const MOST_TIME: Duration = Duration::from_secs(5);

/// Lets a reader that could not use an epoch leave it for the next reader.
///
/// While it exists, what is read of the epoch is also kept in memory. Drop it once the data has
/// proved usable.
#[derive(Debug)]
pub struct Receipt(pub(super) Arc<Tape>);

#[derive(Debug, Default)]
pub(super) struct Tape(Mutex<Option<Recording>>);

#[derive(Debug)]
pub(super) struct Recording {
    pub epochs: Epochs,
    pub epoch: u64,
    pub source: Arc<File>,
    pub bytes: Vec<u8>,
}

impl Tape {
    pub fn lock(&self) -> MutexGuard<'_, Option<Recording>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads from the epoch that is being recorded, without waiting.
    pub fn read(&self, source: &Arc<File>, into: &mut [u8]) -> io::Result<usize> {
        // The lock keeps a reader on another thread from taking bytes while the rest is saved.
        let mut tape = self.lock();
        let count = (&**source).read(into)?;
        if let Some(recording) = tape.as_mut().filter(|it| Arc::ptr_eq(&it.source, source)) {
            recording.bytes.extend_from_slice(&into[..count]);
        }
        tape.take_if(|recording| recording.bytes.len() > MOST_BYTES);
        Ok(count)
    }
}

impl Receipt {
    /// Makes the epoch that was opened last the next one again, and tells whether that worked.
    ///
    /// The rest of it is read, and all of it is saved beside the epoch number. That fails if it has
    /// more than 64 MiB, does not end within 5 seconds, or another reader has since taken an epoch.
    pub fn give_back(&self) -> bool {
        let mut tape = self.0.lock();
        let Some(mut recording) = tape.take() else { return false };
        recording.read_rest().is_ok_and(|has_ended| has_ended)
            && recording.epochs.rewind(recording.epoch, |path| save(&recording.bytes, path))
    }
}

impl Recording {
    fn read_rest(&mut self) -> io::Result<bool> {
        let start = Instant::now();
        while self.bytes.len() <= MOST_BYTES && start.elapsed() < MOST_TIME {
            tenrun_tensor::Interrupt::check().map_err(io::Error::other)?;
            match (&*self.source).take(1 << 20).read_to_end(&mut self.bytes) {
                Ok(0) => return Ok(true),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    wait_until_readable(&self.source, start, MOST_TIME)?;
                }
                outcome => _ = outcome?,
            }
        }
        Ok(false)
    }
}

/// The file appears whole or not at all, and only its owner can read it.
fn save(bytes: &[u8], path: &Path) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(bytes)?;
    Ok(file.persist(path).map(drop)?)
}
