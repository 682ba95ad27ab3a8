//! Signatures, initializers, custom operators and faulty files of graph models.

use serde_json::json;
use tenrun_graph::{ErrorKind, Lowering};
use tenrun_ops::Build;
use tenrun_opset::rule;

use super::*;

fn placeholder(name: &str, dtype: &str) -> Json {
    json!({ "name": name, "op": "Placeholder", "attr": { "dtype": { "type": dtype } } })
}

fn node(name: &str, operator: &str, inputs: &[&str]) -> Json {
    json!({ "name": name, "op": operator, "input": inputs })
}

fn graph(nodes: impl IntoIterator<Item = Json>) -> ModelArtifacts {
    let nodes: Vec<_> = [placeholder("x", "DT_FLOAT")].into_iter().chain(nodes).collect();
    artifacts(json!({ "node": nodes }), &[])
}

fn negated_square() -> ModelArtifacts {
    graph([node("negated", "Neg", &["square"]), node("square", "Square", &["x:0"])])
}

fn three() -> Tensor {
    Tensor::from([3.0f32])
}

#[test]
fn without_a_signature_the_outputs_are_what_nothing_reads() {
    assert_eq!(run(import(&negated_square()), ("x", three()), "negated"), Tensor::from([-9.0f32]));
}

#[test]
fn an_inner_node_can_be_fetched() {
    let mut graph = import(&negated_square());
    graph.fetch(&["square"]).unwrap();
    assert_eq!(run(graph, ("x", three()), "square"), Tensor::from([9.0f32]));
}

#[test]
fn the_signature_in_the_metadata_wins_and_its_outputs_can_be_renamed() {
    let mut model = negated_square();
    model.signature = Some(json!({ "outputs": { "negated": {} } }));
    model.user_defined_metadata = Some(json!({
        "signature": { "inputs": { "side:0": { "name": "x:0" } }, "outputs": { "y": { "name": "square:0" } } },
        "structuredOutputKeys": ["area"],
    }));
    assert_eq!(run(import(&model), ("side", three()), "area"), Tensor::from([9.0f32]));
}

#[test]
fn an_inner_node_can_be_an_input() {
    let mut model = graph([node("decoded", "DecodeJpeg", &["x"]), node("y", "Neg", &["decoded"])]);
    model.signature = Some(json!({ "inputs": { "decoded": { "dtype": "DT_FLOAT" } } }));
    assert_eq!(run(import(&model), ("decoded", three()), "y"), Tensor::from([-3.0f32]));
}

#[test]
fn the_initializer_hands_a_table_to_the_graph() {
    let main = json!({ "node": [
        placeholder("words", "DT_STRING"),
        placeholder("handle", "DT_RESOURCE"),
        node("unknown", "Const", &[]),
        node("numbers", "LookupTableFindV2", &["handle", "words", "unknown"]),
    ]});
    let weights = [
        ("keys", Tensor::from_strings(["a", "b"])),
        ("values", Tensor::from([1, 2])),
        ("unknown", Tensor::scalar(-1)),
    ];
    let mut model = artifacts(main, &weights);
    model.model_initializer = Some(json!({ "node": [
        node("table", "HashTableV2", &[]),
        node("keys", "Const", &[]),
        node("values", "Const", &[]),
        node("fill", "LookupTableImportV2", &["table", "keys", "values"]),
        node("filled", "Identity", &["table", "^fill"]),
    ]}));
    model.initializer_signature = Some(json!({ "outputs": { "filled:0": { "resourceId": 7 } } }));
    model.signature = Some(json!({ "inputs": { "handle": { "resourceId": 7 }, "words": {} } }));
    let numbers = run(import(&model), ("words", Tensor::from_strings(["b", "z"])), "numbers");
    assert_eq!(numbers, Tensor::from([2, -1]));
}

#[test]
fn the_graphs_own_function_wins_over_the_initializers_copy() {
    let library = |constant: &str| {
        let signature = json!({ "name": "f", "inputArg": [], "outputArg": [{ "name": "out" }] });
        let (body, result) = ([node(constant, "Const", &[])], format!("{constant}:output:0"));
        json!({ "function": [{ "signature": signature, "nodeDef": body, "ret": { "out": result } }] })
    };
    let function = json!({ "f": { "func": { "name": "f" } } });
    let call = json!({ "name": "called", "op": "PartitionedCall", "attr": function });
    let nodes = [placeholder("x", "DT_FLOAT"), call, node("y", "Mul", &["x", "called"])];
    let topology = json!({ "node": nodes, "library": library("f/factor") });
    let mut model = artifacts(topology, &[("f/factor", three())]);
    model.model_initializer = Some(json!({ "node": [], "library": library("factor") }));
    assert_eq!(run(import(&model), ("x", three()), "y"), Tensor::from([9.0f32]));
}

#[test]
fn old_files_write_types_as_numbers_and_text_as_bytes() {
    let x = json!({ "name": "x", "op": "Placeholder", "attr": { "dtype": { "type": 1 } } });
    let sum = json!({ "name": "y", "op": "Einsum", "input": ["x"], "attr": { "equation": { "s": b"i->" } } });
    let shaped = json!({ "shape": { "dim": [{ "size": 2 }] } });
    let mut topology = json!({ "node": [x, sum] });
    topology["node"][0]["attr"]["shape"] = shaped;
    let total = run(import(&artifacts(topology, &[])), ("x", Tensor::from([1.0f32, 2.0])), "y");
    assert_eq!(total, Tensor::scalar(3.0f32));
}

#[test]
fn a_custom_operator_gets_its_attributes() {
    let mut shift = node("y", "Shift", &["x"]);
    shift["attr"] = json!({ "by": { "list": { "f": [0.5] } } });
    let lowering = Lowering::new(|builder, node| {
        Ok(vec![
            builder.add(node.given_inputs()[0], builder.constant(node.attribute("by")?.clone()))?,
        ])
    });
    let mut importer = Importer::default();
    importer.insert(rule("Shift", .., lowering));
    let graph = importer.import_artifacts(&graph([shift])).unwrap();
    assert_eq!(run(graph, ("x", three()), "y"), Tensor::from([3.5f32]));
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let name = |position: usize| if position == 0 { "x".into() } else { format!("n{position}") };
    let model = graph((0..20_000).rev().map(|at| node(&name(at + 1), "Identity", &[&name(at)])));
    assert_eq!(run(import(&model), ("x", three()), "n20000"), three());
}

#[test]
fn a_function_that_calls_itself_reaches_a_limit() {
    let mut call = node("y", "PartitionedCall", &["x"]);
    call["attr"] = json!({ "f": { "func": { "name": "again" } } });
    let function = json!({
        "signature": { "name": "again", "inputArg": [{ "name": "x" }], "outputArg": [{ "name": "z" }] },
        "nodeDef": [call],
        "ret": { "z": "y:output:0" },
    });
    let mut model = graph([call]);
    model.model_topology.as_mut().unwrap()["library"] = json!({ "function": [function] });
    assert_eq!(Importer::default().import_artifacts(&model).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn refusals_name_their_cause() {
    let mut mirror = node("y", "MirrorPad", &["x", "x"]);
    mirror["attr"] = json!({ "mode": { "s": "V1JBUA==" } });
    let cases = [
        (vec![node("a", "Svd", &["x"]), node("b", "Qr", &["a"])], "does not have: Qr, Svd;"),
        (vec![node("w", "Const", &[]), node("y", "Neg", &["w"])], r#"no weight "w""#),
        (vec![node("y", "Neg", &["z"])], r#"node "y" (Neg): there is no node or output "z""#),
        (vec![node("y", "Neg", &["x:1"])], r#"node "x" has no output 1"#),
        (vec![node("a", "Neg", &["a"]), node("y", "Neg", &["a"])], "depends on its own output"),
        (vec![node("s", "Switch", &["x", "x"]), node("y", "Neg", &["s:1"])], "reaches no Merge"),
        (vec![mirror], r#"node "y" (MirrorPad): attribute "mode" is "WRAP""#),
    ];
    for (nodes, cause) in cases {
        let message = refusal(&graph(nodes));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn outputs_keep_the_order_of_the_file_through_a_save() {
    use tenrun_io::{BundleHandler, FileHandler, IoHandler, MemorySource};

    let topology = negated_square().model_topology.unwrap();
    let metadata =
        r#"{"structuredOutputKeys":["area","debt"],"about":{"z":1,"a":[{"y":2,"b":3}]}}"#;
    let text = format!(
        r#"{{"modelTopology": {topology}, "userDefinedMetadata": {metadata},
            "signature": {{"outputs": {{"square:0": {{}}, "negated:0": {{}}}}}}}}"#
    );
    let bundle = BundleHandler::from_text(&text, [0; 0], MemorySource::new()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    FileHandler::new(folder.path()).save(&bundle.load().unwrap()).unwrap();
    let saved = std::fs::read_to_string(folder.path().join("model.json")).unwrap();
    assert!(saved.contains(metadata), "{saved}");
    let model = FileHandler::new(folder.path()).load().unwrap();
    assert_eq!(run(import(&model), ("x", three()), "area"), Tensor::from([9.0f32]));

    // This also fails if a dependency turns on serde_json's `preserve_order`.
    let parsed: Json = serde_json::from_str(&text).unwrap();
    let refusal = BundleHandler::new(parsed, [0; 0], MemorySource::new()).unwrap_err();
    assert!(refusal.to_string().contains("from_text"), "{refusal}");
}
