//! Downloads a file, within limits, with retries, and from where an attempt broke off.

use std::io::{self, ErrorKind, Read};
use std::time::{Duration, Instant};

use tenrun_tensor::Budget;
use ureq::http::header::{HeaderName, IF_RANGE, RANGE};
use url::Url;

use super::client::{Client, shown};
use super::exchange::{Exchange, Head, wait};
use super::headers;
use crate::{Blob, Error, HttpOptions, Progress, Result};

/// Where a file's bytes go as they arrive.
pub(crate) trait Destination {
    /// Forgets what it holds, since the download starts again.
    fn clear(&mut self) -> Result<()>;

    /// Adds all of `body`, which has `expected` bytes if the server has said so.
    fn append(&mut self, url: &str, body: &mut dyn Read, expected: Option<usize>) -> Result<()>;
}

impl Destination for Vec<Blob> {
    fn clear(&mut self) -> Result<()> {
        Vec::clear(self);
        Ok(())
    }

    fn append(&mut self, url: &str, body: &mut dyn Read, expected: Option<usize>) -> Result<()> {
        Budget::check(expected.unwrap_or(0))?;
        self.push(Blob::from_reader(url, body)?);
        Ok(())
    }
}

pub(crate) fn download(client: &Client, url: &Url) -> Result<Blob> {
    let mut parts = Vec::new();
    download_to(client, url, client.options.size_limit, &mut parts)?;
    Blob::concat(parts)
}

/// Gives the head of the last response.
pub(crate) fn download_to(
    client: &Client,
    url: &Url,
    size_limit: usize,
    destination: &mut dyn Destination,
) -> Result<Head> {
    let (options, start) = (&client.options, Instant::now());
    let (held, retry_after) = Default::default();
    let mut download = Download { client, url, size_limit, destination, held, retry_after };
    let (mut retries, mut delay, mut furthest) = (0, options.retry_delay, 0);
    loop {
        let error = match download.attempt() {
            Ok(head) => return Ok(head),
            Err(error) => error,
        };
        let has_gained = download.held.can_resume() && download.held.length > furthest;
        if has_gained && start.elapsed() < options.timeout {
            (retries, delay, furthest) = (0, options.retry_delay, download.held.length);
        }
        let asked = download.retry_after.take().unwrap_or_default();
        if !may_pass(&error) || retries >= options.retries || asked > options.longest_retry_after {
            return Err(error);
        }
        tracing::debug!(%error, "trying the download again");
        wait(delay.max(asked))?;
        (retries, delay) = (retries + 1, delay.saturating_mul(2));
    }
}

struct Download<'a> {
    client: &'a Client,
    url: &'a Url,
    size_limit: usize,
    destination: &'a mut dyn Destination,
    held: Held,
    retry_after: Option<Duration>,
}

/// How much of which version of the file the destination has.
#[derive(Default)]
struct Held {
    length: u64,
    total: Option<u64>,
    version: Option<(HeaderName, String)>,
}

impl Held {
    /// Without a version, the rest might be of a file that has changed.
    fn can_resume(&self) -> bool {
        self.length > 0 && self.version.is_some()
    }

    fn headers_for_the_rest(&self) -> Vec<(HeaderName, String)> {
        let version = self.version.iter().filter(|_| self.can_resume());
        let range = || (RANGE, format!("bytes={}-", self.length));
        version.flat_map(|(_, value)| [range(), (IF_RANGE, value.clone())]).collect()
    }

    /// Where a partial response ends and the file does, if it goes on from what is held. Some
    /// servers ignore `If-Range`, so the version is compared here too.
    fn continued_by(&self, head: &Head) -> Option<(u64, u64)> {
        let (range, total) = headers::content_range(head)?;
        let (name, version) = self.version.as_ref().filter(|_| self.can_resume())?;
        let is_same_file = headers::text(head, name.clone()).is_none_or(|it| it == version)
            && self.total.is_none_or(|known| known == total);
        (is_same_file && range.start == self.length).then_some((range.end, total))
    }
}

impl Download<'_> {
    fn attempt(&mut self) -> Result<Head> {
        let (head, mut exchange) = self.client.get(self.url, &self.held.headers_for_the_rest())?;
        let end_of_part = match (head.status().as_u16(), self.held.continued_by(&head)) {
            (206, Some((end, total))) => {
                self.held.total = Some(total);
                Some(end)
            }
            (206 | 416, _) if self.held.can_resume() => {
                drop(exchange);
                return self.start_over();
            }
            (200..=205, _) => {
                let (total, version) = (*head.body(), headers::version(&head));
                self.held = Held { total, version, length: 0 };
                self.destination.clear()?;
                None
            }
            (status, _) => {
                self.retry_after = headers::retry_after(&head);
                return Err(Error::HttpStatus { url: shown(self.url), status });
            }
        };
        let outcome = self.read_body(&mut exchange);
        self.client.finish(exchange);
        if end_of_part.is_some_and(|end| self.held.length > end) {
            return self.start_over();
        }
        outcome.map(|()| head)
    }

    /// For a server whose part does not fit. With nothing held, it cannot come to this again.
    fn start_over(&mut self) -> Result<Head> {
        self.held = Held::default();
        self.attempt()
    }

    /// Keeps what arrives, even if the rest does not.
    fn read_body(&mut self, body: &mut Exchange) -> Result<()> {
        let (name, options, held) = (shown(self.url), &self.client.options, &mut self.held);
        let size_limit = self.size_limit;
        let total = held.total.map(|total| within_limit(&name, total, size_limit)).transpose()?;
        let progress = Progress { url: &name, received: held.length, total: held.total };
        let mut metered = Metered { body, progress, options, size_limit, failure: None };
        let expected = total.map(|total| total - held.length as usize);
        self.destination.append(&name, &mut metered, expected)?;
        held.length = metered.progress.received;
        let is_short = held.total.is_some_and(|total| held.length < total);
        let failure = metered.failure.or(is_short.then(|| ErrorKind::UnexpectedEof.into()));
        failure.map_or(Ok(()), |cause| Err(Error::reading(&name, cause)))
    }
}

fn may_pass(error: &Error) -> bool {
    use ErrorKind::{
        BrokenPipe, ConnectionAborted, ConnectionRefused, ConnectionReset, TimedOut, UnexpectedEof,
    };
    match error {
        Error::HttpStatus { status, .. } => matches!(status, 408 | 429 | 500 | 502..=504),
        Error::Read { cause, .. } => matches!(
            cause.kind(),
            BrokenPipe
                | ConnectionAborted
                | ConnectionRefused
                | ConnectionReset
                | TimedOut
                | UnexpectedEof
        ),
        _ => false,
    }
}

fn within_limit(url: &str, length: u64, maximum: usize) -> Result<usize> {
    let allowed = usize::try_from(length).ok().filter(|&length| length <= maximum);
    allowed.ok_or_else(|| Error::TooLarge { place: url.to_owned(), maximum, unit: "bytes" })
}

/// A response body that reports its progress and stops at the size limit.
struct Metered<'a> {
    body: &'a mut Exchange,
    progress: Progress<'a>,
    options: &'a HttpOptions,
    size_limit: usize,
    /// Why the body ended early. To the reader it only ends, so that what came before is kept.
    failure: Option<io::Error>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.body.read(buffer).unwrap_or_else(|failure| {
            self.failure.get_or_insert(failure);
            0
        });
        self.progress.received += count as u64;
        within_limit(self.progress.url, self.progress.received, self.size_limit)
            .map_err(io::Error::other)?;
        if let Some(observe) = self.options.on_progress.as_ref().filter(|_| count > 0) {
            observe(self.progress);
        }
        Ok(count)
    }
}
