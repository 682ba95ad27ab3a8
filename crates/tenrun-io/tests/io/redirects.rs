use tenrun_io::{HttpOptions, ModelFile, OpenOptions};

use crate::http::open;
use crate::server::{Reply, Server, reply, reply_with};
use crate::{ONNX, assert_refused};

const SECRETS: [&str; 3] = ["Authorization", "X-Api-Key", "Cookie"];

fn redirect(status: u16, to: &str) -> Reply {
    reply_with(status, &[&format!("Location: {to}"), "Content-Length: 0"], "")
}

fn with_secrets(http: &mut HttpOptions) {
    http.headers.extend(SECRETS.map(|name| (name.into(), "secret".into())));
}

#[test]
fn headers_follow_a_redirect_within_the_origin() {
    let server = Server::start_with(|origin| {
        let relative = [301, 302, 303, 307].map(|status| redirect(status, "next/"));
        relative
            .into_iter()
            .chain([redirect(308, &format!("{origin}/last")), reply(200, ONNX)])
            .collect()
    });
    open(&server, with_secrets).unwrap();
    assert_eq!(server.targets()[4..], ["/m/next/next/next/next/", "/last"]);
    for name in SECRETS {
        assert_eq!(server.headers(name), ["secret"; 6], "{name}");
    }
}

#[test]
fn headers_reach_no_other_origin_and_do_not_come_back_from_one() {
    let mut other = None;
    let server = Server::start_with(|origin| {
        let hops = vec![redirect(302, "/again"), redirect(302, &format!("{origin}/private"))];
        vec![redirect(302, &other.insert(Server::start(hops)).url("/cdn")), reply(200, ONNX)]
    });
    open(&server, with_secrets).unwrap();
    for name in SECRETS {
        assert_eq!(other.as_ref().unwrap().headers(name), ["none"; 2], "{name}");
        assert_eq!(server.headers(name), ["secret", "none"], "{name}");
    }
}

#[test]
fn a_password_in_the_url_stays_with_its_origin() {
    let other = Server::start(vec![reply(200, ONNX)]);
    let server = Server::start_with(|origin| {
        vec![redirect(302, &format!("{origin}/moved")), redirect(302, &other.url("/cdn"))]
    });
    let mut options = OpenOptions::default();
    options.http.use_proxy = false;
    let url = server.url("/model.onnx").replace("//", "//user:pass@");
    ModelFile::open_with(url, &options).unwrap();
    assert_eq!(server.headers("Authorization"), ["Basic dXNlcjpwYXNz"; 2]);
    assert_eq!(other.headers("Authorization"), ["none"]);
}

#[test]
fn endless_and_foreign_redirects_are_refused() {
    let server = Server::start((0..11).map(|_| redirect(302, "/round")).collect());
    assert_refused(open(&server, |_| {}), "over the limit of 10 redirects");
    let server = Server::start(vec![redirect(302, "file:///model.onnx"), reply(302, "")]);
    assert_refused(open(&server, |_| {}), "must begin with http:// or https://");
    assert_refused(open(&server, |_| {}), "status 302");
}
