use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use tenrun_threads::{Stop, ThreadPool, Threads};

fn assert_each_task_runs_once(threads: Threads, count: usize) {
    let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
    threads.run(count, &|index, _| _ = runs[index].fetch_add(1, SeqCst));
    assert!(runs.iter().all(|runs| runs.load(SeqCst) == 1));
}

#[test]
fn callers_share_a_pool() {
    let pool = ThreadPool::new(4);
    let threads = Threads::of(&pool);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..2000).for_each(|job| assert_each_task_runs_once(threads, job % 37)));
        }
    });
}

#[test]
fn a_task_may_start_a_job() {
    let pool = ThreadPool::new(2);
    let threads = Threads::of(&pool);
    threads.run(8, &|_, _| assert_each_task_runs_once(threads, 8));
}

#[test]
fn a_panic_reaches_the_caller_and_sleeping_workers_still_help() {
    let pool = ThreadPool::new(2);
    let threads = Threads::of(&pool);
    let failing = || threads.run(16, &|index, _| assert!(index != 11));
    assert!(catch_unwind(AssertUnwindSafe(failing)).is_err());
    thread::sleep(Duration::from_millis(20));
    let (arrived, start) = (AtomicUsize::new(0), Instant::now());
    threads.run(2, &|_, _| {
        arrived.fetch_add(1, SeqCst);
        while arrived.load(SeqCst) < 2 {
            assert!(start.elapsed() < Duration::from_secs(60), "the worker never came");
            thread::yield_now();
        }
    });
}

#[test]
fn a_stop_skips_the_remaining_tasks() {
    let (flag, runs) = (Arc::new(AtomicBool::new(false)), AtomicUsize::new(0));
    let watched = flag.clone();
    let (pool, stop) = (ThreadPool::new(2), Stop::when(move || watched.load(SeqCst)));
    let threads = Threads { pool: Some(&pool), stop: &stop };
    assert!(!stop.holds());
    threads.run(1000, &|_, _| {
        flag.store(true, SeqCst);
        runs.fetch_add(1, SeqCst);
    });
    assert!(runs.into_inner() <= 2);
    assert!(stop.holds());
}
