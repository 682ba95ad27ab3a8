use tenrun_ops::Build;
use tenrun_runner::{Model, RunOptions};
use tenrun_tensor::Tensor;

use crate::{built, built_with_outputs, fixture};

fn counting() -> Model {
    built_with_outputs(|b, x| Ok(vec![("x", b.add(x, 1.0)?), ("z", b.add(x, 2.0)?)]))
}

fn zero() -> [(&'static str, Tensor); 1] {
    [("x", [0f32].into())]
}

#[test]
fn outputs_are_found_by_name_and_taken_by_value() {
    let model = counting();
    let mut outputs = model.run(zero()).unwrap();
    assert_eq!(outputs["x"], [1f32].into());
    assert_eq!(outputs[&model.outputs().unwrap()[1].name], [2f32].into());
    assert_eq!(Vec::from_iter((&outputs).into_iter().map(|(name, _)| name)), ["x", "z"]);

    assert!(outputs.remove("z").unwrap().is_writable_in_place());
    assert!(outputs.get("z").unwrap_err().to_string().contains("has been removed"));
    assert_eq!(built(|b, x| b.mul(x, 5.0)).run(outputs).unwrap()["y"], [5f32].into());
}

#[test]
fn chosen_outputs_keep_their_names() {
    let outputs = counting().run_with(zero(), &RunOptions::new().outputs(["z", "x"])).unwrap();
    let expected = [("z".into(), [2f32].into()), ("x".into(), [1f32].into())];
    assert_eq!(Vec::from_iter(outputs), expected);
}

#[test]
#[should_panic = r#"no output named "w"; signature "main" gives: x"#]
fn indexing_with_a_wrong_name_panics_with_the_right_ones() {
    _ = &counting().run(zero()).unwrap()["w"];
}

#[test]
fn only_a_default_signature_has_inputs_without_a_key() {
    assert_eq!(counting().inputs().unwrap()[0].to_string(), "x (float32[?])");
    let model = fixture("add_sub");
    assert!(model.inputs().is_err());
    let outputs = model.run_with(zero(), &RunOptions::new().signature("add")).unwrap();
    assert_eq!(outputs[0], [2f32].into());
}
