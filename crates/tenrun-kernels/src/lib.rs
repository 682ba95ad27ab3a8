//! CPU kernels for tenrun: slices in, slices out. This crate is internal to tenrun.
//!
//! Every kernel takes a [`Cpu`] first, which names the instruction set, the threads and the
//! condition on which to stop early. Kernels allocate nothing, and their results do not depend on
//! the number of threads. They panic on slices that do not fit the shapes given: checking a
//! model's shapes is the caller's job.

#![allow(unsafe_code)]

pub mod integer;

mod attention;
mod binary;
mod blocked;
mod conv;
mod copy;
mod cpu;
mod epilogue;
mod format;
mod gemm;
mod isa;
mod math;
mod normalize;
mod patches;
mod pooling;
mod reduce;
mod registers;
mod shared_slice;
mod simd;
mod softmax;
mod unary;
mod walk;
mod wide;
mod window;

pub use attention::{Attention, Head};
pub use binary::{Binary, binary};
pub use blocked::BlockedMatrix;
pub use conv::{ConvMethod, Convolution, Filter, Separable, Stage, overlap_add};
pub use copy::strided_copy;
pub use cpu::Cpu;
pub use epilogue::Epilogue;
pub use format::{FloatFormat, FloatSlice};
pub use gemm::{
    BatchedGemm, Matrix, gemm, gemm_scratch_len, pack, pack_piece, packed_len, unpack_column,
};
pub use isa::Isa;
pub use normalize::Normalization;
pub use pooling::{Pooling, pool};
pub use reduce::{Reduction, reduce};
pub use softmax::softmax;
pub use unary::{Unary, unary};
pub use window::{Window, WindowAxis};
