//! The two products of a lone query, as in decoding, on keys and values where they lie.
//!
//! Each number is used once, so there is nothing to pack or to block for, and a general product
//! would take longer to start than a short cache takes to read. A long cache waits for memory, so
//! distant parts of it are read side by side, which a core does faster than it reads one.

use std::array;

use crate::registers::{Registers, dispatch_widest};
use crate::simd::{inlined, unrolled};
use crate::{Cpu, Matrix};

/// Sums at a time, enough to hide the latency of a multiply-add.
const SUMS: usize = 8;
/// The parts of the values that are read side by side.
const STREAMS: usize = 8;

/// Writes the product of `query` with each row of `keys`.
pub(super) fn score(cpu: &Cpu, query: &[f32], keys: Matrix<'_>, scores: &mut [f32]) {
    let keys = Rows::new(keys, [scores.len(), query.len()]);
    let share = scores.len() / SUMS;
    let spread = Rows { step: share * keys.step, ..keys };
    // SAFETY: there is a key as long as the query for each score.
    unsafe {
        dispatch_widest!(cpu.fitting(query.len()), simd => {
            for key in 0..share {
                let firsts = Rows { start: keys.at(key, 0).start, ..spread };
                let found: [f32; SUMS] = dot_products(simd, query, firsts);
                unrolled::<SUMS>(inlined!(|stream: usize| scores[key + stream * share] = found[stream]));
            }
            for (key, score) in scores.iter_mut().enumerate().skip(share * SUMS) {
                [*score] = dot_products(simd, query, keys.at(key, 0));
            }
        });
    }
}

/// Writes the sum of the rows of `values`, each times its weight.
pub(super) fn mix(cpu: &Cpu, weights: &[f32], values: Matrix<'_>, mixed: &mut [f32]) {
    let values = Rows::new(values, [weights.len(), mixed.len()]);
    // SAFETY: there is a row as long as `mixed` for each weight.
    unsafe {
        dispatch_widest!(cpu.fitting(mixed.len()), simd => {
            let done = mix_columns::<_, SUMS>(simd, weights, values, mixed, 0);
            let done = mix_columns::<_, { SUMS / 2 }>(simd, weights, values, mixed, done);
            mix_columns::<_, 1>(simd, weights, values, mixed, done);
        });
    }
}

/// Contiguous rows, seen from one element.
#[derive(Clone, Copy)]
struct Rows {
    start: *const f32,
    step: usize,
}

impl Rows {
    fn new(matrix: Matrix<'_>, shape @ [rows, columns]: [usize; 2]) -> Self {
        let [step, column_step] = matrix.strides;
        assert!(matrix.shape == shape && rows > 0 && column_step == 1);
        assert!((rows - 1).saturating_mul(step).saturating_add(columns) <= matrix.values.len());
        Self { start: matrix.values.as_ptr(), step }
    }

    #[inline(always)]
    fn at(self, row: usize, column: usize) -> Self {
        Self { start: self.start.wrapping_add(row * self.step + column), ..self }
    }
}

/// # Safety
/// `COUNT` keys as long as the query must be readable.
#[inline(always)]
unsafe fn dot_products<S: Registers, const COUNT: usize>(
    simd: S,
    query: &[f32],
    keys: Rows,
) -> [f32; COUNT] {
    let (mut sums, whole) = ([simd.splat(0.0); COUNT], query.len() - query.len() % S::LANES);
    let starts: [_; COUNT] = array::from_fn(|key| keys.at(key, 0).start);
    // SAFETY: no load passes the end of the query, or so of a key.
    let mut step = inlined!(|at: usize, count: usize| unsafe {
        let part = simd.load_up_to(query.as_ptr().add(at), count);
        for (sum, key) in sums.iter_mut().zip(starts) {
            *sum = simd.mul_add(part, simd.load_up_to(key.add(at), count), *sum);
        }
    });
    for vector in 0..whole / S::LANES {
        step(vector * S::LANES, S::LANES);
    }
    if whole < query.len() {
        step(whole, query.len() - whole);
    }
    let mut totals = [0.0; COUNT];
    unrolled::<COUNT>(inlined!(|key: usize| totals[key] = simd.total(sums[key])));
    totals
}

/// Mixes the columns from `first` on, `VECTORS` whole vectors at a time, and tells how far that
/// gets. One vector at a time, it also takes a last part of one.
///
/// # Safety
/// A row as long as `mixed` must be readable for each weight.
#[inline(always)]
unsafe fn mix_columns<S: Registers, const VECTORS: usize>(
    simd: S,
    weights: &[f32],
    values: Rows,
    mixed: &mut [f32],
    mut first: usize,
) -> usize {
    let least = if VECTORS == 1 { 1 } else { VECTORS * S::LANES };
    while first + least <= mixed.len() {
        let count = if VECTORS == 1 { mixed.len() - first } else { S::LANES };
        let mut sums = [simd.splat(0.0); VECTORS];
        // SAFETY: no access passes the last column.
        unsafe {
            let mut add = inlined!(|row: usize| {
                let (weight, row) = (simd.splat(weights[row]), values.at(row, first).start);
                for (vector, sum) in sums.iter_mut().enumerate() {
                    *sum = simd.mul_add(
                        weight,
                        simd.load_up_to(row.add(vector * S::LANES), count),
                        *sum,
                    );
                }
            });
            let share = weights.len() / STREAMS;
            for row in 0..share {
                unrolled::<STREAMS>(inlined!(|stream: usize| add(row + stream * share)));
            }
            for row in share * STREAMS..weights.len() {
                add(row);
            }
            for (vector, sum) in sums.into_iter().enumerate() {
                simd.store_up_to(mixed.as_mut_ptr().add(first + vector * S::LANES), count, sum);
            }
        }
        first += VECTORS * S::LANES;
    }
    first
}
