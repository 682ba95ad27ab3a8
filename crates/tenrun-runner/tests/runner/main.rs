//! The runner, on the two-signature models and on graphs built here.

mod allocation;
mod borrowing;
mod control_flow;
mod failures;
mod outputs;
mod signatures;
mod streaming;

use tenrun_graph::{Builder, Fact, Port, Value};
use tenrun_io::ModelFile;
use tenrun_runner::{Model, Options};
use tenrun_tensor::DType;

fn fixture(name: &str) -> Model {
    let file = ModelFile::open(format!("../../fixtures/signatures/{name}.tflite")).unwrap();
    let graph = tenrun_tflite::Importer::default().import(&file).unwrap();
    Model::new(graph, &Options::default()).unwrap()
}

/// A model whose signature `main` turns a float vector `x` into `y`.
fn built(build: impl FnOnce(&Builder, Value) -> tenrun_graph::Result<Value>) -> Model {
    built_with_outputs(|builder, x| Ok(vec![("y", build(builder, x)?)]))
}

fn built_with_outputs(
    build: impl FnOnce(&Builder, Value) -> tenrun_graph::Result<Vec<(&'static str, Value)>>,
) -> Model {
    let builder = Builder::new();
    let x = builder.input(Fact::ranked(DType::F32, Some(1)));
    let port = |(name, value)| (Port::new(name, &builder.fact(value)), value);
    let outputs = build(&builder, x).unwrap().into_iter().map(port).collect();
    builder.finish_signature("main", vec![port(("x", x))], outputs).unwrap();
    Model::new(builder.finish(Default::default()), &Options::default()).unwrap()
}
