use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use tenrun_io::{Error, HttpOptions};
use tenrun_tensor::{CancelToken, Classified, ErrorKind, Interrupt};

use crate::http::open;
use crate::server::{Reply, Server, reply, reply_with};
use crate::{ONNX, assert_refused};

const TAG: &str = "ETag: \"one\"";
const DATE: &str = "Sun, 06 Nov 1994 08:49:37 GMT";
/// The file in another version, which differs in both halves.
const CHANGED: &[u8] = b"\x08\x09\x3a\x00\x42\x02\x10\x12";
const STALLED: &[u8] = b"HTTP/1.1 200 X\r\nETag: \"one\"\r\nContent-Length: 8\r\n\r\n\x08\x08\x3a";
/// Far less than any timeout that these tests leave in force.
const PROMPTLY: Duration = Duration::from_secs(20);

/// The first three bytes of the eight.
fn cut(version: &str) -> Reply {
    reply_with(200, &[version, "Content-Length: 8"], &ONNX[..3])
}

fn part(version: &str, range: &str, bytes: &[u8]) -> Reply {
    reply_with(206, &[version, &format!("Content-Range: bytes {range}")], bytes)
}

fn content(server: &Server, adjust: impl FnOnce(&mut HttpOptions)) -> Vec<u8> {
    open(server, adjust).unwrap().blob().to_vec().unwrap()
}

#[test]
fn a_retry_waits_as_long_as_the_server_asks() {
    let later = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
    let by_the_servers_clock =
        [&format!("Date: {DATE}")[..], "Retry-After: Sun, 06 Nov 1994 08:49:38 GMT"];
    for (status, headers) in [(429, &["Retry-After: 1"][..]), (503, &by_the_servers_clock)] {
        let server = Server::start(vec![reply_with(status, headers, ""), reply(200, ONNX)]);
        let start = Instant::now();
        assert_eq!(content(&server, |_| {}), ONNX);
        assert!(start.elapsed() >= Duration::from_secs(1), "{headers:?}");
    }
    for asked in ["3600", "99999999999999999999999", &later] {
        let busy = reply_with(503, &[&format!("Retry-After: {asked}")], "");
        assert_refused(open(&Server::start(vec![busy, reply(200, ONNX)]), |_| {}), "status 503");
    }
}

#[test]
fn a_download_resumes_for_as_long_as_it_gains() {
    let modified = format!("Last-Modified: {DATE}");
    for (version, condition) in [(TAG, "\"one\""), (&modified, DATE)] {
        let server = Server::start(vec![
            cut(version),
            part(version, "3-7/8", &ONNX[3..4]),
            part(version, "4-5/8", &ONNX[4..6]),
            part(version, "6-7/8", &ONNX[6..]),
        ]);
        let (note, noted) = std::sync::mpsc::channel();
        let found = content(&server, |http| {
            http.retries = 1;
            http.on_progress = Some(Arc::new(move |at| _ = note.send((at.received, at.total))));
        });
        assert_eq!(found, ONNX);
        assert_eq!(server.headers("Range"), ["none", "bytes=3-", "bytes=4-", "bytes=6-"]);
        assert_eq!(server.headers("If-Range")[1..], [condition; 3]);
        let progress = Vec::from_iter(noted.try_iter());
        assert!(progress.is_sorted() && progress.ends_with(&[(8, Some(8))]), "{progress:?}");
    }
}

#[test]
fn a_resumed_download_keeps_its_range_across_a_redirect() {
    let store = Server::start(vec![cut(TAG), part(TAG, "3-7/8", &ONNX[3..])]);
    let moved = || reply_with(302, &[&format!("Location: {}", store.url("/blob"))], "");
    assert_eq!(content(&Server::start(vec![moved(), moved()]), |_| {}), ONNX);
    assert_eq!(store.headers("Range"), ["none", "bytes=3-"]);
}

#[test]
fn two_versions_of_a_file_are_never_joined() {
    let server = Server::start(vec![cut(TAG), reply(200, CHANGED)]);
    assert_eq!(content(&server, |_| {}), CHANGED);

    for wrong in [
        part("ETag: \"two\"", "3-7/8", &CHANGED[3..]),
        part(TAG, "2-7/8", &CHANGED[2..]),
        part(TAG, "3-8/9", &[0; 6]),
        part(TAG, "3-7/8", &[0; 6]),
        reply(416, ""),
    ] {
        let server = Server::start(vec![cut(TAG), wrong, reply(200, CHANGED)]);
        assert_eq!(content(&server, |_| {}), CHANGED);
        assert_eq!(server.headers("Range"), ["none", "bytes=3-", "none"]);
    }
    for unsure in ["ETag: W/\"one\"", "Server: plain"] {
        let server = Server::start(vec![cut(unsure), reply(200, CHANGED)]);
        assert_eq!(content(&server, |_| {}), CHANGED);
        assert_eq!(server.headers("Range"), ["none"; 2]);
    }
    let unasked = Server::start(vec![part(TAG, "0-7/16", ONNX)]);
    assert_refused(open(&unasked, |http| http.retries = 0), "status 206");
}

#[test]
fn a_stalled_body_is_given_up_and_resumed() {
    let server = Server::start(vec![
        Reply::Stall(STALLED),
        Reply::Stall(STALLED),
        part(TAG, "3-7/8", &ONNX[3..]),
    ]);
    let impatient = |http: &mut HttpOptions| {
        (http.response_timeout, http.timeout) = (Duration::from_secs(2), PROMPTLY)
    };
    let start = Instant::now();
    let outcome = open(&server, |http| {
        impatient(http);
        http.retries = 0
    });
    assert!(
        matches!(outcome, Err(Error::Read { cause, .. }) if cause.kind() == std::io::ErrorKind::TimedOut)
    );
    assert!(start.elapsed() < PROMPTLY);
    assert_eq!(content(&server, impatient), ONNX);
}

#[test]
fn cancelling_ends_any_wait_and_hangs_up() {
    let busy = reply_with(503, &["Retry-After: 50"], "");
    for waiting in [Reply::Stall(b""), Reply::Stall(STALLED), busy] {
        let (server, token) =
            (Server::start(vec![waiting, reply(200, ONNX)]), CancelToken::default());
        let start = Instant::now();
        let outcome = thread::scope(|scope| {
            scope.spawn(|| {
                while server.requests().is_empty() {
                    thread::sleep(Duration::from_millis(50));
                }
                token.cancel();
            });
            Interrupt::on(token.clone()).scope(|| open(&server, |http| http.timeout = 2 * PROMPTLY))
        });
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
        // The server answers again only once the first connection has been closed.
        assert_eq!(content(&server, |_| {}), ONNX);
        assert!(start.elapsed() < PROMPTLY);
    }
}
