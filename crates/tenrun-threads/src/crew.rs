//! How the threads of a pool share one job.
//!
//! The tasks are dealt out in one run for each thread, so that a thread meets the same part of a
//! tensor step after step. A thread that finishes its run helps with others', from their far ends,
//! which leaves both with the parts that they will have in the next step. So a slow core does less
//! of the work, and the caller never waits for a worker that has not arrived.
//!
//! A job costs time in proportion to its width, and nothing for the threads that it leaves out.

use std::any::Any;
use std::iter::successors;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};

use crate::seat::{Job, Seat};

/// Waking a sleeper takes a system call, so each thread of a job wakes only this many others.
const FAN_OUT: usize = 4;

pub struct Crew {
    shared: Arc<Shared>,
    workers: OnceLock<Vec<JoinHandle<()>>>,
    is_busy: OwnLine<AtomicBool>,
}

#[derive(Default)]
#[repr(align(128))]
struct OwnLine<T>(T);

struct Shared {
    /// The first is the caller's.
    seats: Box<[Seat]>,
    panic: OwnLine<Mutex<Option<Box<dyn Any + Send>>>>,
}

impl Crew {
    pub fn new(threads: usize) -> Self {
        let seats = (0..threads).map(|_| Seat::new()).collect();
        let shared = Arc::new(Shared { seats, panic: OwnLine::default() });
        Self { shared, workers: OnceLock::new(), is_busy: OwnLine::default() }
    }

    /// Runs tasks `0..count`, whose numbers fit in 32 bits, unless the crew is busy with another job.
    pub fn try_run(&self, count: usize, job: Job<'_>) -> bool {
        let seats = &self.shared.seats[..job.width];
        if self.is_busy.0.swap(true, Acquire) {
            return false;
        }
        self.workers.get_or_init(|| self.start_workers());
        let start = |thread: usize| count / job.width * thread + thread.min(count % job.width);
        for (thread, seat) in seats.iter().enumerate() {
            seat.deal(start(thread)..start(thread + 1));
        }
        // Last to first, so that a worker wakes only those that are invited already.
        for seat in seats[1..].iter().rev() {
            // SAFETY: only the holder of `is_busy` invites, and it vacates each seat below, since
            // `work` cannot unwind.
            unsafe { seat.invite(job) };
        }
        self.shared.work(job, 0);
        seats[1..].iter().for_each(Seat::vacate);
        let panic = self.shared.panic.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        self.is_busy.0.store(false, Release);
        if let Some(payload) = panic {
            panic::resume_unwind(payload);
        }
        true
    }

    /// A thread that the system refuses is done without: the others take its tasks.
    fn start_workers(&self) -> Vec<JoinHandle<()>> {
        let start = |index: usize| {
            let shared = self.shared.clone();
            let serve = move || shared.serve(index);
            thread::Builder::new().name(format!("tenrun-{index}")).spawn(serve).ok()
        };
        (1..self.shared.seats.len()).map_while(start).collect()
    }
}

#[cfg(target_family = "wasm")]
impl Crew {
    pub fn serve(&self, index: usize) {
        self.shared.serve(index);
    }

    pub fn desert(&self, index: usize) {
        self.shared.fail(Box::new("a worker has failed"));
        self.shared.seats[index].leave_job();
    }
}

/// It waits for the workers, since a library may be unloaded next.
impl Drop for Crew {
    fn drop(&mut self) {
        self.shared.seats.iter().for_each(Seat::dismiss);
        self.workers.take().into_iter().flatten().for_each(|worker| _ = worker.join());
    }
}

impl Shared {
    fn serve(&self, index: usize) {
        self.seats[index].serve(|job| self.work(job, index));
    }

    fn fail(&self, payload: Box<dyn Any + Send>) {
        self.panic.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(payload);
    }

    fn work(&self, job: Job<'_>, thread: usize) {
        let seats = &self.seats[..job.width];
        if let Some(followers) = seats.get(FAN_OUT * thread + 1..) {
            fence(SeqCst);
            followers.iter().take(FAN_OUT).for_each(Seat::wake);
        }
        // The caller looks at every run, so no task is left. A worker looks 1, 2, 4.. seats on.
        let next = |&distance: &usize| Some(if thread == 0 { distance + 1 } else { distance * 2 });
        let others = successors(Some(1), next).take_while(|&distance| distance < job.width);
        let take_tasks = || {
            for distance in [0].into_iter().chain(others) {
                while let Some(index) = seats[(thread + distance) % job.width].take(distance == 0) {
                    (job.task)(index, thread);
                }
            }
        };
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(take_tasks)) {
            self.fail(payload);
        }
    }
}
