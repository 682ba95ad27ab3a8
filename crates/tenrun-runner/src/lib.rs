#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod batching;
mod carry;
mod entry;
mod error;
mod idle;
mod interpreter;
mod machine;
mod model;
mod output_buffer;
mod outputs;
mod pausing;
mod prediction;
mod preparation;
mod profile;
mod program;
mod run_options;
mod running;
mod selection;
mod signature_runner;

pub use error::{Error, Result};
pub use interpreter::Interpreter;
pub use model::{Model, Options};
pub use output_buffer::OutputBuffer;
pub use outputs::{NamedTensor, Outputs};
pub use profile::StepProfile;
pub use run_options::RunOptions;
pub use signature_runner::{Runner, SignatureRunner};
pub use tenrun_cpu::Precision;
pub use tenrun_graph::ThreadPool;
pub use tenrun_graph::backend::Traffic;
pub use tenrun_optimize::CpuStep;
