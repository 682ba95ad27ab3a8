//! `OrtEnv`, which here is only the threads that its sessions may share. tenrun logs nothing.

use std::sync::{Arc, Mutex, Weak};

use tenrun::ThreadPool;

use super::calls::Out;
use crate::array::Text;
use crate::failure::{Result, ensure, unsupported};
use crate::loading::{locked, pool};

pub struct Environment {
    pub pool: Arc<ThreadPool>,
}

#[derive(Default)]
pub struct ThreadingOptions {
    threads: i32,
}

/// The start of `OrtEnvCreationOptions`.
#[repr(C)]
pub struct CreationOptions<'a> {
    version: u32,
    logging_level: i32,
    logging: [*const (); 3],
    threading: Option<&'a ThreadingOptions>,
}

type Handle<'a> = Out<'a, *const Environment>;
type Unread = *mut ();

/// A process has one environment at a time, and later callers share it, whatever they ask for.
fn share(threading: Option<&ThreadingOptions>, out: Handle) -> Result {
    static CURRENT: Mutex<Weak<Environment>> = Mutex::new(Weak::new());
    let new = || Arc::new(Environment { pool: pool(threading.map_or(0, |it| it.threads)) });
    let mut current = locked(&CURRENT);
    let environment = current.upgrade().unwrap_or_else(new);
    *current = Arc::downgrade(&environment);
    out.set(Arc::into_raw(environment))
}

pub fn CreateEnv(_level: i32, _name: Text, out: Handle) -> Result {
    share(None, out)
}

pub fn CreateEnvWithCustomLogger(
    _: Unread,
    _: Unread,
    _level: i32,
    _name: Text,
    out: Handle,
) -> Result {
    share(None, out)
}

pub fn CreateEnvWithGlobalThreadPools(
    _level: i32,
    _name: Text,
    threading: &ThreadingOptions,
    out: Handle,
) -> Result {
    share(Some(threading), out)
}

pub fn CreateEnvWithCustomLoggerAndGlobalThreadPools(
    _: Unread,
    _: Unread,
    _level: i32,
    _name: Text,
    threading: &ThreadingOptions,
    out: Handle,
) -> Result {
    share(Some(threading), out)
}

pub fn CreateEnvWithOptions(options: &CreationOptions, out: Handle) -> Result {
    share(options.threading, out)
}

pub fn ReleaseEnv(environment: *mut Environment) {
    if !environment.is_null() {
        // SAFETY: `share` counted this handle, and the header has each released once.
        drop(unsafe { Arc::from_raw(environment) });
    }
}

pub fn SetGlobalIntraOpNumThreads(options: &mut ThreadingOptions, threads: i32) -> Result {
    ensure!(threads >= 0, "{threads} is not a number of threads");
    options.threads = threads;
    Ok(())
}

pub fn SetGlobalDenormalAsZero(_: &ThreadingOptions) -> Result {
    Err(unsupported("SetGlobalDenormalAsZero: it keeps subnormal numbers"))
}
