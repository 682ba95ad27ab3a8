//! What every kernel runs on, and how work is cut into tasks.

use std::ops::Range;

use tenrun_threads::{Stop, Task, ThreadPool, Threads};

use crate::Isa;
use crate::shared_slice::SharedSlice;

/// The least work worth handing to another thread, in simple operations on one element.
const MIN_TASK_COST: usize = 1 << 14;
/// The most work between two looks at the stop condition.
const MAX_TASK_COST: usize = 1 << 24;
/// What each further thread adds to a job: its invitation, and the cache lines that move to it.
const THREAD_COST: usize = 1 << 12;
/// More tasks than threads even out threads that start late or run slowly.
const TASKS_PER_THREAD: usize = 8;

/// How much longer the least task is, where short ones would break streams of memory.
const LONG_TASK_FACTOR: usize = 16;

/// Takes what to compute on, its index and its scratch.
type Job<'a> = &'a (dyn Fn(&Cpu, usize, &mut [f32]) + Sync);

/// An instruction set, threads and a stop condition: the first argument of every kernel.
#[derive(Clone, Copy, Debug)]
pub struct Cpu<'a> {
    /// Always one that this CPU has, which kernels rely on for safety.
    isa: Isa,
    threads: Threads<'a>,
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy)]
pub(crate) struct Available(Isa);

impl Available {
    pub(crate) fn isa(self) -> Isa {
        self.0
    }
}

impl<'a> Cpu<'a> {
    /// Computes on `threads`, with the instruction set of [`Isa::detect`].
    #[inline]
    pub fn on(threads: Threads<'a>) -> Self {
        Self { isa: Isa::detect(), threads }
    }

    /// Computes on `pool`, and never stops early.
    pub fn new(pool: &'a ThreadPool) -> Self {
        Self::on(Threads::of(pool))
    }

    /// Computes on the caller's thread alone.
    pub fn serial() -> Self {
        Self::on(Threads::SERIAL)
    }

    /// Uses `isa`, or the widest available set if that is narrower.
    #[must_use]
    pub fn with_isa(self, isa: Isa) -> Self {
        Self { isa: isa.min(Isa::detect()), ..self }
    }

    /// The condition on which kernels skip the rest of their work.
    pub fn stop(&self) -> &'a Stop {
        self.threads.stop
    }

    /// How many threads share a job.
    pub fn threads(&self) -> usize {
        self.threads.count()
    }

    /// The instruction set in use.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// The instruction set for rows of `len` floats: AVX2, where half-empty vectors would cost time.
    pub(crate) fn fitting(&self, len: usize) -> Available {
        let is_half = len < 16 || len % 16 == 8 && len < 64;
        Available(if is_half { self.isa.min(Isa::Avx2) } else { self.isa })
    }

    /// Calls `task` for each of `0..count`, on any thread, until the stop condition holds.
    pub fn for_each_index(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        self.threads.run(count, &|index, _| task(index));
    }

    /// Cuts `output` into chunks of whole units of `unit` elements, and calls `task` with the index
    /// of each chunk's first unit and the chunk. Only the last unit may be short.
    ///
    /// `cost_per_unit` counts simple operations on one element; a cheap job stays on this thread.
    pub fn for_each_chunk<T: Send>(
        &self,
        output: &mut [T],
        unit: usize,
        cost_per_unit: usize,
        task: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let (len, unit) = (output.len(), unit.max(1));
        let output = SharedSlice::new(output);
        self.for_each_range(len.div_ceil(unit), cost_per_unit, &|units| {
            let range = units.start * unit..len.min(units.end.saturating_mul(unit));
            // SAFETY: the ranges of units are disjoint.
            task(units.start, unsafe { output.part(range) });
        });
    }

    /// Calls `task` on disjoint, non-empty ranges that cover `0..units`.
    pub(crate) fn for_each_range(
        &self,
        units: usize,
        cost_per_unit: usize,
        task: &(dyn Fn(Range<usize>) + Sync),
    ) {
        let cost = units.saturating_mul(cost_per_unit.max(1));
        if cost < MIN_TASK_COST && units > 0 {
            return task(0..units);
        }
        let tasks = self.task_count(cost).min(units);
        match tasks {
            1 => task(0..units),
            _ => self.run(cost, tasks, &|index, _| task(share(units, tasks, index))),
        }
    }

    /// [`Cpu::for_each_range`] for work that waits for memory, which is read fastest in long streams.
    pub(crate) fn for_each_long_range(
        &self,
        units: usize,
        cost_per_unit: usize,
        task: &(dyn Fn(Range<usize>) + Sync),
    ) {
        let cost = units.saturating_mul(cost_per_unit);
        let long_tasks = self.task_count(cost / LONG_TASK_FACTOR).max(self.width(cost));
        let tasks = self.task_count(cost).min(long_tasks).min(units);
        self.run(cost, tasks, &|index, _| task(share(units, tasks, index)));
    }

    /// Runs `count` jobs that could each use the threads, and need `room` values of scratch. Either
    /// the threads take a job each, or they share one job after another, whichever is more even.
    ///
    /// `scratch` has room for as many jobs as there are threads, or for all if those are fewer.
    pub(crate) fn for_each_job(
        &self,
        count: usize,
        cost_per_job: usize,
        scratch: &mut [f32],
        room: usize,
        job: Job<'_>,
    ) {
        let cost = count.saturating_mul(cost_per_job);
        let (tasks, threads) = (self.task_count(cost).min(count), self.width(cost));
        let even = count.is_multiple_of(threads) || count > 4 * threads;
        if tasks < 2 || !even {
            let unstopped = (0..count).take_while(|_| !self.stop().holds());
            return unstopped.for_each(|index| job(self, index, &mut scratch[..room]));
        }
        self.for_each_lone_job(count, cost_per_job, scratch, room, job);
    }

    /// [`Cpu::for_each_job`], where a job always stays on one thread. If the jobs are fewer than
    /// the threads, `scratch` must still have room for each thread.
    pub(crate) fn for_each_lone_job(
        &self,
        count: usize,
        cost_per_job: usize,
        scratch: &mut [f32],
        room: usize,
        job: Job<'_>,
    ) {
        let cost = count.saturating_mul(cost_per_job);
        let tasks = self.task_count(cost).min(count);
        let alone = Self { threads: Threads { pool: None, ..self.threads }, ..*self };
        let scratch = SharedSlice::new(scratch);
        self.run(cost, tasks, &|task, thread| {
            // SAFETY: no two tasks that run at once have the same thread index.
            let scratch = unsafe { scratch.part(thread * room..(thread + 1) * room) };
            share(count, tasks, task).for_each(|index| job(&alone, index, scratch));
        });
    }

    /// How many threads a job of this cost is best shared by. Its time, `cost / width +
    /// THREAD_COST * width`, is least at this root.
    pub(crate) fn width(&self, cost: usize) -> usize {
        let (threads, square) = (self.threads(), cost / THREAD_COST);
        if square >= threads * threads { threads } else { square.isqrt().max(1) }
    }

    /// How many tasks a job of this cost is best cut into.
    pub(crate) fn task_count(&self, cost: usize) -> usize {
        let threads = self.width(cost);
        let most = if threads == 1 { 1 } else { threads * TASKS_PER_THREAD };
        let count = (cost / MIN_TASK_COST).clamp(1, most).max(cost / MAX_TASK_COST);
        if count > threads { count - count % threads } else { count }
    }

    /// Like [`Cpu::for_each_index`], on as many threads as a job of this cost repays. It also tells
    /// each task which of them it is on.
    pub(crate) fn run(&self, cost: usize, count: usize, task: Task<'_>) {
        self.threads.run_on(self.width(cost), count, task);
    }
}

/// Part `index` of `0..total` cut into `parts` that differ in length by at most one.
pub(crate) fn share(total: usize, parts: usize, index: usize) -> Range<usize> {
    let start = |index: usize| match total.checked_mul(index) {
        Some(product) => product / parts,
        None => (total as u128 * index as u128 / parts as u128) as usize,
    };
    start(index)..start(index + 1)
}
