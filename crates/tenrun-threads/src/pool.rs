//! A thread pool for jobs that last microseconds.

use std::sync::Arc;
use std::{fmt, thread};

use once_cell::race::OnceBox;

use crate::PerProcess;
use crate::crew::Crew;
use crate::seat::Job;

const MAX_THREADS: usize = 1024;

/// Takes the task's index, then the index of the thread that runs it.
pub type Task<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// Threads that share the work of a model's calls. Several models may use one pool.
pub struct ThreadPool {
    threads: usize,
    /// How many of them are started.
    working: usize,
    /// A forked child has none of its parent's workers, so it starts its own.
    crew: PerProcess<Crew>,
}

impl ThreadPool {
    /// A pool of up to `threads` threads (1 to 1024), the caller's included. They start on first use.
    ///
    /// No more start than the process can run at once, since those would only hold the others up.
    pub fn new(threads: usize) -> Arc<Self> {
        Self::with_working(threads, if threads > 1 { usable_cpus() } else { 1 })
    }

    /// A pool that starts all its threads, so that a small machine can test how work is shared, or
    /// where the caller has counted the cores.
    #[doc(hidden)]
    pub fn oversubscribed(threads: usize) -> Arc<Self> {
        Self::with_working(threads, threads)
    }

    /// The process's own pool, with a thread for each physical core that it may use.
    pub fn shared() -> Arc<Self> {
        // A `OnceLock` that a fork caught being filled would block the child for ever.
        static POOL: OnceBox<Arc<ThreadPool>> = OnceBox::new();
        // Two threads of one core share its multipliers, and gain nothing.
        let cores =
            || usable_cpus().min(sysinfo::System::physical_core_count().unwrap_or(usize::MAX));
        POOL.get_or_init(|| Box::new(Self::oversubscribed(cores()))).clone()
    }

    fn with_working(threads: usize, most: usize) -> Arc<Self> {
        let threads = threads.clamp(1, MAX_THREADS);
        let working = most.clamp(1, threads);
        Arc::new(Self { threads, working, crew: PerProcess::new(Crew::new(working)) })
    }

    /// The most threads that work on a job, the caller's included.
    #[inline]
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Makes this thread the pool's worker `index`, counted from 1, until the pool ends. In a
    /// browser, only JavaScript can start a thread.
    #[cfg(target_family = "wasm")]
    pub fn serve(&self, index: usize) {
        self.crew.get(|_| Crew::new(self.working)).serve(index);
    }

    /// Fails the job of a worker that a panic has thrown out of [`serve`](Self::serve).
    #[cfg(target_family = "wasm")]
    pub fn desert(&self, index: usize) {
        self.crew.get(|_| Crew::new(self.working)).desert(index);
    }

    #[inline]
    pub(crate) fn working(&self) -> usize {
        self.working
    }

    /// Runs tasks `0..count` on up to `width` threads. No two tasks that run at once get the same
    /// thread index.
    pub(crate) fn run(&self, width: usize, count: usize, task: Task<'_>) {
        let width = width.min(self.working).min(count);
        let is_shared = width > 1
            && u32::try_from(count).is_ok()
            && self.crew.get(|_| Crew::new(self.working)).try_run(count, Job { task, width });
        if !is_shared {
            (0..count).for_each(|index| task(index, 0));
        }
    }
}

/// This counts the process's affinity and its container's quota.
fn usable_cpus() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ThreadPool").field("threads", &self.threads()).finish()
    }
}
