//! Turns the panics with which the Parquet and Arrow libraries meet some damage into errors.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use tenrun_graph::Result;

use crate::arrow::damaged;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// The caller must not use what `read` has touched again after an error.
pub fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    static SILENCE: Once = Once::new();
    // A hook is global, so every other panic goes on to the one that was there.
    SILENCE.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                report(info);
            }
        }));
    });
    let outer = IS_GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(outer);
    outcome.unwrap_or_else(|cause| {
        let text = cause.downcast_ref::<String>().map(|text| &**text);
        Err(damaged(text.or(cause.downcast_ref().copied()).unwrap_or("it cannot be decoded")))
    })
}
