//! What a response's headers say about trying again.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use ureq::http::header::{CONTENT_RANGE, DATE, ETAG, HeaderName, LAST_MODIFIED, RETRY_AFTER};

use super::exchange::Head;

pub(super) fn text(head: &Head, name: HeaderName) -> Option<&str> {
    str::from_utf8(head.headers().get(name)?.as_bytes()).ok().map(str::trim)
}

/// How long the server asks to be left alone. A date is read against the server's own clock.
pub(super) fn retry_after(head: &Head) -> Option<Duration> {
    let asked = text(head, RETRY_AFTER).filter(|it| !it.is_empty())?;
    if asked.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(asked.parse().map_or(Duration::MAX, Duration::from_secs));
    }
    let now = text(head, DATE).and_then(|date| httpdate::parse_http_date(date).ok());
    httpdate::parse_http_date(asked).ok()?.duration_since(now.unwrap_or_else(SystemTime::now)).ok()
}

/// The header and value that tell this version of a file from any other. A weak tag does not, as it
/// allows other bytes with the same meaning.
pub(super) fn version(head: &Head) -> Option<(HeaderName, String)> {
    let usable = |name: HeaderName| {
        let value = text(head, name.clone()).filter(|it| it.is_ascii() && !it.starts_with("W/"))?;
        Some((name, value.to_owned()))
    };
    usable(ETAG).or_else(|| usable(LAST_MODIFIED))
}

/// The bytes that a partial response holds, and the length of the whole file.
pub(super) fn content_range(head: &Head) -> Option<(Range<u64>, u64)> {
    let (range, total) = text(head, CONTENT_RANGE)?.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let (first, last, total): (u64, u64, u64) =
        (first.parse().ok()?, last.parse().ok()?, total.parse().ok()?);
    (first <= last && last < total).then(|| (first..last + 1, total))
}
