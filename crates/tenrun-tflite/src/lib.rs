#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod attributes;
mod flatbuffer;
mod importer;
mod metadata;
mod node;
mod program;
mod quantization;
mod rules;
mod schema;
mod sparse;
mod tensor_table;
mod weights;

pub use importer::Importer;
pub use tensor_table::{DeclaredTensor, SignatureTensors, TensorTable};
