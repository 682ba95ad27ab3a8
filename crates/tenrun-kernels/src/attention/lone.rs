//! The two products of the lone queries of a group, on keys and values where they lie.
//!
//! There is nothing to pack or to block for, and a general product would take longer to start than a
//! short cache takes to read. A long cache waits for memory. So distant parts of it are read side by
//! side, which a core does faster than it reads one, and every head uses each row while it is near.

use crate::registers::{Stored, Widen, dispatch_widest};
use crate::simd::{array_of, inlined, unrolled};
use crate::{Cpu, Matrix};

/// The parts of the keys or values that are read side by side.
const STREAMS: usize = 8;
/// Vectors of a head's result that are summed at a time, enough to hide a multiply-add's latency.
const SUMS: usize = 8;

/// Writes, for each row of `queries`, its product with each row of `keys`.
pub(super) fn score<T: Stored>(
    cpu: &Cpu,
    queries: Matrix<'_>,
    keys: Matrix<'_, T::Bits>,
    scores: &mut [f32],
) {
    let ([heads, depth], count) = (queries.shape, keys.shape[0]);
    let (queries, keys) = (Rows::new(queries, depth), Rows::new(keys, depth));
    assert_eq!(scores.len(), heads * count);
    let share = count.div_ceil(STREAMS);
    // SAFETY: the queries and the keys are rows of this depth.
    unsafe {
        dispatch_widest!(cpu.fitting(depth), simd => for first in 0..share {
            // A stream that has ended repeats the last key.
            let chosen: [_; STREAMS] =
                array_of(inlined!(|it: usize| (first + it * share).min(count - 1)));
            let starts = array_of(inlined!(|it: usize| keys.at(chosen[it], 0)));
            for (head, scores) in scores.chunks_exact_mut(count).enumerate() {
                let found = dot_products::<_, T>(simd, queries.at(head, 0), starts, depth);
                unrolled::<STREAMS>(inlined!(|it: usize| scores[chosen[it]] = found[it]));
            }
        });
    }
}

/// Writes, for each row of `weights`, the sum of the rows of `values`, each times its weight.
pub(super) fn mix<T: Stored>(
    cpu: &Cpu,
    weights: &[f32],
    values: Matrix<'_, T::Bits>,
    mixed: &mut [f32],
) {
    let [count, depth] = values.shape;
    let (values, share) = (Rows::new(values, depth), count.div_ceil(STREAMS));
    mixed.fill(0.0);
    // SAFETY: there is a row as long as `mixed` for each weight.
    unsafe {
        dispatch_widest!(cpu.fitting(depth), simd => for first in 0..share {
            for (weights, mixed) in weights.chunks_exact(count).zip(mixed.chunks_exact_mut(depth)) {
                let rows = Spaced { values, weights, first, step: share };
                let done = rows.add::<_, T, SUMS>(simd, mixed, 0);
                let done = rows.add::<_, T, { SUMS / 2 }>(simd, mixed, done);
                rows.add::<_, T, 1>(simd, mixed, done);
            }
        });
    }
}

/// Contiguous rows that are known to lie inside their slice.
#[derive(Clone, Copy)]
struct Rows<T> {
    start: *const T,
    step: usize,
}

impl<T> Rows<T> {
    fn new(matrix: Matrix<'_, T>, len: usize) -> Self {
        let ([rows, columns], [step, column_step]) = (matrix.shape, matrix.strides);
        assert!(rows > 0 && columns == len && (column_step == 1 || len <= 1));
        assert!(
            len == 0 || (rows - 1).saturating_mul(step).saturating_add(len) <= matrix.values.len()
        );
        Self { start: matrix.values.as_ptr(), step }
    }

    #[inline(always)]
    fn at(&self, row: usize, column: usize) -> *const T {
        self.start.wrapping_add(row * self.step + column)
    }
}

/// # Safety
/// The query and each key must have `depth` readable values.
#[inline(always)]
unsafe fn dot_products<S: Widen, T: Stored>(
    simd: S,
    query: *const f32,
    keys: [*const T::Bits; STREAMS],
    depth: usize,
) -> [f32; STREAMS] {
    let (mut sums, whole) = ([simd.splat(0.0); STREAMS], depth - depth % S::LANES);
    // SAFETY: no load passes the end of the query or of a key.
    let mut step = inlined!(|at: usize, count: usize| unsafe {
        let part = simd.load_up_to(query.add(at), count);
        for (sum, key) in sums.iter_mut().zip(keys) {
            *sum = simd.mul_add(part, T::load_up_to(simd, key.add(at), count), *sum);
        }
    });
    for vector in 0..whole / S::LANES {
        step(vector * S::LANES, S::LANES);
    }
    if whole < depth {
        step(whole, depth - whole);
    }
    array_of(inlined!(|key: usize| simd.total(sums[key])))
}

/// Every `step`th row of the values, with its weight.
struct Spaced<'a, T> {
    values: Rows<T>,
    weights: &'a [f32],
    first: usize,
    step: usize,
}

impl<B> Spaced<'_, B> {
    /// Adds to the columns of `mixed` from `column` on, `VECTORS` whole vectors at a time, and tells
    /// how far that gets. One vector at a time, it also takes a last part of one.
    ///
    /// # Safety
    /// A row as long as `mixed` must be readable for each weight.
    #[inline(always)]
    unsafe fn add<S: Widen, T: Stored<Bits = B>, const VECTORS: usize>(
        &self,
        simd: S,
        mixed: &mut [f32],
        mut column: usize,
    ) -> usize {
        let least = if VECTORS == 1 { 1 } else { VECTORS * S::LANES };
        while column + least <= mixed.len() {
            let count = if VECTORS == 1 { mixed.len() - column } else { S::LANES };
            // SAFETY: no access passes the last column.
            unsafe {
                let target = mixed.as_mut_ptr().add(column);
                let mut sums: [_; VECTORS] =
                    array_of(inlined!(|at| simd.load_up_to(target.add(at * S::LANES), count)));
                let mut row = self.first;
                while let Some(&weight) = self.weights.get(row) {
                    let (weight, start) = (simd.splat(weight), self.values.at(row, column));
                    for (at, sum) in sums.iter_mut().enumerate() {
                        let values = T::load_up_to(simd, start.add(at * S::LANES), count);
                        *sum = simd.mul_add(weight, values, *sum);
                    }
                    row += self.step;
                }
                for (at, sum) in sums.into_iter().enumerate() {
                    simd.store_up_to(target.add(at * S::LANES), count, sum);
                }
            }
            column += VECTORS * S::LANES;
        }
        column
    }
}
