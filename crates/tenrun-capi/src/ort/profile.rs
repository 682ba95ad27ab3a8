//! The times of a session's loading and of its runs, in Chrome's trace format.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Instant, SystemTime, UNIX_EPOCH};
use std::{fs, process};

use serde_json::{Value as Json, json};

use crate::failure::{Code, Result};
use crate::loading::locked;

/// As in ONNX Runtime. Later events are dropped.
const MOST_EVENTS: usize = 1_000_000;

/// A name, and a start and a length in microseconds.
type Event = (&'static str, u64, u64);

pub struct Profile {
    path: PathBuf,
    pub start: Instant,
    pub start_ns: u64,
    /// `None` once they are saved.
    events: Mutex<Option<Vec<Event>>>,
}

impl Profile {
    pub fn new(prefix: &Path) -> Self {
        let start_ns =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        let mut path = prefix.as_os_str().to_owned();
        path.push(format!("_{start_ns}.json"));
        Self { path: path.into(), start: Instant::now(), start_ns, events: Some(Vec::new()).into() }
    }

    /// Adds an event that ends now.
    pub fn add(&self, name: &'static str, start: Instant) {
        let [since, len] = [start - self.start, start.elapsed()].map(|it| it.as_micros() as u64);
        if let Some(events) = locked(&self.events).as_mut().filter(|it| it.len() < MOST_EVENTS) {
            events.push((name, since, len));
        }
    }

    /// Gives the file's path, the first time.
    pub fn save(&self) -> Result<String> {
        let Some(events) = locked(&self.events).take() else { return Ok(String::new()) };
        let event = |(name, start, len): (&str, u64, u64)| json!({"cat": "Session", "name": name, "ph": "X", "pid": process::id(), "tid": 0, "ts": start, "dur": len, "args": {}});
        let (text, path) =
            (Json::from_iter(events.into_iter().map(event)).to_string(), self.path.display());
        fs::write(&self.path, text)
            .map_err(|cause| Code::FAIL.because(format_args!("cannot write {path}: {cause}")))?;
        Ok(path.to_string())
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        _ = self.save();
    }
}
