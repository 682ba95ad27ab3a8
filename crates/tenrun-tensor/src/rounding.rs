//! The way from wide numbers to 16-bit floats, which must round only once.
//!
//! `half` drops the low bits of an `f64`, and so takes a number just past a tie for the tie. These
//! functions *round to odd*: they cut bits off, and set the last one if any were lost. Rounding that
//! result to two or more bits fewer gives what rounding the number itself would.

#[inline]
pub(crate) fn odd_f32(exact: f64) -> f32 {
    let nearest = exact as f32;
    if f64::from(nearest) == exact || exact.is_nan() {
        return nearest;
    }
    let is_beyond = f64::from(nearest).abs() > exact.abs();
    f32::from_bits((nearest.to_bits() - u32::from(is_beyond)) | 1)
}

#[inline]
pub(crate) fn odd_f64(exact: i128) -> f64 {
    let size = exact.unsigned_abs();
    let cut = (u128::BITS - size.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let kept = size >> cut | u128::from(size.trailing_zeros() < cut);
    ((kept << cut) as f64).copysign(exact.signum() as f64)
}
