//! Both interfaces, without their headers. The programs in `clients` try much more of them.

#![allow(unsafe_code)]

#[macro_use]
mod client;

use std::ffi::CStr;
use std::ptr::null;

use client::{Handle, Runner, Session, fixture, outcome};

const DIGITS: [&CStr; 2] = [c"pixels", c"probabilities"];

fn floats(file: &str, name: &str) -> Vec<f32> {
    let tensors = tenrun_tensor::npz::read(&std::fs::read(fixture(file)).unwrap()).unwrap();
    tensors.into_iter().find(|it| it.0 == name).unwrap().1.as_slice().unwrap().to_vec()
}

fn assert_close(actual: &[f32], expected: &[f32]) {
    let is_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(is_close && actual.len() == expected.len(), "{actual:?} is not {expected:?}");
}

#[test]
fn one_session_serves_many_threads() {
    let pixels = floats("digits/inputs.npz", "pixels");
    for format in ["onnx", "tflite"] {
        let expected = floats(&format!("digits/expected-{format}.npz"), "probabilities");
        let session = &Session::open(&format!("digits/digits.{format}"), c"").unwrap();
        std::thread::scope(|scope| {
            for (pixels, expected) in pixels.chunks(8 * 64).zip(expected.chunks(80)) {
                scope.spawn(move || {
                    let mut result = [0.0; 80];
                    session.run(DIGITS, &[8, 8, 8, 1], pixels, &mut result);
                    assert_close(&result, expected);
                });
            }
        });
    }
}

#[cfg(feature = "gpu")]
#[test]
fn the_webgpu_provider_is_a_gpu_or_an_error() {
    let on_device = |id: &CStr| {
        let ([keys, values], name) =
            ([c"deviceId", id].map(|it| [it.as_ptr()]), c"WebGPU".as_ptr());
        Session::configured(
            "digits/digits.onnx",
            |options| ort!(SessionOptionsAppendExecutionProvider(options, name, keys.as_ptr(), values.as_ptr(), 1usize) -> Handle),
        )
    };
    let refusal = |id| on_device(id).map(drop).unwrap_err().1;
    if tenrun::adapters().is_empty() {
        assert!(std::env::var_os("TENRUN_REQUIRE_GPU").is_none(), "there is no adapter");
        return assert!(refusal(c"0").contains("WebGPU"));
    }
    assert!(refusal(c"none-such").contains("no GPU"));
    let (pixels, mut result) = (floats("digits/inputs.npz", "pixels"), [0.0; 80]);
    on_device(c"0").unwrap().run(DIGITS, &[8, 8, 8, 1], &pixels[..8 * 64], &mut result);
    assert_close(&result, &floats("digits/expected-onnx.npz", "probabilities")[..80]);
}

#[test]
fn a_signature_runner_opens_every_format() {
    let pixels = floats("digits/inputs.npz", "pixels");
    for (model, format) in
        [("digits.tflite", "tflite"), ("digits.onnx", "onnx"), ("tfjs-graph", "tfjs-graph")]
    {
        let mut result = [0.0; 10];
        Runner::open(&format!("digits/{model}"), c"serving_default", DIGITS)
            .run(&pixels[..64], &mut result);
        assert_close(
            &result,
            &floats(&format!("digits/expected-{format}.npz"), "probabilities")[..10],
        );
    }
}

#[test]
fn an_interpreter_keeps_its_variables_and_not_the_callers_memory() {
    let mut runner =
        Runner::open("signatures/shared_variable.tflite", c"accumulate", [c"x", c"output_0"]);
    let mut total = [0.0];
    for (x, expected) in [(3.0, 3.0), (2.0, 5.0), (-9.0, -4.0)] {
        runner.run(&[x], &mut total);
        assert_eq!(total, [expected]);
    }
}

#[test]
fn one_element_serves_a_scalar_input() {
    let model = tenrun::Model::open(fixture("values/scalar.onnx")).unwrap();
    let run = |factor: &[f32]| model.run([("x", [1f32, 2.0].into()), ("factor", factor.into())]);
    assert_eq!(run(&[3.0]).unwrap()[0], [3f32, 6.0].into());
    assert!(run(&[3.0, 4.0]).unwrap_err().to_string().contains("cannot have shape [2]"));
}

#[test]
fn failures_have_a_code_and_name_their_cause() {
    let nothing = null::<u8>();
    let failures = [
        (outcome(ort!(IsTensor(nothing, nothing) -> Handle)), 2, "argument 1 of IsTensor"),
        (
            outcome(ort!(CreateCustomOpDomain(nothing, nothing) -> Handle)),
            9,
            "CreateCustomOpDomain",
        ),
        (Session::open("signatures/add_sub.tflite", c"divide").map(drop), 2, "divide"),
        (Session::open("tflite/unknown_operators.tflite", c"").map(drop), 9, "Flex"),
    ];
    for (outcome, expected, cause) in failures {
        let (code, message) = outcome.unwrap_err();
        assert!(code == expected && message.contains(cause), "{code}: {message}");
    }
}
