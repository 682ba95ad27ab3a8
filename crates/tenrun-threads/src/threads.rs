use crate::{Stop, Task, ThreadPool};

/// Where one computation runs its tasks, and when it gives up.
#[derive(Clone, Copy, Debug)]
pub struct Threads<'a> {
    /// Without one, the calling thread takes every task.
    pub pool: Option<&'a ThreadPool>,
    /// Asked before each task.
    pub stop: &'a Stop,
}

impl<'a> Threads<'a> {
    /// The calling thread alone, which never gives up.
    pub const SERIAL: Self = Self { pool: None, stop: &Stop::NEVER };

    /// The threads of `pool`, which never give up.
    pub fn of(pool: &'a ThreadPool) -> Self {
        Self { pool: Some(pool), ..Self::SERIAL }
    }

    /// How many threads can share a job.
    #[inline]
    pub fn count(self) -> usize {
        self.pool.map_or(1, ThreadPool::working)
    }

    /// Runs tasks `0..count`, on any thread, until the stop condition holds.
    #[inline]
    pub fn run(self, count: usize, task: Task<'_>) {
        self.run_on(usize::MAX, count, task);
    }

    /// [`Threads::run`] on no more than the first `width` threads.
    #[inline]
    pub fn run_on(self, width: usize, count: usize, task: Task<'_>) {
        let unless_stopped = |index, thread| {
            if !self.stop.holds() {
                task(index, thread);
            }
        };
        match self.pool {
            Some(pool) => pool.run(width, count, &unless_stopped),
            None => (0..count).for_each(|index| unless_stopped(index, 0)),
        }
    }
}
