//! What the TypeScript in `js` calls. Each model has an instance of this module to itself, since
//! that is the only way to give memory back, and a bug can then spoil no other model.

#![cfg(target_family = "wasm")]

mod description;
mod error;
#[cfg(feature = "gpu")]
mod gpu;
mod loading;
mod model;
mod task;
mod values;
