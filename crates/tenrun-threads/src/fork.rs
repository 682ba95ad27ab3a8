//! Values that a forked child must not go on using.
//!
//! A child has none of its parent's other threads, so what they had locked stays locked, and what
//! they were to do is never done. Nothing here takes a lock, which a fork could catch held too.

use std::mem;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

/// Greater in each child than in its parent. Reading it needs no system call, as a process id does.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// A value of which each process has its own. A forked child never drops its parent's, which
/// another thread may have been in the middle of changing.
pub struct PerProcess<T> {
    generation: usize,
    /// There until it is dropped.
    value: Option<T>,
    successor: OnceBox<Self>,
}

impl<T> PerProcess<T> {
    /// This process's value.
    pub fn new(value: T) -> Self {
        count_forks();
        Self { generation: GENERATION.load(Relaxed), value: Some(value), successor: OnceBox::new() }
    }

    /// This process's value. In a forked child, `renew` first makes it from the parent's.
    #[inline]
    pub fn get(&self, renew: impl Fn(&T) -> T) -> &T {
        let mut newest = self;
        loop {
            let value = newest.value.as_ref().expect("only dropping takes the value");
            if newest.generation == GENERATION.load(Relaxed) {
                return value;
            }
            newest = newest.successor.get_or_init(|| Box::new(Self::new(renew(value))));
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.generation != GENERATION.load(Relaxed) {
            mem::forget(self.value.take());
        }
    }
}

#[cfg(unix)]
fn count_forks() {
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::{Acquire, Release};

    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
    }

    // Two threads may both register. Each fork then counts twice, which does no harm.
    static IS_COUNTING: AtomicBool = AtomicBool::new(false);
    if !IS_COUNTING.load(Acquire) {
        // SAFETY: the handler only adds to an atomic, which is allowed in a child just forked.
        let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        IS_COUNTING.fetch_or(status == 0, Release);
    }
}

#[cfg(not(unix))]
fn count_forks() {}
