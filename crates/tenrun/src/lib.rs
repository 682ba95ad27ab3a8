#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod classes;
mod comparison;
mod importers;
mod loader;
mod model;
#[cfg(feature = "image")]
mod pictures;
#[cfg(feature = "score")]
pub mod score;

pub use classes::{Class, class_count, parse_labels, top_classes};
pub use comparison::{Difference, Tolerance, first_difference};
pub use importers::{SupportedOperator, supported_operators};
pub use loader::Loader;
pub use model::Model;
pub use tenrun_graph::{Content, Extent, Metadata, Port, Signature, Summary};
pub use tenrun_io::{self as io, Format};
#[cfg(feature = "onnx")]
pub use tenrun_onnx as onnx;
#[cfg(feature = "records")]
pub use tenrun_recordio as records;
pub use tenrun_runner::{
    Error, Interpreter, NamedTensor, Outputs, Result, Runner, SignatureRunner, StepProfile,
};
pub use tenrun_tensor::{
    self as tensor, CancelToken, DType, ErrorKind, Interrupt, Limits, Setting, Shape, Tensor,
    Variant,
};

/// What it takes to add an operator of your own. See [`Loader::operator`].
pub mod custom {
    pub use tenrun_graph::{
        Builder, Context, CustomNode, Dim, Error, Fact, Facts, Lowering, Operator, OutputAxis,
        Reach, Result, Value, ensure, invalid, unsupported,
    };
    pub use tenrun_opset::{Rule, Versions, rule, rule_in};
}
