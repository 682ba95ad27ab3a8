//! Softmax and its logarithm along one axis.
//!
//! It takes three stages: find the maximum, sum `exp(x - maximum)`, and scale. Taking the maximum off
//! keeps the exponentials from overflowing. Along the last axis, vectors run along each row. Along
//! any other, sixteen neighbouring columns are done at once, one in each lane. So are sixteen rows that
//! are too short to fill a vector, after they are turned into columns.

use fearless_simd::prelude::*;

use crate::Cpu;
use crate::math::Math;
use crate::shared_slice::SharedSlice;
use crate::simd::{Lanes, dispatch, inlined};
use crate::walk::volume;
use crate::wide::{WIDE, Wide, WideLanes};

/// The work for one element, next to an addition's.
const COST: usize = 6;
/// Up to this length, moving each value twice costs less than combining a vector's lanes twice.
const SHORT_ROW: usize = 12;

/// Takes the softmax, or its logarithm, along the middle axis of `[outer, len, inner]`; in place if
/// there is no input. Probabilities under 10⁻³⁷ may become zero.
///
/// # Panics
/// If a slice does not fit the shape.
pub fn softmax(
    cpu: &Cpu,
    logarithm: bool,
    shape: [usize; 3],
    input: Option<&[f32]>,
    output: &mut [f32],
) {
    let [outer, len, inner] = shape;
    assert!(output.len() == volume(&shape) && input.is_none_or(|it| it.len() == output.len()));
    if output.is_empty() {
        return;
    }
    if inner == 1 && len <= SHORT_ROW {
        return cpu.for_each_chunk(output, WIDE * len, COST * WIDE * len, |first, rows| {
            dispatch!(cpu, simd => for (index, rows) in (first..).zip(rows.chunks_mut(WIDE * len)) {
                let input = input.map(|input| &input[index * WIDE * len..][..rows.len()]);
                softmax_short_rows(simd, logarithm, len, input, rows);
            });
        });
    }
    if inner == 1 {
        return cpu.for_each_chunk(output, len, COST * (len + 8), |first, rows| {
            dispatch!(cpu, simd => for (index, row) in (first..).zip(rows.chunks_exact_mut(len)) {
                softmax_row(simd, logarithm, input.map(|input| &input[index * len..][..len]), row);
            });
        });
    }
    let (groups, output) = (inner.div_ceil(WIDE), SharedSlice::new(output));
    cpu.for_each_range(outer * groups, COST * len * WIDE, &|range| {
        let input = input.map_or(output.start().cast_const(), <[f32]>::as_ptr);
        for (plane, first) in range.map(|group| (group / groups, group % groups * WIDE)) {
            let start = plane * len * inner + first;
            let (input, output) = (input.wrapping_add(start), output.start().wrapping_add(start));
            let group = ColumnGroup { input, output, len, stride: inner, count: inner - first };
            // SAFETY: the group is inside both slices, and in one range.
            unsafe { dispatch!(cpu, simd => group.softmax(simd, logarithm)) };
        }
    });
}

#[inline(always)]
fn softmax_row<S: Lanes>(simd: S, logarithm: bool, input: Option<&[f32]>, row: &mut [f32]) {
    // A NaN that the maximum misses still reaches the sum.
    let larger = inlined!(|left: Wide<S>, right: Wide<S>| left.max(right));
    let max = simd
        .fold_row(input.unwrap_or(row), f32::NEG_INFINITY, inlined!(|x| x), larger)
        .reduce_max();
    let exp = inlined!(move |x: Wide<S>| simd.exp_flushed(x - max));
    if logarithm {
        // The maximum's 1 is summed apart, or it would swallow the others when they are tiny.
        let (values, zero) = (input.unwrap_or(row), simd.wide(0.0));
        let is_top = inlined!(move |x: Wide<S>| (x - max).simd_eq(0.0));
        let ones = simd.sum_row(values, inlined!(move |x| is_top(x).select(simd.wide(1.0), zero)));
        let rest = simd.sum_row(values, inlined!(move |x| is_top(x).select(zero, exp(x))));
        let log_sum = (rest + (ones - 1.0)).ln_1p() as f32;
        simd.map_row(input, row, inlined!(|x: Wide<S>, _, _| x - max - log_sum));
    } else {
        simd.map_row(input, row, inlined!(|x, _, _| exp(x)));
        let scale = (simd.sum_row(row, inlined!(|x| x)) as f32).recip();
        simd.map_row(None, row, inlined!(|x: Wide<S>, _, _| x * scale));
    }
}

/// Takes up to sixteen rows.
#[inline(always)]
fn softmax_short_rows<S: Lanes>(
    simd: S,
    logarithm: bool,
    len: usize,
    input: Option<&[f32]>,
    rows: &mut [f32],
) {
    let mut columns = [[0.0; WIDE]; SHORT_ROW];
    for (lane, row) in (0..WIDE).zip(input.unwrap_or(rows).chunks(len)) {
        columns.iter_mut().zip(row).for_each(|(place, &value)| place[lane] = value);
    }
    let output = columns.as_flattened_mut().as_mut_ptr();
    let group = ColumnGroup { input: output, output, len, stride: WIDE, count: WIDE };
    // SAFETY: the rows are short, so `columns` has a vector for each of their places.
    unsafe { group.softmax(simd, logarithm) };
    for (lane, row) in (0..WIDE).zip(rows.chunks_mut(len)) {
        row.iter_mut().zip(&columns).for_each(|(value, place)| *value = place[lane]);
    }
}

/// Up to a vector of the `count` columns that lie side by side.
struct ColumnGroup {
    input: *const f32,
    output: *mut f32,
    len: usize,
    stride: usize,
    count: usize,
}

impl ColumnGroup {
    /// # Safety
    /// The group must be readable in the input and writable in the output.
    #[inline(always)]
    unsafe fn softmax<S: Lanes>(&self, simd: S, logarithm: bool) {
        let offsets = (0..self.len).map(|row| row * self.stride);
        let (mut max, mut sum) = (simd.wide(f32::NEG_INFINITY), simd.wide(0.0));
        let mut extra_ones = simd.wide(-1.0);
        // SAFETY: each offset is that of one of the `len` rows, and at most `count` values are
        // touched there.
        unsafe {
            for at in offsets.clone() {
                max = max.max(simd.load_wide(self.input.add(at), self.count));
            }
            for at in offsets.clone() {
                let shifted = simd.load_wide(self.input.add(at), self.count) - max;
                let exp = simd.exp_flushed(shifted);
                simd.store_wide(
                    self.output.add(at),
                    self.count,
                    if logarithm { shifted } else { exp },
                );
                let one = if logarithm { exp.floor() } else { simd.wide(0.0) };
                sum += exp - one;
                extra_ones += one;
            }
            let excess = sum + extra_ones;
            let rounded = excess + 1.0;
            let total = match logarithm {
                true => simd.log(rounded) + (excess - (rounded - 1.0)) / rounded,
                false => sum.recip(),
            };
            for at in offsets {
                let value = simd.load_wide(self.output.add(at), self.count);
                simd.store_wide(
                    self.output.add(at),
                    self.count,
                    if logarithm { value - total } else { value * total },
                );
            }
        }
    }
}
