use tenrun_kernels::integer::Encoding;

use crate::support::*;

/// The encoding of one `float32` scale and one 8-bit zero point, if that is what they are.
pub fn encoding_of(scale: &Tensor, zero_point: &Tensor) -> Option<Encoding> {
    let (&scale, &[byte]) = (scale.item().ok()?, zero_point.as_bytes().ok()?) else { return None };
    let signed = zero_point.dtype() == DType::I8;
    is_byte(zero_point.dtype()).then_some(Encoding { scale, zero_point: byte, signed })
}

/// Whether `dtype` is `int8` or `uint8`.
pub fn is_byte(dtype: DType) -> bool {
    matches!(dtype, DType::I8 | DType::U8)
}

/// The type of the levels.
pub fn level_type(encoding: Encoding) -> DType {
    if encoding.signed { DType::I8 } else { DType::U8 }
}

/// Checks that `x` has the levels of `encoding`.
pub fn check_levels(x: &Fact, encoding: Encoding) -> Result<()> {
    ensure!(x.dtype == level_type(encoding), "takes {}, not {x}", level_type(encoding));
    Ok(())
}
