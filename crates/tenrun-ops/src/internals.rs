//! The parts of operators that back ends build their own from.

pub use tenrun_kernels::Pairing;

pub use crate::image::resize::AxisTaps;
pub use crate::nn::epilogue;
pub use crate::nn::filter::PackedFilter;
pub use crate::nn::window::{KERNEL_AXES, Slide, kernel_window};
pub use crate::quantization::blocked::BlockedWeights;
pub use crate::quantization::encoding::{check_levels, level_type};
pub use crate::quantization::weights::{IntegerWeights, Product};
pub use crate::recurrent::levels::RecurrentLevels;
pub use crate::recurrent::weights::{FloatMatrices, RecurrentWeights};
pub use crate::support::{
    AxisSplit, Indices, OnCpu, View, axis_flags, axis_size, broadcast_facts, check_same_type,
    float_slice, integer, integers, multiply_adds,
};
