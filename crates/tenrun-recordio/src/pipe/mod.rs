//! SageMaker's Pipe mode, in which each epoch of a channel arrives through a new FIFO.

mod epochs;
mod fifo;
mod job;
mod receipt;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use epochs::Epochs;
pub use fifo::Fifo;
use job::Description;
pub use receipt::Receipt;
use receipt::{Recording, Tape};

use crate::{Error, ErrorKind, Framing, Multipart, ReadOptions, Reader, Result};

/// A Pipe mode channel: the FIFOs `NAME_0`, `NAME_1` and so on, read in order.
///
/// ```no_run
/// use tenrun_recordio::{PipeChannel, ReadOptions};
///
/// let mut train = PipeChannel::of_job("/opt/ml", "train")?;
/// for _ in 0..3 {
///     let mut epoch = train.next_epoch(&ReadOptions::new())?;
///     while let Some(record) = epoch.next_record()? {
///         println!("{} bytes", record.len());
///     }
/// }
/// # Ok::<(), tenrun_recordio::Error>(())
/// ```
#[derive(Debug)]
pub struct PipeChannel {
    folder: PathBuf,
    description: Description,
    timeout: Duration,
    epochs: Epochs,
    tape: Weak<Tape>,
}

impl PipeChannel {
    /// The channel whose FIFOs appear in `folder`, starting at epoch 0.
    pub fn new(folder: impl Into<PathBuf>, name: impl Into<String>) -> Self {
        let (folder, timeout) = (folder.into(), Duration::from_secs(120));
        let epochs = Epochs {
            channel: name.into(),
            folder: folder.clone(),
            own_count: Some(Arc::default()),
        };
        Self { folder, description: Description::default(), timeout, epochs, tape: Weak::new() }
    }

    /// A channel of the training job under `root`, which in SageMaker is `/opt/ml`.
    ///
    /// A channel that the job lacks, or that is in File mode, is refused at once. The epoch number
    /// is kept in `pipe_state/`, where SageMaker's own reader keeps it, so processes can take turns.
    pub fn of_job(root: impl AsRef<Path>, name: &str) -> Result<Self> {
        let root = root.as_ref();
        let (description, folder) = (job::describe(root, name)?, root.join("pipe_state"));
        let epochs = Epochs { channel: name.into(), folder, own_count: None };
        Ok(Self { description, epochs, ..Self::new(root.join("input/data"), name) })
    }

    /// The channel's `ContentType`, such as `text/csv`, if the job names one.
    pub fn content_type(&self) -> Option<&str> {
        self.description.content_type.as_deref()
    }

    /// Whether the channel's `RecordWrapperType` is `RecordIO`. Each record is then a whole file.
    pub fn is_wrapped(&self) -> bool {
        self.description.is_wrapped
    }

    /// A receipt for the epochs that are opened while it exists.
    pub fn receipt(&mut self) -> Receipt {
        let tape = self.tape.upgrade().unwrap_or_default();
        self.tape = Arc::downgrade(&tape);
        Receipt(tape)
    }

    /// Sets how long to wait for an epoch's first bytes, and then for each read. Default: 120 s.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Waits for the next epoch and starts reading it. Dropping the reader ends the epoch early.
    ///
    /// An epoch that does not begin in time is not used up: the next call waits for it again. One
    /// whose framing is not recognised is [given back](Receipt::give_back).
    pub fn next_epoch(&mut self, options: &ReadOptions) -> Result<Reader<Fifo>> {
        let mut options = options.clone();
        if self.is_wrapped() {
            if options.framing.is_some_and(|framing| framing != Framing::RecordIo) {
                let name = &self.epochs.channel;
                let reason = format!("channel {name:?} wraps each file in a RecordIO record");
                return Err(ErrorKind::BadChannel { reason }.into());
            }
            options.multipart.get_or_insert(Multipart::Concat);
        }
        let (holds_receipt, receipt) = (self.tape.strong_count() > 0, self.receipt());
        let (epoch, mut fifo, path) = self.epochs.take(|epoch, unread| {
            let path = self.folder.join(format!("{}_{epoch}", self.epochs.channel));
            let fifo = Fifo::open(unread.unwrap_or(&path), self.timeout);
            Ok((epoch, fifo.map_err(|kind| Error::in_file(kind, &path))?, path))
        })?;
        let (epochs, source) = (self.epochs.clone(), fifo.file.clone());
        *receipt.0.lock() = Some(Recording { epochs, epoch, source, bytes: Vec::new() });
        fifo.tape = self.tape.clone();
        Reader::with_options(fifo, &options.name(path)).inspect_err(|error| {
            if !holds_receipt && matches!(error.kind(), ErrorKind::UnknownFraming { .. }) {
                receipt.give_back();
            }
        })
    }
}
