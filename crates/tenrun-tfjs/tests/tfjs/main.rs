//! Tests of the importer, through the runner.

mod graphs;
mod layers;
mod sweep;

use serde_json::Value as Json;
use tenrun_graph::Graph;
use tenrun_io::ModelArtifacts;
use tenrun_runner::{Model, Options};
use tenrun_tensor::Tensor;
use tenrun_tfjs::Importer;

fn artifacts(topology: Json, weights: &[(&str, Tensor)]) -> ModelArtifacts {
    let mut artifacts = ModelArtifacts::default();
    artifacts.model_topology = Some(topology);
    artifacts.set_weights(weights.iter().map(|(name, tensor)| (*name, tensor))).unwrap();
    artifacts
}

fn import(artifacts: &ModelArtifacts) -> Graph {
    Importer::default().import_artifacts(artifacts).unwrap()
}

fn refusal(artifacts: &ModelArtifacts) -> String {
    Importer::default().import_artifacts(artifacts).unwrap_err().to_string()
}

/// The output called `output`, for one input.
fn run(graph: Graph, input: (&str, Tensor), output: &str) -> Tensor {
    let model = Model::new(graph, &Options::default()).unwrap();
    model.run([input]).unwrap().get(output).unwrap().clone()
}
