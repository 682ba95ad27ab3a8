//! Each weight is in memory once, and in the width that its file has.

use tenrun::io::ModelFile;
use tenrun::{DType, Loader, Precision, Tensor};

use crate::onnx::{Field, Message, graph, model, node, nodes, stored};
use crate::{limits, load, run};

pub const SIDE: usize = 512;

/// Multiples of 1/512, which every float type holds.
pub fn matrix(shape: &[usize], seed: usize, dtype: DType) -> Tensor {
    let weight = |at: usize| ((at * 7 + at / 61 + seed) % 23) as f32 / 512.0 - 11.0 / 512.0;
    Tensor::from_fn(shape, weight).unwrap().cast(dtype).unwrap()
}

pub fn file(shape: &[i64], nodes: Vec<Message>, weights: &[Tensor]) -> Vec<u8> {
    let mut model = model(shape, nodes);
    for (_, field) in model.fields.iter_mut().filter(|(tag, _)| *tag == 7) {
        let Field::Message(graph) = field else { continue };
        let named = weights.iter().enumerate().map(|(at, it)| stored(&format!("w{at}"), it));
        *graph = graph.clone().with_all(5, named);
    }
    model.encode()
}

/// Loads and runs within 1.3 times the file's size, as the budget counts it.
#[track_caller]
fn run_lean(file: &[u8], x: Tensor) -> Vec<f32> {
    let model = load(file, limits(|it| it.memory = file.len() * 13 / 10)).unwrap();
    run(&model, x).unwrap().to_vec().unwrap()
}

/// The plain product of a row and a matrix.
pub fn times(row: &[f32], matrix: &Tensor) -> Vec<f32> {
    let (weights, columns) = (matrix.cast_to_vec::<f64>().unwrap(), matrix.len() / row.len());
    let term = |at: usize, column| f64::from(row[at]) * weights[at * columns + column];
    (0..columns)
        .map(|column| (0..row.len()).map(|at| term(at, column)).sum::<f64>() as f32)
        .collect()
}

#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
    let bound = tolerance * expected.iter().fold(0f32, |most, it| most.max(it.abs()));
    assert!(bound > 0.0 && actual.len() == expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        assert!((actual - expected).abs() <= bound, "{actual} is not {expected}");
    }
}

pub fn row() -> Vec<f32> {
    (0..SIDE).map(|at| (at % 5) as f32 + 1.0).collect()
}

#[test]
fn branches_share_a_weight_whatever_bias_they_fuse() {
    let weights = [matrix(&[SIDE, 4 * SIDE], 0, DType::F32)];
    let branch =
        |bias: &str| graph(&[], nodes(&format!("p = MatMul x w0; z = Add p {bias}")), &["z"]);
    let choice = node("y = If positive").with_graph("then_branch", branch("1.0"));
    let choice = choice.with_graph("else_branch", branch("2.0"));
    let all = [nodes("sum = ReduceSum x; positive = Greater sum 0.0"), vec![choice]].concat();
    let file = file(&[SIDE as i64], all, &weights);
    for (sign, bias) in [(1.0, 1.0), (-1.0, 2.0)] {
        let x = Vec::from_iter(row().iter().map(|it| it * sign));
        let expected = Vec::from_iter(times(&x, &weights[0]).iter().map(|it| it + bias));
        assert_close(&run_lean(&file, x.into()), &expected, 1e-5);
    }
}

#[test]
fn weights_of_16_bits_stay_narrow() {
    for (dtype, code) in [(DType::F16, 10), (DType::BF16, 16)] {
        let weights = [matrix(&[SIDE, 8 * SIDE], 0, dtype)];
        let product = times(&row(), &weights[0]);
        let rounded = Tensor::from(product.clone()).cast(dtype).unwrap().cast_to_vec().unwrap();
        let tripled = Vec::from_iter(product.iter().map(|it| it * 3.0));
        for (text, expected) in [
            (format!("h = Cast x to={code}; p = MatMul h w0; y = Cast p to=1"), rounded),
            ("w = Cast w0 to=1; p = MatMul x w; y = Mul p 3.0".into(), tripled),
        ] {
            let file = file(&[SIDE as i64], nodes(&text), &weights);
            assert_close(&run_lean(&file, row().into()), &expected, 1e-6);
        }
    }
}

#[test]
fn convolutions_keep_16_bits_too() {
    let weights = Vec::from_iter((0..16).map(|seed| matrix(&[SIDE, SIDE, 1], seed, DType::F16)));
    let layer = |at| format!("f{at} = Cast w{at} to=1; c{at} = Conv x f{at};");
    let results = String::from_iter((0..16).map(|at| format!(" c{at}")));
    let text = format!("{} y = Concat{results} axis=1", String::from_iter((0..16).map(layer)));
    let file = file(&[1, SIDE as i64, 1], nodes(&text), &weights);
    let dot = |filter: &[f32]| filter.iter().zip(row()).map(|(w, x)| w * x).sum::<f32>();
    let filters = weights.iter().flat_map(|it| it.cast_to_vec::<f32>().unwrap());
    let expected = Vec::from_iter(Vec::from_iter(filters).chunks(SIDE).map(dot));
    assert_close(&run_lean(&file, Tensor::new([1, SIDE, 1], row()).unwrap()), &expected, 1e-6);
}

#[test]
fn tied_embeddings_are_held_once() {
    const WORDS: usize = 4099;
    let text =
        "w = Cast w0 to=1; id = Cast x to=7; e = Gather w id; t = Transpose w; y = MatMul e t";
    for dtype in [DType::F32, DType::F16] {
        let weights = [matrix(&[WORDS, SIDE], 0, dtype)];
        let (file, table) = (file(&[], nodes(text), &weights), weights[0].cast_to_vec().unwrap());
        for (id, word) in [(37.0, 37), (-1.0, WORDS - 1)] {
            let embedding: &[f32] = &table[word * SIDE..][..SIDE];
            let dot = |other: &[f32]| other.iter().zip(embedding).map(|(a, b)| a * b).sum::<f32>();
            let expected = Vec::from_iter(table.chunks(SIDE).map(dot));
            assert_close(&run_lean(&file, Tensor::scalar(id as f32)), &expected, 1e-6);
        }
        let error = run(&load(&file, limits(|_| {})).unwrap(), Tensor::scalar(WORDS as f32));
        assert!(error.unwrap_err().to_string().contains("index 4099 is out of range"));
    }
}

#[test]
fn weights_are_rounded_only_when_that_is_asked_for() {
    let weights = Tensor::from_fn([SIDE, 8 * SIDE], |at| (at as f32).sin()).unwrap();
    let rounded = weights.cast(DType::BF16).unwrap();
    let file = file(&[SIDE as i64], nodes("y = MatMul x w0"), std::slice::from_ref(&weights));
    for (precision, used) in [(Precision::default(), &weights), (Precision::Bf16, &rounded)] {
        let file = ModelFile::from_bytes(file.clone()).unwrap();
        let model = Loader::new().precision(precision).load(&file).unwrap();
        assert_close(run(&model, row()).unwrap().as_slice().unwrap(), &times(&row(), used), 1e-4);
    }
}
