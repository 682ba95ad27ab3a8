//! Reading a FIFO without ever waiting for ever.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::receipt::Tape;
use crate::ErrorKind;

/// How often to look for a FIFO that does not exist yet.
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// One epoch's FIFO, whose reads fail with [`ErrorKind::PipeStalled`] instead of blocking for ever.
#[derive(Debug)]
pub struct Fifo {
    pub(super) file: Arc<File>,
    pub(super) tape: Weak<Tape>,
    timeout: Duration,
}

impl Fifo {
    /// Waits for the FIFO to appear and for its writer to send or close, `timeout` in all.
    pub(super) fn open(path: &Path, timeout: Duration) -> Result<Self, ErrorKind> {
        let start = Instant::now();
        // A blocking open would wait for a writer without limit.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = loop {
            match rustix::fs::open(path, flags, Mode::empty()) {
                Ok(descriptor) => break File::from(descriptor),
                Err(Errno::NOENT) if start.elapsed() < timeout => thread::sleep(RETRY_INTERVAL),
                Err(Errno::NOENT) => return Err(ErrorKind::PipeMissing { waited: timeout }),
                Err(errno) => return Err(ErrorKind::Read(errno.into())),
            }
        };
        // Until a writer has connected, a read returns 0, which would look like the end.
        wait_until_readable(&file, start, timeout)?;
        Ok(Self { file: file.into(), tape: Weak::new(), timeout })
    }
}

pub(super) fn wait_until_readable(
    file: &File,
    start: Instant,
    timeout: Duration,
) -> io::Result<()> {
    loop {
        // A wait too long to express is as good as an endless one.
        let remaining = Timespec::try_from(timeout.saturating_sub(start.elapsed())).ok();
        match poll(&mut [PollFd::new(file, PollFlags::IN)], remaining.as_ref()) {
            Ok(0) => {
                let stalled = ErrorKind::PipeStalled { waited: timeout };
                return Err(io::Error::new(io::ErrorKind::TimedOut, stalled));
            }
            Ok(_) => return Ok(()),
            Err(Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
}

impl Read for Fifo {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        loop {
            let outcome = match self.tape.upgrade() {
                Some(tape) => tape.read(&self.file, into),
                None => (&*self.file).read(into),
            };
            match outcome {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    wait_until_readable(&self.file, start, self.timeout)?;
                }
                outcome => return outcome,
            }
        }
    }
}
