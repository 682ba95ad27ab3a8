//! Sums, means and extremes along one axis.
//!
//! Along the last axis, vectors run along each row, and their lanes are combined at the end. Along
//! any other, 32 neighbouring columns are reduced at once, so that loads stay contiguous. Long sums
//! are made of partial sums, which keeps their rounding errors small.

use fearless_simd::prelude::*;

use crate::Cpu;
use crate::shared_slice::SharedSlice;
use crate::simd::{Lanes, array_of, dispatch, inlined};
use crate::walk::volume;
use crate::wide::{STAGE, WIDE, Wide, WideLanes};

/// Vectors of columns that are reduced together.
const VECTORS: usize = 2;

/// How the values along an axis become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// The sum.
    Sum,
    /// The mean: NaN if there are no values.
    Mean,
    /// The largest: NaN if any is, and -∞ if there are none.
    Max,
    /// The smallest: NaN if any is, and ∞ if there are none.
    Min,
}

/// Reduces the middle axis of `input`, whose shape is `[outer, len, inner]`.
///
/// # Panics
/// If a slice does not fit the shape.
pub fn reduce(
    cpu: &Cpu,
    reduction: Reduction,
    shape: [usize; 3],
    input: &[f32],
    output: &mut [f32],
) {
    reduce_terms(cpu, reduction, shape, Terms::Values, input, output);
}

/// [`reduce`] for a sum or a mean, of each value's squared distance from a centre. There is a centre
/// for each output, or else they are zero.
///
/// # Panics
/// If a slice does not fit the shape.
pub fn reduce_squares(
    cpu: &Cpu,
    is_mean: bool,
    shape: [usize; 3],
    input: &[f32],
    centres: Option<&[f32]>,
    output: &mut [f32],
) {
    assert!(centres.is_none_or(|centres| centres.len() == output.len()));
    let reduction = if is_mean { Reduction::Mean } else { Reduction::Sum };
    reduce_terms(
        cpu,
        reduction,
        shape,
        Terms::SquaresAround(centres.unwrap_or(&[])),
        input,
        output,
    );
}

/// What a sum adds up.
#[derive(Clone, Copy)]
enum Terms<'a> {
    Values,
    /// The centres of the outputs from this one on. Those that are missing are zero.
    SquaresAround(&'a [f32]),
}

impl Terms<'_> {
    #[inline(always)]
    fn skip(self, outputs: usize) -> Self {
        let Self::SquaresAround(centres) = self else { return self };
        Self::SquaresAround(centres.get(outputs..).unwrap_or(&[]))
    }
}

fn reduce_terms(
    cpu: &Cpu,
    reduction: Reduction,
    shape: [usize; 3],
    terms: Terms,
    input: &[f32],
    output: &mut [f32],
) {
    let [outer, len, inner] = shape;
    assert!(input.len() == volume(&shape) && output.len() == volume(&[outer, inner]));
    if inner == 1 {
        return cpu.for_each_chunk(output, 1, len + 8, |first, totals| {
            dispatch!(cpu, simd => for (row, total) in (first..).zip(totals) {
                *total = reduce_row(simd, reduction, terms.skip(row), &input[row * len..][..len]);
            });
        });
    }
    let width = VECTORS * WIDE;
    let (groups, output) = (inner.div_ceil(width), SharedSlice::new(output));
    cpu.for_each_range(outer * groups, len.max(1) * width, &|range| {
        for (plane, first) in range.map(|group| (group / groups, group % groups * width)) {
            // SAFETY: each group is in one range.
            let totals = unsafe {
                output.part(plane * inner + first..plane * inner + inner.min(first + width))
            };
            let columns = ColumnGroup {
                values: input.get(plane * len * inner + first..).unwrap_or(&[]),
                len,
                stride: inner,
                terms: terms.skip(plane * inner + first),
            };
            dispatch!(cpu, simd => columns.reduce(simd, reduction, totals));
        }
    });
}

#[inline(always)]
fn reduce_row<S: Lanes>(simd: S, reduction: Reduction, terms: Terms, row: &[f32]) -> f32 {
    match reduction {
        Reduction::Sum | Reduction::Mean => {
            let divisor = if reduction == Reduction::Mean { row.len() as f64 } else { 1.0 };
            let sum = match terms {
                Terms::Values => simd.sum_row(row, inlined!(|x| x)),
                Terms::SquaresAround(centres) => {
                    let centre = centres.first().copied().unwrap_or(0.0);
                    simd.sum_row(row, inlined!(move |x: Wide<S>| (x - centre) * (x - centre)))
                }
            };
            (sum / divisor) as f32
        }
        Reduction::Max | Reduction::Min => {
            let sign = if reduction == Reduction::Max { 1.0 } else { -1.0 };
            let larger = inlined!(|left, right| simd.maximum(left, right));
            let lanes =
                simd.fold_row(row, f32::NEG_INFINITY, inlined!(|x: Wide<S>| x * sign), larger);
            if lanes.is_nan().any_true() { f32::NAN } else { lanes.reduce_max() * sign }
        }
    }
}

/// Columns of `len` values that lie side by side, from the start of `values`.
struct ColumnGroup<'a> {
    values: &'a [f32],
    len: usize,
    stride: usize,
    terms: Terms<'a>,
}

impl ColumnGroup<'_> {
    #[inline(always)]
    fn reduce<S: Lanes>(&self, simd: S, reduction: Reduction, output: &mut [f32]) {
        let divisor = if reduction == Reduction::Mean { self.len as f32 } else { 1.0 };
        let count = output.len();
        let (itself, add) = (inlined!(|_, x| x), inlined!(|a: Wide<S>, b| a + b));
        let totals = match (reduction, self.terms) {
            (Reduction::Max, _) => self.fold(
                simd,
                count,
                f32::NEG_INFINITY,
                itself,
                inlined!(|a, b| simd.maximum(a, b)),
            ),
            (Reduction::Min, _) => {
                self.fold(simd, count, f32::INFINITY, itself, inlined!(|a, b| simd.minimum(a, b)))
            }
            (_, Terms::Values) => self.fold(simd, count, 0.0, itself, add),
            (_, Terms::SquaresAround(centres)) => {
                let read = inlined!(
                    |vector: usize| simd.read(centres.get(vector * WIDE..).unwrap_or(&[]))
                );
                let centres: [_; VECTORS] = array_of(read);
                let square =
                    inlined!(|at: usize, x: Wide<S>| (x - centres[at]) * (x - centres[at]));
                self.fold(simd, count, 0.0, square, add)
            }
        };
        for (output, total) in output.chunks_mut(WIDE).zip(totals) {
            simd.write(output, total / divisor);
        }
    }

    #[inline(always)]
    fn fold<S: Lanes>(
        &self,
        simd: S,
        count: usize,
        neutral: f32,
        term: impl Fn(usize, Wide<S>) -> Wide<S>,
        combine: impl Fn(Wide<S>, Wide<S>) -> Wide<S>,
    ) -> [Wide<S>; VECTORS] {
        let mut totals = [simd.wide(neutral); VECTORS];
        for stage in (0..self.len).step_by(STAGE) {
            let mut partials = [simd.wide(neutral); VECTORS];
            for row in stage..self.len.min(stage + STAGE) {
                let values = &self.values[row * self.stride..][..count];
                for (vector, partial) in partials.iter_mut().enumerate() {
                    if vector * WIDE < count {
                        *partial =
                            combine(*partial, term(vector, simd.read(&values[vector * WIDE..])));
                    }
                }
            }
            for (total, partial) in totals.iter_mut().zip(partials) {
                *total = combine(*total, partial);
            }
        }
        totals
    }
}
