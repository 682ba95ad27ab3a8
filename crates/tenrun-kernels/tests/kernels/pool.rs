use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use tenrun_kernels::{Cpu, Pool, Stop};

fn assert_each_task_runs_once(cpu: &Cpu, count: usize) {
    let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
    cpu.for_each_index(count, &|index| _ = runs[index].fetch_add(1, SeqCst));
    assert!(runs.iter().all(|runs| runs.load(SeqCst) == 1));
}

#[test]
fn callers_share_a_pool() {
    let cpu = Cpu::new(Pool::new(4));
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..2000).for_each(|job| assert_each_task_runs_once(&cpu, job % 37)));
        }
    });
}

#[test]
fn a_task_may_start_a_job() {
    let cpu = Cpu::new(Pool::new(2));
    cpu.for_each_index(8, &|_| assert_each_task_runs_once(&cpu, 8));
}

#[test]
fn a_panic_reaches_the_caller_and_sleeping_workers_still_help() {
    let cpu = Cpu::new(Pool::new(2));
    let failing = || cpu.for_each_index(16, &|index| assert!(index != 11));
    assert!(catch_unwind(AssertUnwindSafe(failing)).is_err());
    thread::sleep(Duration::from_millis(20));
    let (arrived, start) = (AtomicUsize::new(0), Instant::now());
    cpu.for_each_index(2, &|_| {
        arrived.fetch_add(1, SeqCst);
        while arrived.load(SeqCst) < 2 {
            assert!(start.elapsed() < Duration::from_secs(60), "the worker never came");
            thread::yield_now();
        }
    });
}

#[test]
fn chunks_hold_whole_units() {
    let mut values = vec![0; 100_003];
    Cpu::new(Pool::new(3)).for_each_chunk(&mut values, 7, 100, |first, chunk| {
        chunk.iter_mut().zip(first * 7..).for_each(|(value, index)| *value += index);
    });
    assert!(values.into_iter().eq(0..100_003));
}

#[test]
fn a_stop_skips_the_remaining_tasks() {
    let (flag, runs) = (Arc::new(AtomicBool::new(false)), AtomicUsize::new(0));
    let mut cpu = Cpu::new(Pool::new(2));
    assert!(!cpu.stop().holds());
    let watched = flag.clone();
    cpu.set_stop(Stop::when(move || watched.load(SeqCst)));
    cpu.for_each_index(1000, &|_| {
        flag.store(true, SeqCst);
        runs.fetch_add(1, SeqCst);
    });
    assert!(runs.into_inner() <= 2);
    assert!(cpu.stop().holds());
}
