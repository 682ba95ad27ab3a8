use tenrun_graph::Constant;
use tenrun_kernels::{Cpu, FloatFormat};
use tenrun_tensor::DType;

/// The 16-bit form of `weights`, if they have one that this CPU widens as fast as it reads it.
pub fn narrow_form(weights: &Constant) -> Option<Constant> {
    let narrow = tenrun_optimize::narrow_form(weights)?;
    let format = if narrow.dtype() == DType::F16 { FloatFormat::F16 } else { FloatFormat::BF16 };
    format.is_cheap_to_widen(&Cpu::serial()).then_some(narrow)
}
