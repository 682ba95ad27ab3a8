use tenrun_kernels::FloatSlice;
use tenrun_tensor::{bf16, f16};

use super::*;

/// Packed weights as a kernel takes them, in whichever width they are kept.
#[inline]
pub fn float_slice(weights: &Tensor) -> Result<FloatSlice<'_>> {
    Ok(match weights.dtype() {
        DType::F16 => FloatSlice::F16(bytemuck::cast_slice(weights.as_slice::<f16>()?)),
        DType::BF16 => FloatSlice::BF16(bytemuck::cast_slice(weights.as_slice::<bf16>()?)),
        _ => FloatSlice::F32(weights.as_slice()?),
    })
}
