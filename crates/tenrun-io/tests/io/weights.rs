use serde_json::{Value, json};
use tenrun_io::{ModelArtifacts, Result};
use tenrun_tensor::{ByteString, Complex32, DType, Tensor};

use crate::{assert_refused, float_bytes};

fn artifacts(specs: Value, data: &[u8]) -> ModelArtifacts {
    let mut artifacts = ModelArtifacts::default();
    artifacts.weight_specs = serde_json::from_value(specs).unwrap();
    artifacts.weight_data = data.to_vec().into();
    artifacts
}

fn decode(dtype: &str, shape: &[usize], quantization: Value, data: &[u8]) -> Result<Tensor> {
    let spec = json!({ "name": "w", "shape": shape, "dtype": dtype, "quantization": quantization });
    artifacts(json!([spec]), data).weights()?[0].decode()
}

/// One weight of each type, with no padding between them.
fn every_type() -> ModelArtifacts {
    let specs = json!([
        { "name": "flags", "shape": [3], "dtype": "bool" },
        { "name": "words", "shape": [3], "dtype": "string" },
        { "name": "nothing", "shape": [0, 4], "dtype": "float32" },
        { "name": "count", "shape": [], "dtype": "int32" },
        { "name": "phase", "shape": [1], "dtype": "complex64" },
    ]);
    let strings = b"\x02\0\0\0hi\0\0\0\0\x01\0\0\0\xff";
    artifacts(
        specs,
        &[&[1, 0, 1][..], strings, &(-7i32).to_le_bytes(), &float_bytes(&[1.5, -2.0])].concat(),
    )
}

fn decode_all(artifacts: &ModelArtifacts) -> Vec<Tensor> {
    artifacts.weights().unwrap().iter().map(|weight| weight.decode().unwrap()).collect()
}

#[test]
fn every_type_decodes() {
    let tensors = decode_all(&every_type());
    assert_eq!(tensors[0].as_slice::<bool>().unwrap(), [true, false, true]);
    assert_eq!(
        tensors[1].as_slice::<ByteString>().unwrap(),
        ["hi".into(), "".into(), vec![0xff].into()]
    );
    assert_eq!(*tensors[2].shape(), [0, 4]);
    assert_eq!(tensors[3].as_slice::<i32>().unwrap(), [-7]);
    assert_eq!(tensors[4].as_slice::<Complex32>().unwrap(), [Complex32::new(1.5, -2.0)]);
}

#[test]
fn every_type_encodes_to_the_same_bytes() {
    let (original, mut encoded) = (every_type(), ModelArtifacts::default());
    let names = original.weight_specs.iter().map(|spec| spec.name.as_str());
    encoded.set_weights(names.zip(&decode_all(&original))).unwrap();
    assert_eq!(encoded.weight_specs, original.weight_specs);
    assert_eq!(encoded.weight_data.to_vec().unwrap(), original.weight_data.to_vec().unwrap());
    assert_refused(
        encoded.set_weights([("ids", &Tensor::scalar(1i64))]),
        "weight \"ids\": TF.js has no int64",
    );
}

#[test]
fn data_cut_anywhere_is_refused_and_extra_data_is_not() {
    let whole = every_type();
    let bytes = whole.weight_data.to_vec().unwrap();
    let with = |data: &[u8]| {
        let mut changed = whole.clone();
        changed.weight_data = data.to_vec().into();
        changed.weights()
    };
    for length in 0..bytes.len() {
        assert_refused(with(&bytes[..length]), "a shard is missing or cut short");
    }
    assert_eq!(with(&[&bytes[..], b"extra"].concat()).unwrap().len(), 5);
}

#[test]
fn quantized_floats_decode() {
    let cases: [(Value, &[u8], [f32; 3]); 3] = [
        (json!({ "dtype": "uint8", "scale": 0.5, "min": -1 }), &[0, 3, 255], [-1.0, 0.5, 126.5]),
        (
            json!({ "dtype": "uint16", "scale": 0.25, "min": 2 }),
            &[1, 0, 0, 1, 255, 255],
            [2.25, 66.0, 16385.75],
        ),
        (
            json!({ "dtype": "float16", "original_dtype": "float32" }),
            &[0, 0x3c, 1, 0, 0, 0xfc],
            [1.0, 1.0 / 16_777_216.0, f32::NEG_INFINITY],
        ),
    ];
    for (quantization, data, expected) in cases {
        assert_eq!(
            decode("float32", &[3], quantization, data).unwrap().as_slice::<f32>().unwrap(),
            expected
        );
    }
}

#[test]
fn quantized_integers_round_halves_up() {
    let tensor = decode(
        "int32",
        &[5],
        json!({ "dtype": "uint8", "scale": 0.5, "min": -2.5 }),
        &[0, 2, 3, 4, 10],
    );
    assert_eq!(tensor.unwrap().as_slice::<i32>().unwrap(), [-2, -1, -1, 0, 3]);
}

#[test]
fn a_long_quantized_weight_keeps_its_order() {
    let data: Vec<u8> = (0..=u16::MAX).chain(0..9).flat_map(u16::to_le_bytes).collect();
    let tensor =
        decode("float32", &[65_545], json!({ "dtype": "uint16", "scale": 1, "min": 0 }), &data)
            .unwrap();
    assert!(
        tensor
            .as_slice::<f32>()
            .unwrap()
            .iter()
            .copied()
            .eq((0..=u16::MAX).chain(0..9).map(f32::from))
    );
}

#[test]
fn impossible_weights_are_refused_before_any_allocation() {
    assert_refused(
        decode("int32", &[1], json!({ "dtype": "float16" }), &[0; 2]),
        "int32 cannot be stored as Float16",
    );
    assert_refused(
        decode("bool", &[1], json!({ "dtype": "uint8", "scale": 1, "min": 0 }), &[0]),
        "bool cannot be",
    );
    assert_refused(decode("float32", &[usize::MAX, 2], Value::Null, &[]), "too many elements");
    assert_refused(decode("string", &[1 << 26], Value::Null, &[0; 8]), "cut short");
    assert_refused(decode("string", &[1], Value::Null, &[0xff; 8]), "cut short");
}

#[test]
fn optimizer_state_takes_its_bytes_and_is_marked() {
    let specs = json!([
        { "name": "iteration", "shape": [], "dtype": "int32", "group": "optimizer" },
        { "name": "w", "shape": [1], "dtype": "bool" },
    ]);
    let weights = artifacts(specs, &[0, 0, 0, 0, 2]).weights().unwrap();
    assert!(weights[0].is_optimizer_state() && !weights[1].is_optimizer_state());
    assert_eq!(
        (weights[1].name(), weights[1].dtype(), weights[1].shape()),
        ("w", DType::Bool, &[1][..])
    );
    assert_eq!(weights[1].decode().unwrap().as_slice::<bool>().unwrap(), [true]);
}
