//! Dynamic quantization: rounds each row of a matrix of floats to 8-bit levels of its own.
//!
//! A row's 256 levels span its least and greatest values, and zero. So one row's outlier costs no
//! other row any precision.

use fearless_simd::prelude::*;

use super::elementwise::fill;
use super::encoding::Encoding;
use super::lanes::{Integers, Rounding, WHOLE};
use crate::Cpu;
use crate::simd::{Lanes, dispatch, inlined};
use crate::wide::{WIDE, Wide, WideLanes};

/// Rounds each row of `len` values as [`Input::RoundedFloats`](super::Input::RoundedFloats) does.
///
/// # Panics
/// If the slices differ in length.
pub fn round_rows(cpu: &Cpu, len: usize, input: &[f32], output: &mut [f32]) {
    assert_eq!(input.len(), output.len());
    cpu.for_each_chunk(output, len, len.saturating_mul(2), |first, rows| {
        dispatch!(cpu, simd => for (row, values) in rows.chunks_mut(len).zip(input[first * len..].chunks(len)) {
            let Encoding { scale, zero_point, .. } = span(simd, values);
            let (least, most) = (-f32::from(zero_point), f32::from(!zero_point));
            let round = inlined!(|x: Wide<_>, _, _| (simd.clamp(x * scale.recip(), least, most) + WHOLE - WHOLE) * scale);
            simd.map_row(Some(values), row, round);
        });
    });
}

/// The levels that span `values` and zero. The scale is NaN if a value is not finite.
#[inline(always)]
pub(super) fn span<S: Integers>(simd: S, values: &[f32]) -> Encoding {
    let (mut least, mut most, mut nan) = (simd.wide(0.0), simd.wide(0.0), simd.wide(0.0));
    let mut include = inlined!(|values: Wide<S>| {
        (least, most, nan) = (least.min(values), most.max(values), nan + values * 0.0);
    });
    let (whole, rest) = values.as_chunks::<WIDE>();
    for values in whole {
        include(simd.read(values));
    }
    if !rest.is_empty() {
        include(simd.read(rest));
    }
    let least = least.reduce_min();
    let scale = (most.reduce_max() / 255.0 - least / 255.0).max(f32::MIN_POSITIVE);
    let scale = if nan.is_nan().any_true() { f32::NAN } else { scale };
    Encoding { scale, zero_point: (0.5 - least / scale) as u8, signed: false }
}

#[inline(always)]
pub(super) fn round_to_bytes<S: Integers>(
    simd: S,
    values: &[f32],
    encoding: Encoding,
    row: &mut [u8],
) {
    let (rounding, factor) = (Rounding::new(encoding), encoding.scale.recip());
    let steps = inlined!(|values: &[f32], _: &[f32]| simd.read(values) * factor);
    fill(simd, rounding, [values; 2], &mut row[..values.len()], steps);
}
