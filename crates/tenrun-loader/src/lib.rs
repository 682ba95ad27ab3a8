//! Opens a model of any format, finds out how it wants its pictures, and ranks its classes.
//!
//! This crate is internal. Use it through `tenrun` or `tenrun-score`.

#![forbid(unsafe_code)]

mod cache;
mod classes;
mod device;
mod importers;
mod loader;
mod model;
mod model_source;
#[cfg(feature = "image")]
mod pictures;
#[doc(hidden)]
pub mod text_model;

pub use classes::{Class, class_count, parse_labels, top_classes};
pub use device::Device;
pub use importers::{SupportedOperator, supported_operators};
pub use loader::Loader;
pub use model::Model;
pub use model_source::ModelSource;
#[cfg(all(feature = "gpu", not(target_family = "wasm")))]
pub use tenrun_gpu::{Adapter, adapters};
pub use tenrun_runner::Precision;
use tenrun_runner::Result;
