//! One classifier in every format, against the reference runtimes' answers.

mod custom_operators;
mod digits;
mod errors;
mod maps;

use std::collections::HashMap;

use tenrun::Tensor;

const DIGITS: &str = "../../fixtures/digits";

fn read_npz(name: &str) -> HashMap<String, Tensor> {
    let bytes = std::fs::read(format!("{DIGITS}/{name}.npz")).unwrap();
    tenrun::tensor::npz::read(&bytes).unwrap().into_iter().collect()
}
