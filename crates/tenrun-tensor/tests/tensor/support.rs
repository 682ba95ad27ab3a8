//! The tests of `tenrun-image` use this file too.

#![allow(dead_code, reason = "each feature's tests use some of these")]

use std::fmt::Debug;

use serde_json::{Map, Value};
use tenrun_tensor::{Budget, DType, Error, Limits, Result, Tensor};

/// The recorded cases of one reference library, by name.
pub struct Cases(Map<String, Value>);

impl Cases {
    pub fn load(library: &str) -> Self {
        let path = format!("tests/{}/data/{library}.json", env!("CARGO_CRATE_NAME"));
        Self(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
    }

    pub fn file(&self, name: &str) -> Vec<u8> {
        unhex(&self.0[name])
    }

    pub fn starting_with(&self, prefix: &str) -> Vec<(&String, &Value)> {
        let found: Vec<_> = self.0.iter().filter(|(name, _)| name.starts_with(prefix)).collect();
        assert!(!found.is_empty(), "no case begins with {prefix:?}");
        found
    }
}

pub fn unhex(value: &Value) -> Vec<u8> {
    let text = value.as_str().unwrap();
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap())
        .collect()
}

pub fn tensor_of(case: &Value) -> Tensor {
    let shape: Vec<usize> = serde_json::from_value(case["shape"].clone()).unwrap();
    let dtype = case["dtype"].as_str().unwrap().parse().unwrap();
    Tensor::from_bytes(dtype, shape, &unhex(&case["bytes"])).unwrap()
}

/// The number types that NumPy has.
pub fn numpy_dtypes() -> impl Iterator<Item = DType> {
    DType::ALL.iter().copied().take_while(|&it| it != DType::String).filter(|&it| it != DType::BF16)
}

/// `np.arange(6).reshape(2, 3).astype(dtype)`.
pub fn ramp(dtype: DType) -> Tensor {
    Tensor::new([2, 3], [0, 1, 2, 3, 4, 5]).unwrap().cast(dtype).unwrap()
}

pub fn budget_of(memory: usize) -> Budget {
    let mut limits = Limits::default();
    limits.memory = memory;
    Budget::new(limits)
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, reason: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(reason), "{message:?} does not say {reason:?}");
}

/// Changing any one byte of `file` gives a value or an error, and keeps no memory counted.
pub fn assert_survives_damage<T>(file: &[u8], read: impl Fn(&[u8]) -> Result<T, Error>) {
    let budget = budget_of(1 << 20);
    for position in 0..file.len() {
        for byte in [0, b'9', 0xff, file[position] ^ 1] {
            let mut damaged = file.to_vec();
            damaged[position] = byte;
            drop(budget.scope(|| read(&damaged)));
            assert_eq!(budget.used(), 0);
        }
    }
}

/// No part of `file` passes for the whole.
pub fn assert_refuses_cuts<T>(file: &[u8], read: impl Fn(&[u8]) -> Result<T, Error>) {
    for length in 0..file.len() {
        assert!(read(&file[..length]).is_err(), "{length} of {} bytes passed", file.len());
    }
}
