//! What the fuzzer and the tests of hostile files share. This crate is internal.
//!
//! Each [`Target`] hands bytes to one parser, and panics only if tenrun breaks its promise.

#![forbid(unsafe_code)]

mod models;
mod parsers;
mod samples;
mod seeds;

use std::time::Duration;

use tenrun::tensor::Budget;
use tenrun::{Interrupt, Limits};

pub use models::run_model;
pub use samples::{FIXTURES, Sample, onnx_samples, tfjs_samples, tflite_samples};

/// One way in for untrusted bytes.
pub struct Target {
    /// The name of its fuzz target.
    pub name: &'static str,
    /// Sound inputs, to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    read: fn(&[u8]) -> Outcome,
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

macro_rules! targets {
    ($($name:ident => $read:expr,)*) => {
        /// Every target.
        pub const TARGETS: &[Target] =
            &[$(Target { name: stringify!($name), seeds: seeds::$name, read: $read }),*];
    };
}

targets! {
    onnx => models::one_file,
    tflite => models::one_file,
    tfjs => models::json_and_weights,
    archive => models::one_file,
    onnx_value => parsers::onnx_value,
    npy => parsers::npy,
    npz => parsers::npz,
    safetensors => parsers::safetensors,
    tensor_json => parsers::tensor_json,
    tensor_proto => parsers::tensor_proto,
    image => parsers::image,
    records => parsers::records,
    record_index => parsers::record_index,
    payload => parsers::payload,
}

impl Target {
    /// The target called `name`.
    pub fn named(name: &str) -> &'static Self {
        TARGETS.iter().find(|target| target.name == name).expect("no such target")
    }

    /// Whether tenrun takes `bytes` without an error.
    pub fn accepts(&self, bytes: &[u8]) -> bool {
        confined(|| (self.read)(bytes))
    }
}

/// Small enough that a huge shape or graph is refused at once.
fn limits() -> Limits {
    let mut limits = Limits::default();
    (limits.memory, limits.nodes) = (4 << 20, 3000);
    limits
}

/// Whether `work` succeeds within the limits and a short deadline.
fn confined(work: impl FnOnce() -> Outcome) -> bool {
    let deadline = Interrupt::after(Duration::from_millis(500));
    let Err(error) = Budget::new(limits()).scope(|| deadline.scope(work)) else { return true };
    let message = error.to_string();
    // The runner survives a panic for the sake of custom operators. In a built-in one it is a bug.
    assert!(!message.contains("the operator panicked"), "{message}");
    assert!(!message.contains(char::is_control), "a message has control characters: {message:?}");
    false
}
