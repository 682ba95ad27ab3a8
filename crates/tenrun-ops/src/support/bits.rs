//! Elements as unsigned integers of their size, so that a loop that only moves them serves all types.

use bytemuck::Pod;

use super::*;

/// Evaluates `$body` with `$T` as wide as `$dtype`, or `$other` if no integer can stand for it.
macro_rules! match_width {
    ($dtype:expr, $T:ident => $body:expr, _ => $other:expr) => {
        match_types!($crate::support::stand_in($dtype), [u8, u16, u32, u64], $T => $body, _ => $other)
    };
}
pub(crate) use match_width;

/// A complex number is aligned only for its parts, so it has none.
pub fn stand_in(dtype: DType) -> DType {
    match dtype.size().filter(|_| !dtype.is_complex()) {
        Some(1) => DType::U8,
        Some(2) => DType::U16,
        Some(4) => DType::U32,
        Some(8) => DType::U64,
        _ => dtype,
    }
}

/// The elements, as the `T` that [`match_width`] has given.
pub fn bits<T: Pod>(tensor: &Tensor) -> Result<&[T]> {
    Ok(if tensor.is_empty() { &[] } else { bytemuck::cast_slice(tensor.as_bytes()?) })
}

/// [`bits`] for writing.
pub fn write_bits<T: Pod, R>(tensor: &mut Tensor, write: impl FnOnce(&mut [T]) -> R) -> Result<R> {
    Ok(tensor.write_bytes(|bytes| {
        write(if bytes.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(bytes) })
    })?)
}
