//! One thread reads chunks, several score them, and the caller takes the results in order.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tenrun_graph::{Error, Result, ensure};
use tenrun_tensor::{CancelToken, ErrorKind, Interrupt};

use crate::checkpoint::Mark;
use crate::chunk::Chunk;
use crate::error::io_error;
use crate::scorer::{Scored, Scorer};
use crate::source::Listing;
use crate::summary::EmptyRows;

const MOST_THREADS: usize = 1024;
/// How long the caller waits between looks at its interrupt.
const PATIENCE: Duration = Duration::from_millis(20);

/// Where a chunk ends.
pub struct ChunkEnd {
    pub read: Mark,
    pub fraction: Option<f64>,
}

type Task = (Chunk, SyncSender<Result<Scored>>);
type Ticket = (ChunkEnd, Receiver<Result<Scored>>);

/// Dropping it stops the threads. It does not wait for them, as the reader may be stuck on a pipe.
pub struct Pipeline {
    /// In the data's order. Its capacity is what bounds the memory.
    tickets: Receiver<Ticket>,
    reader: Option<JoinHandle<Result<EmptyRows>>>,
    /// Known once all data has been read.
    pub empty_rows: EmptyRows,
    stop: CancelToken,
}

impl Pipeline {
    /// Starts scoring the records after `start`.
    pub fn start(scorer: &Arc<Scorer>, data: Listing, threads: usize, start: Mark) -> Result<Self> {
        let (threads, stop) = (threads.min(MOST_THREADS), CancelToken::default());
        let (issue, tickets) = mpsc::sync_channel(2 * threads);
        let (assign, tasks) = mpsc::channel();
        let tasks = Arc::new(Mutex::new(tasks));
        for _ in 0..threads {
            let tasks = tasks.clone();
            spawn("tenrun-score", scorer, &stop, move |scorer| work(scorer, &tasks))?;
        }
        let read = move |scorer: &Scorer| read(scorer, data, start, &assign, &issue);
        let reader = Some(spawn("tenrun-read", scorer, &stop, read)?);
        Ok(Self { tickets, reader, empty_rows: EmptyRows::default(), stop })
    }

    /// The next chunk's results, or `None` once all data has been read without a fault.
    pub fn next(&mut self) -> Result<Option<(ChunkEnd, Scored)>> {
        let panicked = || Error::new(ErrorKind::Internal, "a thread of the job panicked");
        match receive(&self.tickets)? {
            Some((end, results)) => Ok(Some((end, receive(&results)?.ok_or_else(panicked)??))),
            None => {
                if let Some(reader) = self.reader.take() {
                    self.empty_rows = reader.join().map_err(|_| panicked())??;
                }
                Ok(None)
            }
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

fn spawn<T: Send + 'static>(
    name: &str,
    scorer: &Arc<Scorer>,
    stop: &CancelToken,
    work: impl FnOnce(&Scorer) -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    let (scorer, interrupt) = (scorer.clone(), Interrupt::on(stop.clone()));
    let limited = move || interrupt.scope(|| scorer.setup.budget.scope(|| work(&scorer)));
    let thread = thread::Builder::new().name(name.into()).spawn(limited);
    thread.map_err(|cause| io_error("cannot start a thread", cause))
}

fn receive<T>(queue: &Receiver<T>) -> Result<Option<T>> {
    loop {
        Interrupt::check()?;
        match queue.recv_timeout(PATIENCE) {
            Ok(value) => return Ok(Some(value)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
}

fn work(scorer: &Scorer, tasks: &Mutex<Receiver<Task>>) {
    let next = || tasks.lock().ok()?.recv().ok();
    while let Some((chunk, reply)) = next() {
        _ = reply.send(scorer.score(&chunk));
    }
}

/// The records before `start` are read again but not scored. That checks them, works for streams
/// too, and leads to the plan of the first attempt.
fn read(
    scorer: &Scorer,
    data: Listing,
    start: Mark,
    assign: &Sender<Task>,
    issue: &SyncSender<Ticket>,
) -> Result<EmptyRows> {
    const CHANGED: &str = "cannot resume: the data has changed in the part that is already scored, \
        is read with other options, or is cut into other shards; start again with `restart`";
    let listed_total = scorer.setup.options.shard.map(|_| data.divided_total());
    let mut source = data.open(scorer.setup.request(), scorer.setup.chunk_size)?;
    let divided_total = listed_total.map_or(0, |listed| source.divided_total().unwrap_or(listed));
    let (mut read, mut size_hint) = (Mark::start(divided_total), 0);
    loop {
        Interrupt::check()?;
        let repeats = start.records.saturating_sub(read.records);
        let limit = if repeats > 0 { repeats } else { u64::MAX };
        let mut chunk = Chunk::with_capacity(size_hint);
        let has_more = source.fill(&mut chunk, scorer.setup.chunk_size, limit);
        size_hint = chunk.bytes().len();
        read = read.after(&chunk);
        let is_past_start = repeats > 0 && read.records >= start.records;
        ensure!(!is_past_start || read.agrees_with(start), "{CHANGED}");
        let rejected = scorer.plan_from(&chunk)?;
        if repeats == 0 && chunk.len() > 0 {
            let (reply, results) = mpsc::sync_channel(1);
            match rejected {
                Some(all_bad) => _ = reply.send(Ok(all_bad)),
                None => _ = assign.send((chunk, reply)),
            }
            if issue.send((ChunkEnd { read, fraction: source.fraction() }, results)).is_err() {
                return Ok(EmptyRows::default());
            }
        }
        if !has_more? {
            ensure!(read.records >= start.records, "{CHANGED}");
            return Ok(source.empty_rows());
        }
    }
}
