//! Shows the downloads of a model on standard error.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use indicatif::HumanBytes;
use tenrun::io::{OpenOptions, Progress};
use tenrun::tensor::printable;

use crate::progress;

/// Smaller files come too fast to be worth a line.
const LEAST_SHOWN: u64 = 1 << 20;

struct Shown {
    url: String,
    received: u64,
    advance: Box<dyn Fn(u64) + Send>,
}

pub fn show(opening: &mut OpenOptions) {
    #[cfg(feature = "hub")]
    {
        opening.hub.on_notice =
            Some(Arc::new(|notice: &str| _ = writeln!(io::stderr(), "note: {notice}")));
        if !tenrun::io::HubOptions::shows_progress() {
            return;
        }
    }
    let shown = Mutex::new(None);
    opening.http.on_progress = Some(Arc::new(move |progress: Progress| {
        update(&mut shown.lock().unwrap_or_else(PoisonError::into_inner), progress);
    }));
}

fn update(shown: &mut Option<Shown>, Progress { url, received, total, .. }: Progress) {
    let Some(total) = total.filter(|&total| total >= LEAST_SHOWN) else { return };
    shown.take_if(|it| it.url != url || it.received > received);
    let current = shown.get_or_insert_with(|| {
        let file = printable(url.rsplit('/').next().unwrap_or(url));
        _ = writeln!(io::stderr(), "downloading {file} ({})", HumanBytes(total));
        Shown { url: url.into(), received: 0, advance: Box::new(progress::of_bytes(Some(total))) }
    });
    (current.advance)(received - std::mem::replace(&mut current.received, received));
    shown.take_if(|_| received == total);
}
