//! Shows the downloads of a model on Python's standard error, which a notebook shows too.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyo3::prelude::*;
use tenrun::io::{HubOptions, OpenOptions, Progress};
use tenrun::tensor::printable;

use crate::calls::Abort;

/// Smaller files come too fast to be worth a line.
const LEAST_SHOWN: u64 = 1 << 20;

pub fn shown(abort: &Abort) -> OpenOptions {
    let (mut opening, logger, writer) = (OpenOptions::default(), abort.clone(), abort.clone());
    opening.hub.on_notice = Some(Arc::new(move |notice: &str| logger.warn(notice)));
    let last_percent = AtomicU64::new(u64::MAX);
    let show = move |Progress { url, received, total, .. }: Progress| {
        let Some(total) = total.filter(|&total| total >= LEAST_SHOWN) else { return };
        let percent = received.saturating_mul(100) / total;
        if last_percent.swap(percent, Relaxed) != percent && HubOptions::shows_progress() {
            let (file, end) = (
                printable(url.rsplit('/').next().unwrap_or(url)),
                if received == total { "\n" } else { "" },
            );
            let line = format!("\rdownloading {file}: {percent}% of {} MiB{end}", total >> 20);
            writer.on_error(|py| write(py, &line));
        }
    };
    opening.http.on_progress = Some(Arc::new(show));
    opening
}

fn write(py: Python<'_>, text: &str) -> PyResult<()> {
    let stream = py.import("sys")?.getattr("stderr")?;
    if !stream.is_none() {
        stream.call_method1("write", (text,))?;
        stream.call_method0("flush")?;
    }
    Ok(())
}
