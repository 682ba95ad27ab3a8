//! A forked child, which has only the thread that forked.

#![allow(unsafe_code, reason = "it forks")]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Barrier, Mutex};
use std::thread;

use tenrun_threads::{PerProcess, ThreadPool, Threads};

/// Whether `work` ends well in a child. One that hangs is ended by an alarm.
fn holds_in_a_child(work: impl FnOnce() -> bool) -> bool {
    // SAFETY: the child leaves by `_exit`, so it never returns into the test harness.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            libc::_exit(i32::from(!outcome.unwrap_or(false)));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}

/// Returns only if all the pool's threads are in one job at once.
fn all_threads_meet(threads: Threads) -> bool {
    let (meeting, met) = (Barrier::new(threads.count()), AtomicUsize::new(0));
    threads.run(threads.count(), &|_, _| {
        meeting.wait();
        met.fetch_add(1, SeqCst);
    });
    met.into_inner() == 3
}

#[test]
fn a_child_and_a_grandchild_compute_on_all_threads() {
    let pool = ThreadPool::oversubscribed(3);
    let threads = Threads::of(&pool);
    assert!(all_threads_meet(threads));
    assert!(holds_in_a_child(|| {
        all_threads_meet(threads) && holds_in_a_child(|| all_threads_meet(threads))
    }));
    assert!(all_threads_meet(threads));
}

#[test]
fn a_child_forked_during_a_job_has_the_pool_to_itself() {
    let pool = ThreadPool::oversubscribed(3);
    let threads = Threads::of(&pool);
    let stage = Barrier::new(4);
    let has_held = thread::scope(|scope| {
        scope.spawn(|| threads.run(3, &|_, _| _ = (stage.wait(), stage.wait())));
        stage.wait();
        let has_held = holds_in_a_child(|| all_threads_meet(threads));
        stage.wait();
        has_held
    });
    assert!(has_held);
}

#[test]
fn a_child_renews_a_value_once_and_its_parent_never() {
    let value = PerProcess::new(Mutex::new(1));
    let get = || value.get(|old| Mutex::new(old.try_lock().map_or(-1, |it| *it + 1)));
    assert!(holds_in_a_child(|| (0..2).all(|_| *get().lock().unwrap() == 2)));
    let held = get().lock().unwrap();
    assert!(holds_in_a_child(|| *get().lock().unwrap() == -1));
    assert_eq!(*held, 1);
}
