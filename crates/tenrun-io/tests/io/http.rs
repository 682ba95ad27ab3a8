use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenrun_io::{
    Error, HttpHandler, HttpOptions, IoHandler, ModelFile, OpenOptions, Result, Router,
};
use tenrun_tensor::{Classified, ErrorKind, Interrupt};

use crate::handlers::artifacts_of;
use crate::server::{Reply, Server, reply};
use crate::{ONNX, assert_refused, first_weight, float_bytes, model_json, with_memory};

const PARTIAL: &[u8] = b"HTTP/1.1 200 X\r\nContent-Length: 8\r\n\r\n\x08\x08";

fn options(adjust: impl FnOnce(&mut HttpOptions)) -> OpenOptions {
    let mut options = OpenOptions::default();
    options.http.use_proxy = false;
    options.http.retry_delay = Duration::ZERO;
    adjust(&mut options.http);
    options
}

pub fn open(server: &Server, adjust: impl FnOnce(&mut HttpOptions)) -> Result<ModelFile> {
    ModelFile::open_with(server.url("/m/model.onnx?key=secret"), &options(adjust))
}

#[test]
fn shards_come_from_beside_the_model_with_its_query_and_headers() {
    let (json, data) =
        (model_json(&["./a.bin", "sub/b #1.bin"]).to_string(), float_bytes(&[1.0, 2.0]));
    let server =
        Server::start(vec![reply(200, &json), reply(200, &data[..5]), reply(200, &data[5..])]);
    let finished = Arc::new(Mutex::new(Vec::new()));
    let log = finished.clone();
    let router = Router::new(options(|http| {
        http.headers.push(("Authorization".into(), "Bearer t".into()));
        http.on_progress = Some(Arc::new(move |at| {
            log.lock().unwrap().extend(at.total.filter(|&it| it == at.received))
        }));
    }));
    let artifacts =
        router.handler(&server.url("/v1/model.json?x=a/b#top")).unwrap().load().unwrap();
    assert_eq!(first_weight(&artifacts), [1.0, 2.0]);
    assert_eq!(
        server.targets(),
        ["/v1/model.json?x=a/b", "/v1/a.bin?x=a/b", "/v1/sub/b%20%231.bin?x=a/b"]
    );
    assert!(
        server.requests().iter().all(|request| request.header("authorization") == Some("Bearer t"))
    );
    assert_eq!(*finished.lock().unwrap(), [json.len() as u64, 5, 3]);
}

#[test]
fn a_sibling_is_downloaded_once_and_stays_under_the_prefix() {
    let server = Server::start(vec![reply(200, ONNX), reply(200, "data"), reply(404, "")]);
    let file =
        open(&server, |http| http.weight_path_prefix = Some(server.url("/weights/"))).unwrap();
    for _ in 0..2 {
        assert_eq!(file.sibling("w").unwrap().to_vec().unwrap(), b"data");
    }
    for name in ["../w", ".\t./w", "/w", &server.url("/w")] {
        assert!(matches!(file.sibling(name), Err(Error::OutsideFolder { .. })), "{name}");
    }
    assert_refused(file.sibling("%2e%2e/w"), "status 404");
    assert_eq!(
        server.targets()[1..],
        ["/weights/w?key=secret", "/weights/%252e%252e/w?key=secret"]
    );
}

#[test]
fn passing_failures_are_retried_and_redirects_followed() {
    let redirect = Reply::Raw(
        b"HTTP/1.1 302 X\r\nConnection: close\r\nContent-Length: 0\r\nLocation: /new\r\n\r\n"
            .into(),
    );
    let server =
        Server::start(vec![reply(503, ""), Reply::Raw(PARTIAL.into()), redirect, reply(200, ONNX)]);
    assert_eq!(open(&server, |_| {}).unwrap().blob().to_vec().unwrap(), ONNX);
    assert_eq!(server.targets()[3], "/new");
}

#[test]
fn retries_are_bounded_and_errors_hide_the_query() {
    for (status, attempts) in [(500, 3), (404, 1)] {
        let server = Server::start((0..attempts).map(|_| reply(status, "")).collect());
        let expected =
            format!("{} answered with HTTP status {status}", server.url("/m/model.onnx"));
        assert_eq!(open(&server, |_| {}).unwrap_err().to_string(), expected);
        assert_eq!(server.requests().len(), attempts);
    }
}

#[test]
fn size_limits_hold_whether_or_not_the_length_is_stated() {
    let unstated = || Reply::Raw([b"HTTP/1.1 200 X\r\nConnection: close\r\n\r\n", ONNX].concat());
    let huge = Reply::Stall(b"HTTP/1.1 200 X\r\nContent-Length: 1000000\r\n\r\n");
    let server = Server::start(vec![reply(200, ONNX), unstated(), unstated(), huge]);
    for _ in 0..2 {
        assert!(matches!(
            open(&server, |http| http.size_limit = 7),
            Err(Error::TooLarge { maximum: 7, .. })
        ));
    }
    assert!(open(&server, |http| http.size_limit = 8).is_ok());
    assert_eq!(
        with_memory(100_000, || open(&server, |_| {})).unwrap_err().kind(),
        ErrorKind::Limit
    );
}

#[test]
fn a_stalled_server_times_out() {
    let moment = Duration::from_millis(100);
    for sent in [&b""[..], PARTIAL] {
        let server = Server::start(vec![Reply::Stall(sent), Reply::Stall(sent)]);
        let outcome = open(&server, |http| (http.timeout, http.retries) = (moment, 0));
        assert!(
            matches!(outcome, Err(Error::Read { cause, .. }) if cause.kind() == std::io::ErrorKind::TimedOut)
        );
        assert_refused(Interrupt::after(moment).scope(|| open(&server, |_| {})), "deadline");
    }
}

#[test]
fn a_save_posts_two_parts_once() {
    let redirect =
        Reply::Raw(b"HTTP/1.1 302 X\r\nContent-Length: 0\r\nLocation: /login\r\n\r\n".into());
    let server = Server::start(vec![reply(200, ""), reply(503, ""), redirect]);
    let handler = HttpHandler::new(&server.url("/upload")).with_options(options(|_| {}));
    let artifacts = artifacts_of(&[2.0, 0.0]);
    assert_eq!(handler.save(&artifacts).unwrap().weight_data_bytes, 8);
    assert_refused(handler.save(&artifacts), "status 503");
    assert_refused(handler.save(&artifacts), "status 302");

    let request = &server.requests()[0];
    assert!(request.head.starts_with("POST /upload "));
    let boundary = request
        .header("content-type")
        .unwrap()
        .strip_prefix("multipart/form-data; boundary=")
        .unwrap();
    let part = |name, media, body| {
        format!(
            "--B\r\nContent-Disposition: form-data; name=\"{name}\"; filename=\"{name}\"\r\nContent-Type: application/{media}\r\n\r\n{body}\r\n"
        )
    };
    let weights = r#"[{"name":"w","shape":[2],"dtype":"float32"}]"#;
    let manifest = format!(r#"[{{"paths":["./model.weights.bin"],"weights":{weights}}}]"#);
    let json = format!(r#"{{"modelTopology":{{"node":[]}},"weightsManifest":{manifest}}}"#);
    let expected = part("model.json", "json", json)
        + &part("model.weights.bin", "octet-stream", "\0\0\0@\0\0\0\0".to_owned())
        + "--B--\r\n";
    assert_eq!(String::from_utf8_lossy(&request.body).replace(boundary, "B"), expected);
}
