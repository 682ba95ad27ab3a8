#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod graph;
mod importer;
mod json;
mod layers;
mod network;
mod positions;
mod weights;

pub use importer::Importer;
pub use tenrun_ops::Build;

/// What nearly every module needs.
mod prelude {
    pub(crate) use serde_json::Value as Json;
    pub(crate) use tenrun_graph::{
        Builder, Fact, Port, Result, Value, ensure, invalid, unsupported,
    };
    pub(crate) use tenrun_ops::compose::*;
    pub(crate) use tenrun_ops::*;
    pub(crate) use tenrun_tensor::{DType, Tensor};
}
