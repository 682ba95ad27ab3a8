use std::path::Path;

use serde_json::{Value, json};
use tenrun_io::{Blob, Error, FileHandler, IoHandler, MemoryHandler, ModelArtifacts, Router};
use tenrun_tensor::Tensor;

use crate::{assert_refused, first_weight, float_bytes, model_json, write};

pub fn artifacts_of(values: &[f32]) -> ModelArtifacts {
    let mut artifacts = ModelArtifacts::default();
    artifacts.model_topology = Some(json!({ "node": [] }));
    artifacts.set_weights([("w", &Tensor::from(values.to_vec()))]).unwrap();
    artifacts
}

fn files_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = folder.as_ref().read_dir().unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn groups_and_shards_join_in_listed_order_even_inside_a_value() {
    let folder = tempfile::tempdir().unwrap();
    let mut json = model_json(&["./shard2", "shard10"]);
    let second =
        json!({ "paths": ["sub/a"], "weights": [{ "name": "b", "shape": [], "dtype": "bool" }] });
    json["weightsManifest"].as_array_mut().unwrap().push(second);
    let data = float_bytes(&[0.1, 0.2]);
    for (name, bytes) in [("shard2", &data[..3]), ("shard10", &data[3..]), ("sub/a", &[1])] {
        write(&folder, name, bytes);
    }
    let artifacts = FileHandler::new(write(&folder, "m.json", json.to_string())).load().unwrap();
    assert_eq!(first_weight(&artifacts), [0.1, 0.2]);
    assert_eq!(
        artifacts.weights().unwrap()[1].decode().unwrap().as_slice::<bool>().unwrap(),
        [true]
    );
}

#[test]
fn every_field_survives_a_load_and_a_save() {
    let folder = tempfile::tempdir().unwrap();
    let quantization = json!({ "dtype": "uint8", "scale": 0.003_921_568_859_368_563, "min": -0.1 });
    let json = json!({
        "format": "graph-model", "generatedBy": "2.19", "convertedBy": "converter", "modelTopology": { "node": [] },
        "signature": { "inputs": { "z": {}, "a": {} } }, "userDefinedMetadata": { "labels": ["é"] },
        "modelInitializer": { "node": [1] }, "initializerSignature": { "outputs": {} }, "trainingConfig": { "loss": "mse" },
        "weightsManifest": [{
            "paths": ["group1-shard1of1.bin"],
            "weights": [{ "name": "w", "shape": [1], "dtype": "float32", "quantization": quantization, "group": "optimizer" }],
        }],
    });
    write(&folder, "group1-shard1of1.bin", [7]);
    let artifacts =
        FileHandler::new(write(&folder, "model.json", json.to_string())).load().unwrap();
    FileHandler::new(folder.path().join("new/copy")).save(&artifacts).unwrap();
    let saved: Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("new/copy/model.json")).unwrap())
            .unwrap();
    assert_eq!(saved.to_string(), json.to_string());
}

#[test]
fn a_save_is_sharded_and_replaces_the_earlier_shards() {
    let folder = tempfile::tempdir().unwrap();
    let handler = FileHandler::new(folder.path()).with_shard_size(5.try_into().unwrap());
    let info = handler.save(&artifacts_of(&[1.0, 2.0])).unwrap();
    let specs = r#"[{"name":"w","shape":[2],"dtype":"float32"}]"#;
    assert_eq!(
        (info.model_topology_bytes, info.weight_specs_bytes, info.weight_data_bytes),
        (11, specs.len(), 8)
    );
    assert_eq!(files_in(&folder), ["group1-shard1of2.bin", "group1-shard2of2.bin", "model.json"]);

    handler.save(&handler.load().unwrap()).unwrap();
    assert_eq!(files_in(&folder), ["group2-shard1of2.bin", "group2-shard2of2.bin", "model.json"]);
    assert_eq!(first_weight(&handler.load().unwrap()), [1.0, 2.0]);
}

#[test]
fn a_save_removes_neither_other_files_nor_another_models_shards() {
    let folder = tempfile::tempdir().unwrap();
    write(&folder, "model.json", model_json(&["weights.bin", "notes.txt"]).to_string());
    write(&folder, "backup.json", model_json(&["./weights.bin"]).to_string());
    write(&folder, "weights.bin", [0; 8]);
    write(&folder, "notes.txt", "");
    FileHandler::new(folder.path()).save(&ModelArtifacts::default()).unwrap();
    assert_eq!(files_in(&folder), ["backup.json", "model.json", "notes.txt", "weights.bin"]);
}

#[test]
fn a_save_that_fails_midway_leaves_the_earlier_model() {
    let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let handler = FileHandler::new(folder.path()).with_shard_size(4.try_into().unwrap());
    handler.save(&artifacts_of(&[1.0, 2.0])).unwrap();
    let before = files_in(&folder);

    let weight_data = Blob::open(write(&elsewhere, "data", [0; 8])).unwrap();
    write(&elsewhere, "data", [0; 6]);
    for (data, problem) in [(weight_data, "changed"), (b"ab".into(), "cut short")] {
        let mut artifacts = artifacts_of(&[0.0; 2]);
        artifacts.weight_data = data;
        assert_refused(handler.save(&artifacts), problem);
    }
    assert_eq!(files_in(&folder), before);
    assert_eq!(first_weight(&handler.load().unwrap()), [1.0, 2.0]);
}

#[test]
fn memory_holds_the_last_model_saved() {
    assert_refused(MemoryHandler::default().load(), "it is empty");
    let handler = MemoryHandler::from(artifacts_of(&[1.0]));
    assert_eq!(first_weight(&handler.load().unwrap()), [1.0]);
    handler.clone().save(&artifacts_of(&[2.0])).unwrap();
    assert_eq!(first_weight(&handler.load().unwrap()), [2.0]);
}

#[test]
fn the_router_takes_paths_file_urls_and_registered_schemes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    let mut router = Router::default();
    router.handler(&format!("file://{path}")).unwrap().save(&artifacts_of(&[3.0])).unwrap();
    assert_eq!(first_weight(&router.handler(path).unwrap().load().unwrap()), [3.0]);
    assert!(matches!(router.handler("cache://m"), Err(Error::NoHandler { .. })));

    let route = |location: &str| {
        let handler: Box<dyn IoHandler> = Box::new(MemoryHandler::from(artifacts_of(&[4.0])));
        location.starts_with("cache://").then_some(handler)
    };
    router.register(route);
    assert_eq!(first_weight(&router.handler("cache://m").unwrap().load().unwrap()), [4.0]);
    router.register(route);
    assert!(matches!(router.handler("cache://m"), Err(Error::SeveralHandlers { count: 2, .. })));
}
