//! What cannot be run is refused, with the place and the cause.

use tenrun_graph::Lowering;
use tenrun_ops::Build;
use tenrun_opset::rule_in;

use super::support::*;

fn with_input(version: i64) -> TestModel {
    opset(version).input("x", counting(&[1, 1, 2]))
}

#[test]
fn the_rules_neither_overlap_nor_leave_gaps() {
    assert_eq!(crate::rules::table().check(), []);
}

#[test]
fn all_unsupported_operators_are_listed_at_once() {
    let model = with_input(18)
        .importing("acme", 3)
        .subgraph("branch", "", "z = acme.Inner(x)", "z")
        .nodes("a = Gelu(x); b = other.Thing(x); y = If(x) then_branch=branch else_branch=branch");
    let names = [
        "Gelu (domain ai.onnx, version 18)",
        "Inner (domain acme, version 3)",
        "Thing (domain other, version not imported)",
    ];
    assert!(model.refusal().contains(&names.join(", ")), "{}", model.refusal());
    let summary = Importer::default().describe(&model.file("y")).unwrap();
    assert_eq!(summary.unsupported, names);
    assert_eq!((summary.operators["Inner"], summary.signatures[0].inputs.len()), (2, 1));
}

#[test]
fn a_faulty_node_is_named_with_its_fault() {
    let cases = [
        ("y = Relu(x) slope=2", r#"node "y" (Relu): attribute "slope" is not supported"#),
        ("y = Relu(x, x)", "input 1 is not supported"),
        ("y = Add(x)", "input 1 is missing"),
        ("y, z = Relu(x)", "it names 2 outputs, but the operator has 1"),
        ("y = Softmax(x) axis=last", r#"attribute "axis": it must be an integer"#),
        ("y = MaxPool(x)", r#"attribute "kernel_shape" is missing"#),
        ("y = MaxPool(x) kernel_shape=[1] strides=[0]", r#"attribute "strides" cannot be [0]"#),
        ("y = MaxPool(x) kernel_shape=[1] auto_pad=SAME", r#"attribute "auto_pad" is "SAME""#),
        ("y = Relu(z)", r#"no node, input or initializer gives the value "z""#),
        ("y = Relu(z); z = Relu(y)", "depends on itself"),
        ("y = Relu(x); y = Neg(x)", "is computed twice"),
    ];
    for (nodes, expected) in cases {
        let message = with_input(18).nodes(nodes).refusal();
        assert!(message.contains(expected), "{nodes}: {message}");
    }
}

#[test]
fn a_future_operator_set_is_not_guessed_at() {
    assert!(with_input(30).nodes("y = Relu(x)").refusal().contains("version 30; 29 is the last"));
}

#[test]
fn a_function_that_calls_itself_meets_the_depth_limit() {
    let model = with_input(18).function("b = local.Again(a)", "b = local.Again(a)");
    assert!(model.nodes("y = local.Again(x)").refusal().contains("subgraph_depth"));
}

#[test]
fn a_users_rule_adds_an_operator() {
    let mut importer = Importer::default();
    let shift = Lowering::new(|builder, node| {
        let amount = builder.constant(node.attribute("by")?.clone());
        Ok(vec![builder.add(node.given_inputs()[0], amount)?])
    });
    importer.insert(rule_in("acme", "Shift", .., shift));
    let model = with_input(18).importing("acme", 1).nodes("y = acme.Shift(x) by=2.0");
    let graph = importer.import(&model.file("y")).unwrap();
    assert_eq!(model.run(graph, "y", true), floats(&[1, 1, 2], [2, 3]));
    assert!(
        importer.operators().iter().any(|(domain, name, _)| domain == "acme" && name == "Shift")
    );
}

#[test]
fn regrouped_weights_are_refused_where_onnx_runtime_drops_their_zero_points() {
    let model = |zero_point: u8| {
        opset(18)
            .input("x", tensor(&[1, 16], [1f32; 16]))
            .constant("w", tensor(&[1, 1, 8], [0x99u8; 8]))
            .constant("s", [0.5f32])
            .constant("z", [zero_point])
            .constant("g", [0i32; 16])
            .nodes("y = com.microsoft.MatMulNBits(x, w, s, z, g) K=16 N=1 block_size=16")
    };
    model(8).gives("y", floats(&[1, 1], [8]));
    assert!(model(3).refusal().contains("g_idx with packed zero points"));
}
