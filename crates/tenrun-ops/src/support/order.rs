use super::*;

/// Which end of the order is sought.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    /// The least.
    Min,
    /// The greatest.
    Max,
}

/// A number in the same order as `value`, so that one sort serves all types. NaN comes last.
#[inline]
pub fn sort_key<T: Real>(value: T) -> u64 {
    const SIGN: u64 = 1 << 63;
    if !T::DTYPE.is_float() {
        return value.to_i128() as u64 ^ if T::DTYPE == DType::U64 { 0 } else { SIGN };
    }
    // Adding zero makes the two zeros one.
    let number = value.to_f64() + 0.0;
    let bits = number.to_bits();
    if number.is_nan() {
        u64::MAX
    } else {
        bits ^ ((bits.cast_signed() >> 63).cast_unsigned() | SIGN)
    }
}

/// A stable merge sort that a deadline can end, as the standard library's sorts cannot be.
pub fn sort_paced<T: Copy>(
    items: &mut [T],
    mut is_before: impl FnMut(&T, &T) -> Result<bool>,
) -> Result<()> {
    let (mut left, mut run) = (tenrun_tensor::try_with_capacity(items.len())?, 1);
    while run < items.len() {
        for pair in items.chunks_mut(2 * run).filter(|pair| pair.len() > run) {
            left.clear();
            left.extend_from_slice(&pair[..run]);
            let (mut taken, mut right) = (0, run);
            while taken < run {
                pace(1)?;
                let target = taken + right - run;
                if right < pair.len() && is_before(&pair[right], &left[taken])? {
                    (pair[target], right) = (pair[right], right + 1);
                } else {
                    (pair[target], taken) = (left[taken], taken + 1);
                }
            }
        }
        run *= 2;
    }
    Ok(())
}
