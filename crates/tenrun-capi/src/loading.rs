//! What both interfaces need to load a model.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tenrun::ThreadPool;
use tenrun::io::Blob;
use tenrun::tensor::try_with_capacity;

use crate::array::Array;
use crate::failure::Result;

/// A pool of `threads`, or for a count below 1 the one that all models share. That ends with its last
/// model, so that a program which releases everything leaves no thread behind.
pub fn pool(threads: i32) -> Arc<ThreadPool> {
    static SHARED: Mutex<Weak<ThreadPool>> = Mutex::new(Weak::new());
    if threads > 0 {
        return ThreadPool::new(threads as usize);
    }
    let mut shared = locked(&SHARED);
    let pool = shared.upgrade().unwrap_or_else(|| ThreadPool::new(ThreadPool::shared().threads()));
    *shared = Arc::downgrade(&pool);
    pool
}

/// A model reads some weights late, when the caller may have freed its own bytes.
///
/// # Safety
/// As for [`Array::with_len`].
pub unsafe fn copy_of(bytes: Array<u8>, len: usize) -> Result<Blob> {
    // SAFETY: the caller vouches for this many bytes.
    let bytes = unsafe { bytes.with_len(len) }?;
    let mut copy = try_with_capacity(len)?;
    copy.extend_from_slice(bytes);
    Ok(copy.into())
}

/// No lock here guards anything that a panic could leave half done.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
