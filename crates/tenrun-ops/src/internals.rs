//! The parts of operators that the CPU's back end builds its own from.

pub use crate::nn::epilogue;
pub use crate::nn::filter::PackedFilter;
pub use crate::nn::window::{KERNEL_AXES, kernel_window};
pub use crate::quantization::blocked::BlockedWeights;
pub use crate::quantization::encoding::{check_levels, level_type};
pub use crate::quantization::weights::{IntegerWeights, Product};
pub use crate::recurrent::weights::RecurrentWeights;
pub use crate::support::{
    Indices, OnCpu, axis_size, broadcast_facts, check_same_type, float_slice, multiply_adds,
};
