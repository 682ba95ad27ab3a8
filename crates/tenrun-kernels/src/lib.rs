//! CPU kernels for tenrun: slices in, slices out. This crate is internal to tenrun.
//!
//! Every kernel takes a [`Cpu`] first, which names the instruction set, the threads and the
//! condition on which to stop early. Kernels allocate nothing: one that needs working memory says
//! how much (`scratch_len`), and is handed it. Their results do not depend on the number of threads.
//! They panic on slices that do not fit the shapes given: checking a model's shapes is the caller's
//! job.
//!
//! # Where to start
//!
//! | To see | Read |
//! |---|---|
//! | a whole small kernel | `normalize.rs` |
//! | how one source is compiled for each instruction set | `simd.rs`, then `wide.rs` and `registers/` |
//! | how work is shared among threads | `cpu.rs` |
//! | the matrix product, which most other kernels build on | `gemm/` |
//! | convolution and pooling | `window.rs`, then `conv/` and `pooling.rs` |
//! | several convolutions, a band at a time | `depth_first.rs`, and `conv/separable/` |
//! | 8-bit and 16-bit tensors | [`integer`] |
//! | weights of 2 to 8 bits, with a scale for each block | `blocked/` |
//! | products of `bfloat16`, for the faster mode | `bf16/` |
//!
//! # Words
//!
//! | Word | Means |
//! |---|---|
//! | depth | the axis that a product sums over, often called K |
//! | pack | to lay weights out, once, in the order that a kernel reads them |
//! | panel | the packed weights of a few neighbouring columns, through the whole depth |
//! | tile | the outputs that are summed in registers together |
//! | strip | a few rows times some panels: what one call of the tile loop computes |
//! | run | a contiguous part of a row of the left operand |
//! | tap | one position within a convolution's window |
//! | line, band | a row of an image's pixels, and several such rows |
//! | epilogue | what follows a sum: bias, residual and activation |
//! | cost | the time of some work, in simple operations on one element |

#![allow(unsafe_code)]

pub mod attention;
pub mod integer;

mod bf16;
mod binary;
mod blocked;
mod caches;
mod chain;
mod conv;
mod copy;
mod cpu;
mod depth_first;
mod distances;
mod epilogue;
mod format;
mod gemm;
mod halves;
mod isa;
mod math;
mod matrix_unit;
mod normalize;
mod patches;
mod plain;
mod pooling;
mod reduce;
mod registers;
mod rotary;
mod shared_slice;
mod simd;
mod softmax;
mod unary;
mod unoptimized;
mod walk;
mod wide;
mod window;

pub use bf16::{Bf16Convolution, Bf16Unit};
pub use binary::{Binary, binary};
pub use blocked::{BlockedLayout, BlockedMatrix, BlockedProduct, multiply_blocked};
pub use chain::{Chain, Link};
pub use conv::{
    ConvMethod, Convolution, Filter, Separable, Stage, overlap_add, overlap_add_depthwise,
};
pub use copy::strided_copy;
pub use cpu::Cpu;
pub use depth_first::{Band, DepthFirst, LayerShape};
pub use distances::squared_distances;
pub use epilogue::Epilogue;
pub use format::{FloatFormat, FloatSlice};
pub use gemm::{
    BatchedGemm, Factor, Matrix, gemm, gemm_scratch_len, multiply_numbers, pack, pack_piece,
    packed_len, unpack_column,
};
pub use halves::{narrow_to_halves, widen_halves};
pub use isa::Isa;
pub use normalize::Normalization;
pub use plain::truncate;
pub use pooling::{Pooling, pool};
pub use reduce::{Reduction, reduce, reduce_squares};
pub use rotary::{Pairing, rotate};
pub use softmax::softmax;
pub use unary::{Unary, unary};
pub use unoptimized::warn_if_unoptimized;
pub use window::{Window, WindowAxis};

/// Differs between any two builds that may pack weights differently, even of one version.
pub const SOURCE_HASH: &str = env!("TENRUN_KERNELS_HASH");
