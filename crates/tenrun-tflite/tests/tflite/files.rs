//! Signatures, metadata, and operators that the user supplies.

use tenrun_graph::{ErrorKind, Lowering};
use tenrun_io::ModelFile;
use tenrun_ops::{Build, Unary};
use tenrun_opset::rule;
use tenrun_runner::{Model, Options};
use tenrun_tensor::{Quantization, Tensor};
use tenrun_tflite::Importer;

use crate::cases::{Case, FIXTURES, load};

fn open(name: &str) -> ModelFile {
    ModelFile::open(format!("{FIXTURES}/{name}.tflite")).unwrap()
}

fn model(importer: &Importer, name: &str) -> Model {
    Model::new(importer.import(&open(name)).unwrap(), &Options::default()).unwrap()
}

#[test]
fn signatures_have_aliases_and_inputs_can_be_resized() {
    let model = model(&Importer::default(), "signatures/add_sub");
    for (key, expected) in [("add", [4f32, 6.0]), ("sub", [0.0, 2.0])] {
        let input = &model.signature(key).unwrap().inputs[0];
        assert_eq!((input.name.as_str(), &input.tensor_name), ("x", &format!("{key}_x:0")));
        let outputs = model.run_signature(key, [("x", Tensor::from([2f32, 4.0]))]).unwrap();
        assert_eq!(outputs.get("output_0").unwrap(), &Tensor::from(expected));
    }
}

#[test]
fn metadata_labels_and_ports_are_described() {
    let summary = Importer::default().describe(&open("tflite/colours")).unwrap();
    let metadata = summary.metadata;
    assert_eq!(metadata.labels, ["red", "green", "blue"]);
    assert_eq!((metadata.pixel_mean, metadata.pixel_deviation), (vec![127.5], vec![64.0]));
    assert_eq!(metadata.properties["name"], "Main colour");
    let input = &summary.signatures[0].inputs[0];
    assert_eq!(input.to_string(), "t0 (uint8[1, ?, ?, 3])");
    assert_eq!(input.quantization.as_deref(), Some(&Quantization::per_tensor(1.0 / 64.0, 128)));
    assert_eq!(summary.weight_bytes, 8);
}

#[test]
fn weights_may_follow_the_flatbuffer() {
    let pixels = Tensor::new([1, 1, 2, 3], [10u8, 200, 0, 30, 100, 2]).unwrap();
    let outputs = model(&Importer::default(), "tflite/colours").run([("t0", pixels)]).unwrap();
    assert_eq!(outputs.into_vec()[0].as_slice::<u8>().unwrap(), [20, 150, 1]);
}

#[test]
fn all_operators_without_a_rule_are_named() {
    let (importer, file) = (Importer::default(), open("tflite/unknown_operators"));
    let missing = ["FlexErf", "STABLEHLO_CBRT", "Scale (custom)"];
    assert_eq!(importer.describe(&file).unwrap().unsupported, missing);
    let error = importer.import(&file).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains(&missing.join(", ")), "{error}");
    assert!(error.to_string().contains("without SELECT_TF_OPS"), "{error}");
}

#[test]
fn a_custom_rule_gets_its_options() {
    let scale = Lowering::new(|builder, node| {
        assert_eq!(node.attribute("flag")?, &Tensor::scalar(true));
        assert_eq!(node.attribute("mode")?, &Tensor::from_strings(["fast"]).into_shape([])?);
        assert_eq!(node.attribute("sizes")?, &Tensor::from([1i64, 70000]));
        let product =
            builder.mul(node.given_inputs()[0], *node.attribute("factor")?.item::<f32>()?)?;
        Ok(vec![builder.add(product, *node.attribute("shift")?.item::<i64>()?)?])
    });
    let mut importer = Importer::default();
    importer.insert(rule("Scale", .., scale));
    for name in ["FlexErf", "STABLEHLO_CBRT"] {
        importer.insert(rule(name, .., Lowering::operator(|_| Ok(Unary::Identity))));
    }
    let model = model(&importer, "tflite/unknown_operators");
    let outputs = model.run([("t0", Tensor::from([2f32, 4.0]))]).unwrap();
    assert_eq!(outputs.into_vec(), [Tensor::from([-295f32, -290.0])]);
}

#[test]
fn a_rule_overrides_a_builtin_and_errors_name_the_node() {
    let mut importer = Importer::default();
    let wrong_type = Lowering::new(|builder, _| Ok(vec![builder.ints(&[1])]));
    importer.insert(rule("COS", .., wrong_type));
    let error = load(&importer, &Case::named("COS").file(), true).err().unwrap();
    assert_eq!(
        error.to_string(),
        r#"node "t1" (COS): output "t1" is declared as float32, but is int64"#
    );
}

#[test]
fn inner_values_are_fetched_by_their_names() {
    let mut graph = Importer::default().import(&Case::named("MaxPoolingWith").file()).unwrap();
    graph.fetch(&["t2"]).unwrap();
    assert_eq!(graph.signatures().next().unwrap().outputs[0].name, "t2");
}

#[test]
fn a_case_without_its_index_is_refused() {
    let error = Importer::default().import(&open("tflite/case_without_index")).unwrap_err();
    assert!(error.to_string().contains("input 0 is missing"), "{error}");
}
