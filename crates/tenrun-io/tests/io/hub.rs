use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;
use tenrun_io::{ModelFile, ModelFolder, OpenOptions, Result};

use crate::server::{Reply, Server, reply, reply_with};
use crate::{ONNX, assert_refused, write};

const COMMIT: &str = "1111111111111111111111111111111111111111";
const LATER_COMMIT: &str = "2222222222222222222222222222222222222222";
/// From `sha256sum` on the model's bytes, and `git hash-object` on `{}`.
const MODEL_HASH: &str = "a39efe2bccdb0ee53ced48f7e730dc468d35d2cc027229381276937515703a02";
const OBJECT_HASH: &str = "9e26dfeeb6e641a33dae4961196235bdb965b21b";

struct Hub {
    cache: TempDir,
    notices: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    fn new() -> Self {
        Self { cache: tempfile::tempdir().unwrap(), notices: Arc::default() }
    }

    /// Without a server, it is offline.
    fn options(&self, server: Option<&Server>) -> OpenOptions {
        let (mut options, notices) = (OpenOptions::default(), self.notices.clone());
        (options.http.use_proxy, options.http.retry_delay) = (false, Default::default());
        (options.hub.endpoint, options.hub.offline) =
            (server.map(|it| it.url("/")), Some(server.is_none()));
        (options.hub.cache, options.hub.token) =
            (Some(self.cache.path().into()), Some("secret".into()));
        options.hub.on_notice =
            Some(Arc::new(move |it: &str| notices.lock().unwrap().push(it.into())));
        options
    }

    fn open(&self, name: &str, server: Option<&Server>) -> Result<ModelFile> {
        ModelFile::open_with(name, &self.options(server))
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.cache.path().join("models--me--net").join(name)
    }

    fn blobs(&self) -> Vec<String> {
        let entries = self.path("blobs").read_dir().into_iter().flatten().flatten();
        entries.map(|it| it.file_name().into_string().unwrap()).collect()
    }
}

fn commit(commit: &str) -> Reply {
    reply(200, json!({"sha": commit}).to_string())
}

fn item(path: &str) -> Value {
    match path.ends_with(".onnx") {
        true => {
            json!({"type": "file", "path": path, "oid": COMMIT, "size": 8, "lfs": {"oid": MODEL_HASH, "size": 8}})
        }
        false => json!({"type": "file", "path": path, "oid": OBJECT_HASH, "size": 2}),
    }
}

fn listing(paths: &[&str]) -> Reply {
    reply(200, Value::from_iter(paths.iter().map(|it| item(it))).to_string())
}

#[test]
fn the_plain_model_is_downloaded_once_into_the_standard_cache() {
    let (hub, files) = (Hub::new(), ["onnx/model.onnx", "onnx/model_q4.onnx", "README.md"]);
    let replies = [
        commit(COMMIT),
        listing(&files),
        reply(200, ONNX),
        commit(COMMIT),
        commit(LATER_COMMIT),
        listing(&files),
    ];
    let server = Server::start(replies.into());
    assert_eq!(hub.open("hf:me/net", Some(&server)).unwrap().blob().to_vec().unwrap(), ONNX);
    assert_eq!(
        server.targets(),
        [
            "/api/models/me/net/revision/main".to_owned(),
            format!("/api/models/me/net/tree/{COMMIT}?recursive=true"),
            format!("/me/net/resolve/{COMMIT}/onnx/model.onnx"),
        ]
    );
    assert_eq!(
        *hub.notices.lock().unwrap(),
        ["hf:me/net: took onnx/model.onnx; it also has onnx/model_q4.onnx"]
    );
    assert_eq!(fs::read_to_string(hub.path("refs/main")).unwrap(), COMMIT);
    #[cfg(unix)]
    assert_eq!(
        fs::read_link(hub.path(&format!("snapshots/{COMMIT}/onnx/model.onnx"))).unwrap(),
        Path::new("../../../blobs").join(MODEL_HASH)
    );
    // Neither the same commit nor another with the same file downloads it again.
    (0..2).for_each(|_| _ = hub.open("hf:me/net", Some(&server)).unwrap());
    assert_eq!((server.requests().len(), hub.blobs()), (6, vec![MODEL_HASH.into()]));
    assert_eq!(fs::read_to_string(hub.path("refs/main")).unwrap(), LATER_COMMIT);
}

#[test]
fn the_cache_serves_offline_and_when_the_server_fails() {
    let hub = Hub::new();
    assert_refused(hub.open("hf:me/net", None), "not in the cache");
    let files = ["tokenizer.json", "modules.json", "model.onnx"];
    let server =
        Server::start(vec![commit(COMMIT), listing(&files), reply(200, ONNX), reply(503, "")]);
    for server in [Some(&server), Some(&server), None] {
        hub.open("hf:me/net/model.onnx", server).unwrap();
    }
    assert!(hub.notices.lock().unwrap()[0].contains("took the cached copy"));
    hub.open(&format!("hf:me/net@{COMMIT}"), Some(&server)).unwrap();
    // A file that was never fetched must not pass for one that the repository lacks.
    let folder = ModelFolder::open("hf:me/net".as_ref(), &hub.options(None)).unwrap();
    assert!(folder.read("config.json").unwrap().is_none());
    assert_refused(folder.read("modules.json"), "hf:me/net/modules.json: it is not in the cache");
}

#[test]
fn a_snapshot_without_a_listing_is_used_as_it_is() {
    let hub = Hub::new();
    write(hub.path(""), "refs/main", COMMIT);
    write(hub.path("snapshots"), &format!("{COMMIT}/onnx/model.onnx"), ONNX);
    hub.open("hf:me/net", None).unwrap();
}

#[test]
fn a_broken_download_leaves_nothing_behind() {
    let cut = || reply_with(200, &["Content-Length: 8"], &ONNX[..5]);
    for (replies, words) in [
        (vec![cut(), cut(), cut()], "cannot read"),
        (vec![reply_with(200, &[], &ONNX[..5])], "checksum"),
        (vec![reply(200, b"12345678")], "checksum"),
        (vec![reply(200, [ONNX, ONNX].concat())], "over the limit of 8 bytes"),
        (vec![reply(401, "")], "set HF_TOKEN"),
    ] {
        let (hub, start) = (Hub::new(), [commit(COMMIT), listing(&["model.onnx"])]);
        let server = Server::start(start.into_iter().chain(replies).collect());
        assert_refused(hub.open("hf:me/net", Some(&server)), words);
        assert!(hub.blobs().is_empty() && !hub.path("snapshots").exists());
        assert_refused(hub.open("hf:me/net", None), "not in the cache");
    }
}

#[test]
fn a_download_goes_on_where_it_broke_off_or_starts_again() {
    let start = || reply_with(200, &["Content-Length: 8", "ETag: \"a\""], &ONNX[..5]);
    for rest in [reply_with(206, &["Content-Range: bytes 5-7/8"], &ONNX[5..]), reply(200, ONNX)] {
        let server = Server::start(vec![commit(COMMIT), listing(&["model.onnx"]), start(), rest]);
        assert_eq!(
            Hub::new().open("hf:me/net", Some(&server)).unwrap().blob().to_vec().unwrap(),
            ONNX
        );
    }
}

#[test]
fn the_token_goes_to_no_other_host() {
    let other = Server::start(vec![reply(200, ONNX)]);
    let link = format!("Link: <{}>; rel=\"next\"", other.url("/tree?cursor=2"));
    let redirect = reply_with(302, &[&format!("Location: {}", other.url("/blob"))], "");
    let pages = [
        reply_with(200, &[&link], json!([item("preprocessor_config.json")]).to_string()),
        listing(&["onnx/model.onnx"]),
    ];
    let server = Server::start(
        [commit(COMMIT)].into_iter().chain(pages).chain([redirect, reply(200, "{}")]).collect(),
    );
    let model = Hub::new();
    let model = (model.open("hf:me/net", Some(&server)).unwrap(), model);
    assert_eq!(model.0.sibling("preprocessor_config.json").unwrap().to_vec().unwrap(), b"{}");
    assert!(server.targets()[2].ends_with("?cursor=2"));
    assert_eq!(server.headers("Authorization"), ["Bearer secret"; 5]);
    assert_eq!(other.headers("Authorization"), ["none"]);
}

#[test]
fn names_cannot_lead_out_of_the_cache() {
    let hub = Hub::new();
    for name in ["hf:net", "hf:../net", "hf:me/net@..", "hf:me/a--b", "hf:me/net?x"] {
        assert_refused(hub.open(name, None), "has the form hf:OWNER/NAME");
    }
    assert_refused(hub.open("hf:me/net/../x", None), "not a path inside");
    let bad_hash = json!([{"type": "file", "path": "model.onnx", "oid": "../x"}]).to_string();
    for (replies, words) in [
        (vec![commit("../x")], "names no commit"),
        (vec![commit(COMMIT), listing(&["../model.onnx"])], "invalid name or hash"),
        (vec![commit(COMMIT), reply(200, bad_hash)], "invalid name or hash"),
    ] {
        assert_refused(hub.open("hf:me/net", Some(&Server::start(replies))), words);
    }
}

#[test]
fn a_repository_without_one_clear_model_says_what_it_has() {
    for (files, words) in [
        (&["a.onnx", "b/c.onnx", "d.onnx"][..], "/a.onnx, /b/c.onnx, /d.onnx"),
        (&["model.safetensors"], "does not hold"),
    ] {
        let server = Server::start(vec![commit(COMMIT), listing(files)]);
        assert_refused(Hub::new().open("hf:me/net", Some(&server)), words);
    }
}
