//! The crate through its public API. `data/make.py` records the reference results.

mod adopt;
mod cast;
mod display;
#[cfg(any(feature = "ndarray", feature = "serde"))]
mod interop;
#[cfg(feature = "json")]
mod json;
mod limits;
#[cfg(any(feature = "npy", feature = "safetensors"))]
mod numpy;
#[cfg(feature = "proto")]
mod proto;
mod support;
mod tensor;
mod variant;
mod view;
