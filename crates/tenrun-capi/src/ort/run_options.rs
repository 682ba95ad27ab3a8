//! `OrtRunOptions`. Another thread may end a run through them, so all is behind shared references.

use std::ffi::{CString, c_char};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Arc, Mutex};

use tenrun::CancelToken;

use super::calls::Out;
use super::pairs::{GetKeyValue, Pairs};
use crate::array::Text;
use crate::failure::Result;
use crate::loading::locked;

pub struct RunOptions {
    pub cancel: CancelToken,
    // These are only given back.
    tag: Mutex<CString>,
    entries: Mutex<Pairs>,
    log_levels: [AtomicI32; 2],
}

pub const SEVERITY: usize = 0;
pub const VERBOSITY: usize = 1;

impl Default for RunOptions {
    fn default() -> Self {
        let (cancel, tag, entries) = Default::default();
        Self { cancel, tag, entries, log_levels: [-1, 0].map(AtomicI32::new) }
    }
}

pub fn set_terminate<const ENDS: bool>(options: &RunOptions) -> Result {
    Arc::<AtomicBool>::from(options.cancel.clone()).store(ENDS, Relaxed);
    Ok(())
}

pub fn set_log_level<const KIND: usize>(options: &RunOptions, level: i32) -> Result {
    options.log_levels[KIND].store(level, Relaxed);
    Ok(())
}

pub fn log_level<const KIND: usize>(options: &RunOptions, out: Out<i32>) -> Result {
    out.set(options.log_levels[KIND].load(Relaxed))
}

pub fn RunOptionsSetRunTag(options: &RunOptions, tag: Text) -> Result {
    if !tag.is_null() {
        *locked(&options.tag) = tag.c_str()?.into();
    }
    Ok(())
}

pub fn RunOptionsGetRunTag(options: &RunOptions, out: Out<*const c_char>) -> Result {
    out.set(locked(&options.tag).as_ptr())
}

pub fn AddRunConfigEntry(options: &RunOptions, key: Text, value: Text) -> Result {
    locked(&options.entries).insert(key, value)
}

pub fn GetRunConfigEntry(options: &RunOptions, key: Text) -> *const c_char {
    GetKeyValue(&locked(&options.entries), key)
}
