//! Names, custom layers and faulty files of layers models.

use serde_json::json;
use tenrun_graph::Lowering;
use tenrun_io::{MemorySource, ModelFile, WeightSpec, WeightType};
use tenrun_ops::Build;
use tenrun_opset::rule_in;

use super::*;

/// A `Sequential` in the form of Keras 2.1, which takes `first_input`.
fn sequential(class: &str, mut config: Json) -> Json {
    config["name"] = json!("first");
    config["batch_input_shape"] = json!([null, 1]);
    let last = json!({ "class_name": "ReLU", "config": { "name": "last", "max_value": { "type": "ndarray", "value": 6.0 } } });
    json!({ "class_name": "Sequential", "config": [{ "class_name": class, "config": config }, last] })
}

fn matrix(value: f32) -> Tensor {
    Tensor::new([1, 1], [value]).unwrap()
}

/// Computes `2 x + 1`.
fn dense([kernel, bias]: [&str; 2]) -> ModelArtifacts {
    artifacts(
        sequential("Dense", json!({})),
        &[(bias, Tensor::from([1.0f32])), (kernel, matrix(2.0))],
    )
}

#[test]
fn weights_are_found_under_each_kind_of_name() {
    for names in [
        ["first/kernel", "first/bias"],
        ["model/first/kernel", "model/first/bias"],
        ["first/0", "first/1"],
    ] {
        assert_eq!(run(import(&dense(names)), ("first_input", matrix(2.0)), "last"), matrix(5.0));
    }
}

#[test]
fn an_inner_layer_can_be_fetched() {
    let mut graph = import(&dense(["first/kernel", "first/bias"]));
    graph.fetch(&["first"]).unwrap();
    assert_eq!(run(graph, ("first_input", matrix(4.0)), "first"), matrix(9.0));
}

#[test]
fn only_an_optimizer_may_leave_a_weight_unused() {
    let mut model = artifacts(sequential("Dropout", json!({})), &[("moment", Tensor::scalar(1))]);
    assert!(refusal(&model).contains(r#"no layer uses the weight "moment""#));
    let mut spec = WeightSpec::new("moment", WeightType::Int32, []);
    spec.group = Some("optimizer".into());
    model.weight_specs = vec![spec];
    assert_eq!(run(import(&model), ("first_input", matrix(7.0)), "last"), matrix(6.0));
}

#[test]
fn a_custom_layer_gets_its_weights_after_its_inputs() {
    let model =
        artifacts(sequential("Affine", json!({ "shift": 0.5 })), &[("first/gain", matrix(3.0))]);
    let lowering = Lowering::new(|builder, layer| {
        let (inputs, shift) =
            (layer.given_inputs(), builder.constant(layer.attribute("shift")?.clone()));
        Ok(vec![builder.add(builder.div(inputs[0], inputs[1])?, shift)?])
    });
    let mut importer = Importer::default();
    importer.insert(rule_in(Importer::LAYERS, "Affine", .., lowering));
    let graph = importer.import_artifacts(&model).unwrap();
    assert_eq!(run(graph, ("first_input", matrix(6.0)), "last"), matrix(2.5));
}

#[test]
fn a_model_with_an_unknown_layer_is_described_despite_a_byte_order_mark() {
    let json = json!({ "modelTopology": sequential("Lambda", json!({})) });
    let text = format!("\u{feff}{json:#}").replace('\n', "\r\n");
    let file = ModelFile::from_source(
        MemorySource::new().with("model.json", text.into_bytes()),
        "model.json",
    );
    let summary = Importer::default().describe(&file.unwrap()).unwrap();
    assert_eq!(summary.unsupported, ["Lambda"]);
    assert_eq!(summary.signatures[0].inputs[0].to_string(), "first_input (float32[?, 1])");
}

/// One operation on the input `x`, as Keras 3 saves it in HDF5.
fn operation(class: &str, config: Json, constants: Json) -> ModelArtifacts {
    let x = json!({ "class_name": "__keras_tensor__", "config": { "keras_history": ["x", 0, 0] } });
    let arguments = [&[x][..], constants.as_array().unwrap()].concat();
    let layers = json!([
        { "class_name": "InputLayer", "name": "x", "config": { "batch_shape": [null, 1] } },
        { "class_name": class, "name": "y", "config": config, "inbound_nodes": [{ "args": arguments }] },
    ]);
    let config =
        json!({ "layers": layers, "input_layers": ["x", 0, 0], "output_layers": ["y", 0, 0] });
    artifacts(json!({ "class_name": "Functional", "config": config }), &[])
}

#[test]
fn what_an_operation_does_not_handle_is_refused_by_name() {
    let cases = [
        ("Cholesky", json!({}), json!([]), "ops.Cholesky"),
        ("Max", json!({ "initial": 3 }), json!([]), r#"(ops.Max): the argument "initial""#),
        ("Softmax", json!({ "axis": null }), json!([]), r#""axis" must not be null"#),
        ("Cast", json!({ "dtype": "uint8" }), json!([]), r#"the type "uint8""#),
        ("Add", json!({}), json!([{ "a": 1 }]), "nor an array of numbers"),
        ("GetItem", json!({}), json!([[[0, 0]]]), "an index must be one integer"),
    ];
    for (class, config, constants, cause) in cases {
        let message = refusal(&operation(class, config, constants));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_custom_layer_that_looks_like_an_operation_keeps_its_rule() {
    let double = Lowering::new(|builder, layer| Ok(vec![builder.mul(layer.given_inputs()[0], 2)?]));
    let mut importer = Importer::default();
    importer.insert(rule_in(Importer::LAYERS, "Double", .., double));
    let import = |constants| importer.import_artifacts(&operation("Double", json!({}), constants));
    assert_eq!(run(import(json!([])).unwrap(), ("x", matrix(3.0)), "y"), matrix(6.0));
    assert!(import(json!([5])).unwrap_err().to_string().contains("must be a tensor, but is 5"));
}

#[test]
fn refusals_name_their_cause() {
    let cases = [
        ("Dense", json!({}), r#"layer "first" (Dense): the manifest has no weight "first/kernel""#),
        (
            "Activation",
            json!({ "activation": "sparsemax" }),
            r#"option "activation" is "sparsemax""#,
        ),
        ("MaxPooling1D", json!({ "padding": "full" }), r#"option "padding" is "full""#),
        ("RepeatVector", json!({ "n": -1 }), r#"option "n" must be a size, but is -1"#),
    ];
    for (class, config, cause) in cases {
        let message = refusal(&artifacts(sequential(class, config), &[]));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_dictionary_of_inputs_keeps_the_order_of_the_file() {
    let input = |name| json!({ "class_name": "InputLayer", "name": name, "config": { "batch_input_shape": [null, 1] } });
    let (layers, ports) =
        (json!([input("a"), input("z")]), r#"{"z": ["z", 0, 0], "a": ["a", 0, 0]}"#);
    let text = format!(
        r#"{{"modelTopology": {{"class_name": "Functional",
            "config": {{"layers": {layers}, "input_layers": {ports}, "output_layers": {ports}}}}}}}"#
    );
    let graph =
        Importer::default().import(&ModelFile::from_bytes(text.into_bytes()).unwrap()).unwrap();
    let signature = graph.signatures().next().unwrap();
    for ports in [&signature.inputs, &signature.outputs] {
        assert_eq!(Vec::from_iter(ports.iter().map(|port| &port.name)), ["z", "a"]);
    }
}
