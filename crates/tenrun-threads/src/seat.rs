//! One thread's place in a pool: its invitation to a job, and its run of that job's tasks.
//!
//! A waiting worker reads only its own seat, so a job disturbs no thread that it does not invite.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, fence};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, mem, panic};

use crate::Task;

/// How long an idle worker looks for a job before it sleeps.
const SPIN_TIME: Duration = Duration::from_micros(400);
/// A waiting thread offers its core to others after this many looks.
const SPINS_PER_YIELD: u32 = 1024;

const IDLE: u8 = 0;
const INVITED: u8 = 1;
const WORKING: u8 = 2;
const DISMISSED: u8 = 3;

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub task: Task<'a>,
    /// How many threads share it, which are the first of the pool.
    pub width: usize,
}

/// Two cache lines, since some CPUs fetch them in pairs.
#[repr(C, align(128))]
pub struct Seat {
    state: AtomicU8,
    is_asleep: AtomicBool,
    /// The tasks that nobody has taken: the first in the low half, and the one past the last in the
    /// high half.
    run: AtomicU64,
    job: UnsafeCell<Job<'static>>,
    worker: OnceLock<Thread>,
}

// SAFETY: `job` is written only while the seat is idle, and read only while it is working.
unsafe impl Sync for Seat {}
// SAFETY: a task may be called from any thread, since it is `Sync`.
unsafe impl Send for Seat {}

// A panic in a task is caught before it can leave a seat half written.
impl panic::RefUnwindSafe for Seat {}
impl panic::UnwindSafe for Seat {}

impl Seat {
    pub fn new() -> Self {
        Self {
            state: AtomicU8::new(IDLE),
            is_asleep: AtomicBool::new(false),
            run: AtomicU64::new(0),
            job: UnsafeCell::new(Job { task: &|_, _| {}, width: 0 }),
            worker: OnceLock::new(),
        }
    }

    /// The tasks' numbers must fit in 32 bits.
    pub fn deal(&self, tasks: Range<usize>) {
        self.run.store(tasks.start as u64 | (tasks.end as u64) << 32, Relaxed);
    }

    /// Takes the first task of the run, or else its last.
    pub fn take(&self, from_front: bool) -> Option<usize> {
        let ends = |run: u64| (run as u32 as usize, (run >> 32) as usize);
        let shorten = |run| {
            let (first, end) = ends(run);
            (first < end).then(|| if from_front { run + 1 } else { run - (1 << 32) })
        };
        let (first, end) = ends(self.run.fetch_update(Relaxed, Relaxed, shorten).ok()?);
        Some(if from_front { first } else { end - 1 })
    }

    /// # Safety
    /// The seat must be idle, no other thread may invite it, and [`Seat::vacate`] must follow
    /// while `job` still lives.
    pub unsafe fn invite(&self, job: Job<'_>) {
        // SAFETY: the worker reads the job only between this invitation and `vacate`.
        unsafe { *self.job.get() = mem::transmute::<Job<'_>, Job<'static>>(job) };
        self.state.store(INVITED, Release);
    }

    /// Withdraws the invitation, or else waits for the worker to finish.
    pub fn vacate(&self) {
        let is_vacant = || match self.state.load(Acquire) {
            INVITED => self.state.compare_exchange(INVITED, IDLE, Relaxed, Relaxed).is_ok(),
            state => state == IDLE,
        };
        while !spin_until(is_vacant) {
            thread::yield_now();
        }
    }

    /// Ends [`Seat::serve`]. No job may be open.
    pub fn dismiss(&self) {
        self.state.store(DISMISSED, SeqCst);
        self.wake();
    }

    /// A fence must come between an invitation and this, or the worker may sleep through the job.
    pub fn wake(&self) {
        if self.is_asleep.load(SeqCst) {
            self.worker.get().into_iter().for_each(Thread::unpark);
        }
    }

    /// Does `work`, which must not unwind, for each job that this thread arrives in time for.
    pub fn serve(&self, work: impl Fn(Job<'_>)) {
        self.worker.get_or_init(thread::current);
        loop {
            self.wait_for_news();
            match self.state.compare_exchange(INVITED, WORKING, Acquire, Relaxed) {
                Ok(_) => {
                    // SAFETY: while the seat is working, the job is neither changed nor gone.
                    work(unsafe { *self.job.get() });
                    self.leave_job();
                }
                Err(DISMISSED) => return,
                Err(_) => {}
            }
        }
    }

    /// Only for the seat's worker, which must not touch the job again.
    pub fn leave_job(&self) {
        self.state.store(IDLE, Release);
    }

    fn wait_for_news(&self) {
        let has_news = || self.state.load(Relaxed) != IDLE;
        let (mut idle_since, mut rounds) = (None, 0);
        while !spin_until(has_news) {
            rounds += 1;
            // WebAssembly has no clock, and no pause: a round of spins takes about half a microsecond.
            let idle_time = match cfg!(target_family = "wasm") {
                true => Duration::from_nanos(500) * rounds,
                false => idle_since.get_or_insert_with(Instant::now).elapsed(),
            };
            if idle_time < SPIN_TIME {
                thread::yield_now();
                continue;
            }
            self.is_asleep.store(true, SeqCst);
            fence(SeqCst);
            if !has_news() {
                thread::park();
            }
            // The job that woke it may be over, but others usually follow.
            return self.is_asleep.store(false, Relaxed);
        }
    }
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
