//! A thread pool for jobs that last microseconds.
//!
//! A job's tasks are dealt out in one run per thread, so that a thread meets the same part of a
//! tensor step after step. A thread that finishes its run helps with the others', from their far
//! ends, which leaves both with the parts that they will have in the next step. The caller never
//! waits for a worker that has not arrived yet, so a sleeping worker delays nothing.

use std::any::Any;
use std::cell::UnsafeCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{fmt, hint};

use once_cell::race::OnceBox;

use crate::PerProcess;

/// How long an idle worker looks for a job before it sleeps.
const SPIN_TIME: Duration = Duration::from_micros(400);
/// A waiting thread offers its core to others after this many looks.
const SPINS_PER_YIELD: u32 = 1024;
const MAX_THREADS: usize = 1024;

// The fields of `Board::state`: workers inside the job, whether more may enter, and its number.
const INSIDE: u64 = OPEN - 1;
const OPEN: u64 = 1 << 16;
const NEXT_JOB: u64 = OPEN << 1;

/// Takes the task's index, then the index of the thread that runs it.
pub type Task<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// Threads that share the work of a model's calls. Several models may use one pool.
pub struct ThreadPool {
    threads: usize,
    /// A forked child has none of its parent's workers, so it starts its own.
    crew: PerProcess<Crew>,
}

struct Crew {
    shared: Arc<Shared>,
    workers: OnceLock<Vec<Thread>>,
    busy: OwnLine<AtomicBool>,
}

#[derive(Default)]
#[repr(align(128))]
struct OwnLine<T>(T);

struct Shared {
    board: OwnLine<Board>,
    /// For each thread's run of tasks, those that nobody has taken: the first in the low half, and
    /// the one past the last in the high half.
    runs: Box<[OwnLine<AtomicU64>]>,
    sleepers: AtomicUsize,
    closed: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

struct Board {
    state: AtomicU64,
    job: UnsafeCell<Job<'static>>,
}

// SAFETY: `job` is written only while it is closed and empty of workers, by the thread that holds
// `Crew::busy`, and is read only by workers that `state` counts as inside.
unsafe impl Sync for Board {}

// A panic in a task is caught before it can leave the board half written.
impl panic::RefUnwindSafe for Board {}

#[derive(Clone, Copy)]
struct Job<'a> {
    count: usize,
    task: Task<'a>,
}

const NO_JOB: Job<'static> = Job { count: 0, task: &|_, _| {} };

impl ThreadPool {
    /// A pool of `threads` threads (1 to 1024), the caller's included. They start on first use.
    pub fn new(threads: usize) -> Arc<Self> {
        let threads = threads.clamp(1, MAX_THREADS);
        Arc::new(Self { threads, crew: PerProcess::new(Crew::new(threads)) })
    }

    /// The process's own pool, with a thread for each core that it may use.
    pub fn shared() -> Arc<Self> {
        // A `OnceLock` that a fork caught being filled would block the child for ever.
        static POOL: OnceBox<Arc<ThreadPool>> = OnceBox::new();
        let threads = || thread::available_parallelism().map_or(1, usize::from);
        POOL.get_or_init(|| Box::new(Self::new(threads()))).clone()
    }

    /// How many threads work on a job, the caller's included.
    #[inline]
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs tasks `0..count`. No two tasks that run at once get the same thread index.
    pub(crate) fn run(&self, count: usize, task: Task<'_>) {
        let is_shareable = (2..=u32::MAX as usize).contains(&count) && self.threads > 1;
        let crew = self.crew.get(|_| Crew::new(self.threads));
        if !is_shareable || crew.busy.0.swap(true, Acquire) {
            return (0..count).for_each(|index| task(index, 0));
        }
        // SAFETY: the swap above has just taken `busy`.
        unsafe { crew.run(Job { count, task }) };
    }
}

impl Crew {
    fn new(threads: usize) -> Self {
        let shared = Shared {
            board: OwnLine(Board { state: AtomicU64::new(0), job: UnsafeCell::new(NO_JOB) }),
            runs: (0..threads).map(|_| OwnLine::default()).collect(),
            sleepers: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
            panic: Mutex::new(None),
        };
        Self { shared: shared.into(), workers: OnceLock::new(), busy: OwnLine::default() }
    }

    /// # Safety
    /// The caller must hold `busy`, which this gives up.
    unsafe fn run(&self, job: Job<'_>) {
        let workers = self.workers.get_or_init(|| self.start_workers());
        // SAFETY: this thread holds `busy`, and calls `close` below, as `work` cannot unwind.
        unsafe { self.shared.open(job) };
        if self.shared.sleepers.load(SeqCst) > 0 {
            workers.iter().for_each(Thread::unpark);
        }
        self.shared.work(job, 0);
        let panic = self.shared.close();
        self.busy.0.store(false, Release);
        if let Some(payload) = panic {
            panic::resume_unwind(payload);
        }
    }

    /// A thread that the system refuses is done without: the others take its tasks.
    fn start_workers(&self) -> Vec<Thread> {
        let start = |index| {
            let shared = self.shared.clone();
            let builder = thread::Builder::new().name(format!("tenrun-{index}"));
            Some(builder.spawn(move || shared.serve(index)).ok()?.thread().clone())
        };
        (1..self.shared.runs.len()).map_while(start).collect()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.shared.closed.store(true, SeqCst);
        self.workers.get().into_iter().flatten().for_each(Thread::unpark);
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ThreadPool").field("threads", &self.threads()).finish()
    }
}

impl Shared {
    /// # Safety
    /// The caller must hold `Crew::busy`, and must call `close` while `job` still lives.
    unsafe fn open(&self, job: Job<'_>) {
        for (thread, run) in self.runs.iter().enumerate() {
            let [first, end] = [thread, thread + 1].map(|it| self.run_start(job, it) as u64);
            run.0.store(first | end << 32, Relaxed);
        }
        // SAFETY: no worker is inside, and none is left inside once `close` has returned.
        unsafe { *self.board.0.job.get() = std::mem::transmute::<Job<'_>, Job<'static>>(job) };
        self.board.0.state.fetch_add(NEXT_JOB + OPEN, SeqCst);
    }

    /// Waits for the workers inside the job, and returns a task's panic if there was one.
    fn close(&self) -> Option<Box<dyn Any + Send>> {
        let state = &self.board.0.state;
        state.fetch_sub(OPEN, SeqCst);
        while !spin_until(|| state.load(Acquire) & INSIDE == 0) {
            thread::yield_now();
        }
        self.panic.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn run_start(&self, job: Job<'_>, thread: usize) -> usize {
        let threads = self.runs.len();
        job.count / threads * thread + thread.min(job.count % threads)
    }

    fn work(&self, job: Job<'_>, thread: usize) {
        let take_tasks = || {
            for owner in (thread..self.runs.len()).chain(0..thread) {
                while let Some(index) = take(&self.runs[owner].0, owner == thread) {
                    (job.task)(index, thread);
                }
            }
        };
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(take_tasks)) {
            self.panic.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(payload);
        }
    }

    fn serve(&self, thread: usize) {
        let board = &self.board.0;
        let mut seen = 0;
        while self.wait_for_job_after(seen) {
            let enter = |state| (state & OPEN != 0).then_some(state + 1);
            let entered = board.state.fetch_update(Acquire, Relaxed, enter);
            seen = entered.unwrap_or_else(|state| state) / NEXT_JOB;
            if entered.is_ok() {
                // SAFETY: while this worker counts as inside, the job is neither changed nor gone.
                self.work(unsafe { *board.job.get() }, thread);
                board.state.fetch_sub(1, Release);
            }
        }
    }

    /// Returns false once the pool is dropped.
    fn wait_for_job_after(&self, seen: u64) -> bool {
        let has_news =
            || self.board.0.state.load(SeqCst) / NEXT_JOB != seen || self.closed.load(SeqCst);
        let mut idle_since = None;
        while !spin_until(has_news) {
            if idle_since.get_or_insert_with(Instant::now).elapsed() < SPIN_TIME {
                thread::yield_now();
                continue;
            }
            self.sleepers.fetch_add(1, SeqCst);
            while !has_news() {
                thread::park();
            }
            self.sleepers.fetch_sub(1, SeqCst);
        }
        !self.closed.load(SeqCst)
    }
}

/// Takes the first task of a run, or else its last.
fn take(run: &AtomicU64, from_front: bool) -> Option<usize> {
    let ends = |run: u64| (run as u32 as usize, (run >> 32) as usize);
    let shorten = |run| {
        let (first, end) = ends(run);
        (first < end).then(|| if from_front { run + 1 } else { run - (1 << 32) })
    };
    let (first, end) = ends(run.fetch_update(Relaxed, Relaxed, shorten).ok()?);
    Some(if from_front { first } else { end - 1 })
}

fn spin_until(condition: impl Fn() -> bool) -> bool {
    for _ in 0..SPINS_PER_YIELD {
        if condition() {
            return true;
        }
        hint::spin_loop();
    }
    false
}
