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
    let pool = ThreadPool::oversubscribed(4);
    let threads = Threads::of(&pool);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..2000).for_each(|job| assert_each_task_runs_once(threads, job % 37)));
        }
    });
}

#[test]
fn a_task_may_start_a_job() {
    let pool = ThreadPool::oversubscribed(2);
    let threads = Threads::of(&pool);
    threads.run(8, &|_, _| assert_each_task_runs_once(threads, 8));
}

#[test]
fn a_panic_reaches_the_caller_and_sleeping_workers_still_help() {
    let pool = ThreadPool::oversubscribed(2);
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
    let (pool, stop) = (ThreadPool::oversubscribed(2), Stop::when(move || watched.load(SeqCst)));
    let threads = Threads { pool: Some(&pool), stop: &stop };
    assert!(!stop.holds());
    threads.run(1000, &|_, _| {
        flag.store(true, SeqCst);
        runs.fetch_add(1, SeqCst);
    });
    assert!(runs.into_inner() <= 2);
    assert!(stop.holds());
}

#[test]
fn a_job_keeps_to_its_width_and_loses_no_task() {
    let pool = ThreadPool::oversubscribed(23);
    for (width, count) in (1..=25).flat_map(|width| [(width, 3), (width, 200)]) {
        let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
        let is_inside: Vec<_> = (0..width).map(|_| AtomicBool::new(false)).collect();
        Threads::of(&pool).run_on(width, count, &|index, thread| {
            assert!(!is_inside[thread].swap(true, SeqCst));
            runs[index].fetch_add(1, SeqCst);
            thread::yield_now();
            is_inside[thread].store(false, SeqCst);
        });
        assert!(runs.iter().all(|runs| runs.load(SeqCst) == 1));
    }
}

#[test]
fn sleepers_wake_each_other() {
    const THREADS: usize = 23;
    let pool = ThreadPool::oversubscribed(THREADS);
    for _ in 0..3 {
        let (arrived, start) = (AtomicUsize::new(0), Instant::now());
        Threads::of(&pool).run(THREADS, &|_, _| {
            arrived.fetch_add(1, SeqCst);
            while arrived.load(SeqCst) < THREADS {
                assert!(start.elapsed() < Duration::from_secs(60), "a worker never came");
                thread::yield_now();
            }
        });
        thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn a_stalled_thread_keeps_only_the_task_that_it_has() {
    const TASKS: usize = 64;
    let pool = ThreadPool::oversubscribed(8);
    let (done, start) = (AtomicUsize::new(0), Instant::now());
    let has_stalled = AtomicBool::new(false);
    Threads::of(&pool).run(TASKS, &|_, thread| {
        if thread > 0 && !has_stalled.swap(true, SeqCst) {
            while done.load(SeqCst) < TASKS - 1 {
                assert!(start.elapsed() < Duration::from_secs(60), "its run was not taken over");
                thread::yield_now();
            }
        }
        thread::sleep(Duration::from_millis(1));
        done.fetch_add(1, SeqCst);
    });
    assert_eq!(done.into_inner(), TASKS);
}

#[test]
fn no_more_threads_work_than_can_run() {
    let cpus = thread::available_parallelism().unwrap().get();
    assert_eq!(Threads::of(&ThreadPool::new(1000)).count(), cpus.min(1000));
    assert!((1..=cpus).contains(&ThreadPool::shared().threads()));
}
