//! The file formats of tensors, each behind its feature. The crate's root re-exports them.

#[cfg(feature = "image")]
pub mod image;
#[cfg(feature = "json")]
pub mod json;
#[cfg(feature = "npy")]
pub mod npy;
#[cfg(feature = "npy")]
pub mod npz;
#[cfg(feature = "proto")]
pub mod proto;
#[cfg(feature = "safetensors")]
pub mod safetensors;
// For tenrun's own crates.
#[doc(hidden)]
pub mod wire;

#[cfg(any(feature = "npy", feature = "safetensors"))]
mod spread;
