#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod comparison;

pub use comparison::{Difference, Tolerance, first_difference};
pub use tenrun_graph::{Content, Extent, Metadata, Port, Signature, Summary};
pub use tenrun_io::{self as io, Format};
#[cfg(all(feature = "gpu", not(target_family = "wasm")))]
pub use tenrun_loader::{Adapter, adapters};
pub use tenrun_loader::{
    Class, Device, Loader, Model, SupportedOperator, class_count, parse_labels,
    supported_operators, top_classes,
};
#[cfg(feature = "onnx")]
pub use tenrun_onnx as onnx;
#[cfg(feature = "records")]
pub use tenrun_recordio as records;
pub use tenrun_runner::{
    CpuStep, Error, Interpreter, NamedTensor, OutputBuffer, Outputs, Precision, Result, RunOptions,
    Runner, SignatureRunner, StepProfile, ThreadPool, Traffic,
};
#[cfg(feature = "score")]
pub use tenrun_score as score;
pub use tenrun_tensor::{
    CancelToken, DType, ErrorKind, Interrupt, Limits, Setting, Shape, Tensor, TensorView, Variant,
};
#[cfg(feature = "text")]
pub use tenrun_text as text;

/// Tensors, their files and limits, and with the feature `image`, pictures.
pub mod tensor {
    #[cfg(feature = "image")]
    pub use tenrun_image as image;
    pub use tenrun_tensor::*;
}

/// What it takes to add an operator of your own. See [`Loader::operator`].
pub mod custom {
    pub use tenrun_graph::{
        Builder, Context, CustomNode, Dim, Error, Fact, Facts, Lowering, Memory, Operator,
        OutputAxis, Reach, Result, Role, Value, ensure, invalid, unsupported,
    };
    pub use tenrun_ops::{Build, Operand};
    pub use tenrun_opset::{Rule, Versions, rule, rule_in};

    /// Built-in operators for [`Builder::apply`]. [`Build`] has short forms for the commonest.
    pub mod operators {
        pub use tenrun_ops::{
            ArgReduce, Binary, Cast, Classify, Compare, Concat, Conv, ConvTranspose, Expand,
            Extreme, Gather, GatherElements, GatherNd, LayerNorm, MatMul, Overhang, Pad, Padding,
            Pool, Pooling, Reduce, Reduction, Reshape, Select, Slice, Softmax, Split, Tile, TopK,
            Transpose, Unary, Window,
        };
    }
}
