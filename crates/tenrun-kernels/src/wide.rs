//! Rows of values in vectors of sixteen, whatever the instruction set.
//!
//! Where such a vector takes several registers, their instructions alternate, which hides the
//! latency of long calculations.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

use crate::simd::{Lanes, inlined};

/// The values in a [`Wide`].
pub(crate) const WIDE: usize = 16;
/// Vectors in a partial sum. Summing in two stages keeps a long sum accurate.
pub(crate) const STAGE: usize = 256;

pub(crate) type Wide<S> = f32x16<S>;

/// Implemented for every instruction set.
pub(crate) trait WideLanes: Lanes {
    #[inline(always)]
    fn wide(self, value: f32) -> Wide<Self> {
        Wide::splat(self, value)
    }

    /// Loads a vector, or `count` values and zeros if those are fewer.
    ///
    /// # Safety
    /// That many values must be readable at `source`.
    #[inline(always)]
    unsafe fn load_wide(self, source: *const f32, count: usize) -> Wide<Self> {
        let mut values = [0.0; WIDE];
        // SAFETY: a whole vector is read only if `count` allows, and else each part stops at
        // `count`. The parts together fill `values` at most.
        unsafe {
            if count >= WIDE {
                return source.cast::<Wide<Self>>().read_unaligned();
            }
            for part in 0..WIDE / Self::LANES {
                let at = part * Self::LANES;
                if at < count {
                    self.store(
                        values.as_mut_ptr().add(at),
                        self.load_up_to(source.add(at), count - at),
                    );
                }
            }
        }
        values.simd_into(self)
    }

    /// Stores a vector, or `count` values if those are fewer.
    ///
    /// # Safety
    /// That many values must be writable at `target`.
    #[inline(always)]
    unsafe fn store_wide(self, target: *mut f32, count: usize, vector: Wide<Self>) {
        // SAFETY: a whole vector is written only if `count` allows, and else each part stops at
        // `count`.
        unsafe {
            if count >= WIDE {
                return target.cast::<Wide<Self>>().write_unaligned(vector);
            }
            let values = vector.to_array();
            for part in 0..WIDE / Self::LANES {
                let at = part * Self::LANES;
                if at < count {
                    self.store_up_to(
                        target.add(at),
                        count - at,
                        self.load(values.as_ptr().add(at)),
                    );
                }
            }
        }
    }

    /// The first vector of `source`, filled up with zeros.
    #[inline(always)]
    fn read(self, source: &[f32]) -> Wide<Self> {
        // SAFETY: no more than the slice is read.
        unsafe { self.load_wide(source.as_ptr(), source.len()) }
    }

    /// Writes as much of `vector` as fits to the start of `target`.
    #[inline(always)]
    fn write(self, target: &mut [f32], vector: Wide<Self>) {
        // SAFETY: no more than the slice is written.
        unsafe { self.store_wide(target.as_mut_ptr(), target.len(), vector) }
    }

    /// Fills `output` with `function` of each vector of the input and of the places that it covers.
    /// Without an input, the output's own values stand in for it.
    #[inline(always)]
    fn map_row(
        self,
        input: Option<&[f32]>,
        output: &mut [f32],
        mut function: impl FnMut(Wide<Self>, usize, usize) -> Wide<Self>,
    ) {
        let (len, output) = (output.len(), output.as_mut_ptr());
        let input = input.map_or(output.cast_const(), |input| input[..len].as_ptr());
        // SAFETY: both pointers have `len` values after them.
        let mut map = inlined!(|at: usize, count: usize| unsafe {
            let value = function(self.load_wide(input.add(at), count), at, count);
            self.store_wide(output.add(at), count, value);
        });
        for vector in 0..len / WIDE {
            map(vector * WIDE, WIDE);
        }
        if len % WIDE > 0 {
            map(len - len % WIDE, len % WIDE);
        }
    }

    /// The first `count` lanes of `vector`, and the others of `filler`.
    #[inline(always)]
    fn first_lanes(self, vector: Wide<Self>, count: usize, filler: Wide<Self>) -> Wide<Self> {
        if count >= WIDE {
            return vector;
        }
        i32x16::from_fn(self, |lane| lane as i32).simd_lt(count as i32).select(vector, filler)
    }

    /// Combines `term` of each value, lane by lane.
    #[inline(always)]
    fn fold_row(
        self,
        row: &[f32],
        neutral: f32,
        term: impl Fn(Wide<Self>) -> Wide<Self>,
        combine: impl Fn(Wide<Self>, Wide<Self>) -> Wide<Self>,
    ) -> Wide<Self> {
        let (pairs, rest) = row.as_chunks::<{ 2 * WIDE }>();
        let (mut even, mut odd) = (self.wide(neutral), self.wide(neutral));
        for pair in pairs {
            even = combine(even, term(self.read(pair)));
            odd = combine(odd, term(self.read(&pair[WIDE..])));
        }
        for values in rest.chunks(WIDE) {
            even = combine(
                even,
                self.first_lanes(term(self.read(values)), values.len(), self.wide(neutral)),
            );
        }
        combine(even, odd)
    }

    /// The sum of `term` of each value.
    #[inline(always)]
    fn sum_row(self, row: &[f32], term: impl Fn(Wide<Self>) -> Wide<Self> + Copy) -> f64 {
        let mut sum = 0.0;
        for stage in row.chunks(STAGE * WIDE) {
            let lanes =
                self.fold_row(stage, 0.0, term, inlined!(|left: Wide<Self>, right| left + right));
            sum += f64::from(lanes.reduce_sum());
        }
        sum
    }
}

impl<S: Lanes> WideLanes for S {}
