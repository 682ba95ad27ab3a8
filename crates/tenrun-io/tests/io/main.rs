//! Tests of the public API, on files and servers that they set up themselves.

#[cfg(feature = "archives")]
mod archives;
mod blobs;
mod bundle;
mod folders;
mod formats;
mod handlers;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "hub")]
mod hub;
#[cfg(feature = "http")]
mod redirects;
#[cfg(feature = "http")]
mod retries;
#[cfg(feature = "http")]
mod server;
mod weights;

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tenrun_io::{ModelArtifacts, Result};
use tenrun_tensor::{Budget, Limits};

/// An IR version, an empty graph and an operator set import.
const ONNX: &[u8] = b"\x08\x08\x3a\x00\x42\x02\x10\x11";
const TFLITE: &[u8] = b"\x1c\0\0\0TFL3\0\0\0\0";

/// A model whose one weight is two floats.
fn model_json(paths: &[&str]) -> Value {
    json!({
        "modelTopology": { "node": [] },
        "weightsManifest": [{ "paths": paths, "weights": [{ "name": "w", "shape": [2], "dtype": "float32" }] }],
    })
}

fn float_bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn first_weight(artifacts: &ModelArtifacts) -> Vec<f32> {
    artifacts.weights().unwrap()[0].decode().unwrap().as_slice().unwrap().to_vec()
}

fn write(folder: impl AsRef<Path>, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.as_ref().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path
}

fn with_memory<R>(bytes: usize, work: impl FnOnce() -> R) -> R {
    let mut limits = Limits::default();
    limits.memory = bytes;
    Budget::new(limits).scope(work)
}

#[track_caller]
fn assert_refused(outcome: Result<impl Debug>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
