//! Functions of each byte, and conversions between bytes and floats.
//!
//! Arithmetic is done in `f32`, and rounded back to bytes 64 at a time, since narrowing four vectors
//! together takes fewer shuffles than one by one. Any other function of one byte is a table look-up.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fearless_simd::prelude::*;

use super::encoding::Encoding;
use super::lanes::{BLOCK_BYTES, Integers, Rounding, WHOLE, quarters};
use crate::Cpu;
use crate::simd::{dispatch, inlined};
use crate::wide::{WIDE, Wide, WideLanes};

/// Elements that threads never share: a cache line of bytes.
const UNIT: usize = 64;

/// Fills `output` with the rounded `steps` of each vector of the inputs, which are as long.
#[inline(always)]
pub(super) fn fill<S: Integers, T>(
    simd: S,
    rounding: Rounding,
    inputs: [&[T]; 2],
    output: &mut [u8],
    steps: impl Fn(&[T], &[T]) -> Wide<S>,
) {
    let (blocks, rest) = output.as_chunks_mut::<BLOCK_BYTES>();
    let [(left, left_rest), (right, right_rest)] = inputs.map(<[T]>::as_chunks::<BLOCK_BYTES>);
    for ((block, left), right) in blocks.iter_mut().zip(left).zip(right) {
        let part = inlined!(|index: usize| steps(&left[index * WIDE..], &right[index * WIDE..]));
        *block = simd.round_to_bytes([part(0), part(1), part(2), part(3)], rounding).to_array();
    }
    for (at, few) in (0..).step_by(WIDE).zip(rest.chunks_mut(WIDE)) {
        let steps = steps(&left_rest[at..], &right_rest[at..]);
        simd.write_bytes(few, quarters(simd.round_to_bytes([steps; 4], rounding))[0]);
    }
}

/// Reads the first levels of some bytes, less the zero point.
#[inline(always)]
fn centring<S: Integers>(simd: S, encoding: Encoding) -> impl Fn(&[u8]) -> Wide<S> {
    // One instruction both flips a level and puts it in the low bits of a float.
    let bits = WHOLE.to_bits() as i32 | i32::from(encoding.flip());
    let zero = WHOLE + f32::from(encoding.zero());
    inlined!(move |bytes: &[u8]| {
        (simd.widen_to_sums(simd.read_bytes(bytes)) ^ bits).bitcast::<Wide<S>>() - zero
    })
}

/// Finds the nearest byte for each number, and the lowest for NaN.
///
/// # Panics
/// If the slices differ in length.
pub fn quantize(cpu: &Cpu, input: &[f32], encoding: Encoding, output: &mut [u8]) {
    assert_eq!(input.len(), output.len());
    let (rounding, scale) = (Rounding::new(encoding), encoding.scale);
    cpu.for_each_chunk(output, UNIT, UNIT, |first, output| {
        let input = &input[first * UNIT..][..output.len()];
        dispatch!(cpu, simd => {
            fill(simd, rounding, [input; 2], output, inlined!(move |x: &[f32], _: &[f32]| simd.read(x) / scale));
        });
    });
}

/// Like [`quantize`], for 16-bit levels.
///
/// # Panics
/// If the slices differ in length.
pub fn quantize_words(cpu: &Cpu, input: &[f32], scale: f32, zero_point: i16, output: &mut [i16]) {
    assert_eq!(input.len(), output.len());
    let [least, most] = [i16::MIN, i16::MAX].map(|bound| f32::from(bound) - f32::from(zero_point));
    cpu.for_each_chunk(output, UNIT, UNIT, |first, output| {
        dispatch!(cpu, _simd => for (level, real) in output.iter_mut().zip(&input[first * UNIT..]) {
            let whole = (real / scale).max(least).min(most) + WHOLE;
            *level = (whole.to_bits() as i16).wrapping_add(zero_point);
        });
    });
}

/// Finds the number that each byte stands for.
///
/// # Panics
/// If the slices differ in length.
pub fn dequantize(cpu: &Cpu, input: &[u8], encoding: Encoding, output: &mut [f32]) {
    assert_eq!(input.len(), output.len());
    cpu.for_each_chunk(output, UNIT, UNIT, |first, output| {
        let vectors = output.chunks_mut(WIDE).zip(input[first * UNIT..].chunks(WIDE));
        dispatch!(cpu, simd => for (output, bytes) in vectors {
            simd.write(output, centring(simd, encoding)(bytes) * encoding.scale);
        });
    });
}

/// The least and the greatest of zero and `values`. NaN is passed over.
pub fn range(cpu: &Cpu, values: &[f32]) -> (f32, f32) {
    // The bits of magnitudes are in the same order as they are.
    let [below, above] = [0; 2].map(AtomicU32::new);
    cpu.for_each_range(values.len().div_ceil(UNIT), UNIT / 2, &|units| {
        let values = &values[units.start * UNIT..values.len().min(units.end * UNIT)];
        dispatch!(cpu, simd => {
            let (mut least, mut most) = (simd.wide(0.0), simd.wide(0.0));
            let (whole, rest) = values.as_chunks::<WIDE>();
            let mut include = inlined!(|values: &[f32]| {
                let values = simd.read(values);
                least = values.simd_lt(least).select(values, least);
                most = values.simd_gt(most).select(values, most);
            });
            for values in whole {
                include(values);
            }
            include(rest);
            below.fetch_max(least.reduce_min().abs().to_bits(), Relaxed);
            above.fetch_max(most.reduce_max().to_bits(), Relaxed);
        });
    });
    (-f32::from_bits(below.into_inner()), f32::from_bits(above.into_inner()))
}

/// Replaces each byte by its entry in `table`.
///
/// # Panics
/// If the slices differ in length.
pub fn look_up(cpu: &Cpu, table: &[u8; 256], input: &[u8], output: &mut [u8]) {
    assert_eq!(input.len(), output.len());
    cpu.for_each_chunk(output, UNIT, 2 * UNIT, |first, output| {
        let (input, rest) = input[first * UNIT..][..output.len()].as_chunks::<BLOCK_BYTES>();
        let (blocks, few) = output.as_chunks_mut::<BLOCK_BYTES>();
        dispatch!(cpu, simd => for (block, bytes) in blocks.iter_mut().zip(input) {
            *block = simd.look_up(table, bytes);
        });
        few.iter_mut().zip(rest).for_each(|(result, &byte)| *result = table[usize::from(byte)]);
    });
}

/// The sum or product of two numbers that are given as bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Combination {
    /// Whether to multiply. To subtract, add with a negative scale.
    pub multiplies: bool,
    /// Of the two operands.
    pub inputs: [Encoding; 2],
    /// What the result is held between.
    pub bounds: (f32, f32),
    /// Of the result.
    pub output: Encoding,
}

/// Combines the bytes of `left` with those of `right`, which is repeated to the same length.
///
/// # Panics
/// If `left` and `output` differ in length, or are not a whole number of repeats.
pub fn combine(cpu: &Cpu, how: &Combination, left: &[u8], right: &[u8], output: &mut [u8]) {
    assert!(left.len() == output.len() && left.len().is_multiple_of(right.len()));
    let repeats = right.len() < left.len();
    let unit = if repeats { right.len() } else { UNIT };
    cpu.for_each_chunk(output, unit, unit, |index, output| {
        let (len, right) =
            if repeats { (unit, right) } else { (output.len(), &right[index * unit..]) };
        let rows = output.chunks_mut(len).zip(left[index * unit..].chunks(len));
        how.apply(cpu, &mut rows.map(|(output, left)| (Some(left), right, output)));
    });
}

/// The two operands and the output. Without the first, the output's own bytes stand in for it.
pub(super) type Row<'a> = (Option<&'a [u8]>, &'a [u8], &'a mut [u8]);

impl Combination {
    /// Combines some rows on this thread.
    pub(super) fn apply(&self, cpu: &Cpu, rows: &mut dyn Iterator<Item = Row<'_>>) {
        dispatch!(cpu, simd => {
            // Copies, which the compiler knows that no store changes.
            let Self { multiplies, inputs, bounds, output } = *self;
            let (rounding, [a, b]) = (Rounding::within(output, bounds), inputs.map(|it| it.scale / output.scale));
            let ([first, second], factor) = ([centring(simd, inputs[0]), centring(simd, inputs[1])], a * inputs[1].scale);
            for row in rows {
                if multiplies {
                    combine_row(simd, rounding, row, inlined!(|x: &[u8], y: &[u8]| first(x) * second(y) * factor));
                } else {
                    combine_row(simd, rounding, row, inlined!(|x: &[u8], y: &[u8]| first(x).mul_add(a, second(y) * b)));
                }
            }
        });
    }
}

#[inline(always)]
fn combine_row<S: Integers>(
    simd: S,
    rounding: Rounding,
    (left, right, output): Row<'_>,
    steps: impl Fn(&[u8], &[u8]) -> Wide<S> + Copy,
) {
    if let Some(left) = left {
        return fill(
            simd,
            rounding,
            [&left[..output.len()], &right[..output.len()]],
            output,
            steps,
        );
    }
    let (blocks, rest) = output.as_chunks_mut::<BLOCK_BYTES>();
    for (block, right) in blocks.iter_mut().zip(right.as_chunks::<BLOCK_BYTES>().0) {
        fill(simd, rounding, [&{ *block }, right], block, steps);
    }
    let (left, right) = (simd.read_block(rest).to_array(), &right[blocks.len() * BLOCK_BYTES..]);
    fill(simd, rounding, [&left[..rest.len()], &right[..rest.len()]], rest, steps);
}
