//! The GPU as a back end, on wgpu. This crate is internal to tenrun.
//!
//! | To see | Read |
//! |---|---|
//! | which operators have a kernel | `kernels/mod.rs` |
//! | a whole small kernel | `kernels/rotary.rs`, and the `.wgsl` beside it |
//! | how a shader gets its declarations | `shader/` |
//! | how work is recorded, cut up and submitted | `session/` |
//! | how buffers are reused | `memory.rs` |
//!
//! # Words
//!
//! | Word | Means |
//! |---|---|
//! | group | a workgroup: threads that share memory and barriers |
//! | quad | four neighbouring elements, which one vector load or store moves |
//! | word | 32 bits |
//! | immediate | a tensor of one element that reaches a shader among its parameters |
//! | variant | one of several shapes of a kernel, of which the adapter's fastest is used |
//! | cost | multiply-adds, or work that takes as long |

mod adapters;
mod backend;
mod bound;
mod device;
mod formula;
mod kernels;
mod memory;
mod passes;
mod session;
mod shader;

pub use adapters::Adapter;
#[cfg(not(target_family = "wasm"))]
pub use adapters::adapters;
pub use backend::GpuBackend;
pub use device::Settings;
