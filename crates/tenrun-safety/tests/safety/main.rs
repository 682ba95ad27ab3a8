//! The promise of `docs/security.md`, tested from outside.

mod cache;
mod cap;
mod damage;
mod device;
mod hostile;
mod keeping;
mod limits;
mod memory;
mod misfits;
mod onnx;
#[cfg(unix)]
mod pacing;
mod random;
mod random_graphs;
mod round_trips;
mod threads;
mod time;
mod validation;
mod weights;

use tenrun::io::{Format, MemorySource, ModelFile};
use tenrun::{Error, ErrorKind, Limits, Loader, Model, Tensor};
use tenrun_graph::Graph;
use tenrun_safety::Sample;

fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

/// On one thread, where the cap sees all of its memory.
fn load(model: &[u8], limits: Limits) -> tenrun::Result<Model> {
    let file = ModelFile::from_bytes(model.to_vec()).map_err(tenrun::custom::Error::from)?;
    Loader::new().threads(1).limits(limits).load(&file)
}

fn import(sample: &Sample) -> Option<Graph> {
    let files = MemorySource::new().with("model", sample.model.clone());
    let file =
        ModelFile::from_source(files.with("weights", sample.weights.clone()), "model").ok()?;
    match file.format() {
        Format::Onnx => tenrun::onnx::Importer::default().import(&file).ok(),
        Format::Tflite => tenrun_tflite::Importer::default().import(&file).ok(),
        _ => tenrun_tfjs::Importer::default().import(&file).ok(),
    }
}

fn run(model: &Model, x: impl Into<Tensor>) -> tenrun::Result<Tensor> {
    Ok(model.run([("x", x.into())])?[0].clone())
}

#[track_caller]
fn assert_meets<T>(outcome: Result<T, Error>, limit: &str) {
    let Err(error) = outcome else { panic!("the {limit} limit was not met") };
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    assert!(error.to_string().contains(&format!("{limit} limit")), "{error}");
}
