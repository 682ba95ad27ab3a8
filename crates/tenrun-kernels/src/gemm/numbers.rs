//! Matrix products of `f64`, `i32` and `i64`. Integers wrap.
//!
//! The right operand is [packed](super::pack) as for `f32`, so a panel of 8-byte numbers is four
//! vectors wide. A tile is six rows by two vectors. A row that is left over takes a whole panel at
//! once, to keep enough sums in flight.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::weights::{Layout, Packing};
use super::{Matrix, TILE_ROWS};
use crate::Cpu;
use crate::caches::l2_len;
use crate::shared_slice::SharedSlice;
use crate::simd::{array_of, dispatch, inlined, unrolled};
use crate::walk::volume;

/// The rows that one piece of work takes past a block of weights.
const PIECE_ROWS: usize = 8 * TILE_ROWS;
/// Multiply-adds that take as long as one simple operation on one element in memory.
const PRODUCTS_PER_COST: usize = 4;

/// A type that [`multiply_numbers`] takes.
pub trait Factor: Pod + Send + Sync {
    /// One register of such numbers.
    #[doc(hidden)]
    type Vector<S: Simd>: SimdBase<S, Element = Self>;

    /// `left * right + sum`.
    #[doc(hidden)]
    #[inline(always)]
    fn multiply_add<S: Simd>(
        left: Self::Vector<S>,
        right: Self::Vector<S>,
        sum: Self::Vector<S>,
    ) -> Self::Vector<S> {
        left * right + sum
    }

    /// The sum of all lanes.
    #[doc(hidden)]
    fn total(lanes: &[Self]) -> Self;

    /// Not generic, so that the loops are compiled in this crate, which even a debug build optimizes.
    #[doc(hidden)]
    fn multiply(cpu: &Cpu, product: &NumberProduct<'_, Self>, output: &mut [Self]);
}

impl Factor for f64 {
    type Vector<S: Simd> = S::f64s;

    #[inline(always)]
    fn multiply_add<S: Simd>(left: S::f64s, right: S::f64s, sum: S::f64s) -> S::f64s {
        left.mul_add(right, sum)
    }

    #[inline(always)]
    fn total(lanes: &[Self]) -> Self {
        lanes.iter().sum()
    }

    fn multiply(cpu: &Cpu, product: &NumberProduct<'_, Self>, output: &mut [Self]) {
        product.share_out(cpu, output);
    }
}

macro_rules! integer_factors {
    ($($type:ty => $vector:ident),*) => {$(
        impl Factor for $type {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn total(lanes: &[Self]) -> Self {
                lanes.iter().fold(0, |sum, &lane| sum.wrapping_add(lane))
            }

            fn multiply(cpu: &Cpu, product: &NumberProduct<'_, Self>, output: &mut [Self]) {
                product.share_out(cpu, output);
            }
        }
    )*};
}
integer_factors!(i32 => i32s, i64 => i64s);

/// Multiplies `left`, whose rows are contiguous, by a packed matrix of `columns` columns.
///
/// # Panics
/// If a slice does not fit the shapes.
pub fn multiply_numbers<T: Factor>(
    cpu: &Cpu,
    left: Matrix<'_, T>,
    packed: &[T],
    columns: usize,
    output: &mut [T],
) {
    let (rows, depth) = (left.times(columns).grid.count(), left.shape[1]);
    let packing = Packing::new(cpu, depth, columns, depth);
    assert!(output.len() == volume(&[rows, columns]) && packed.len() == packing.len());
    match depth {
        0 => bytemuck::fill_zeroes(output),
        _ if output.is_empty() => {}
        _ => T::multiply(cpu, &NumberProduct { left, packed, packing, columns }, output),
    }
}

/// Operands whose sizes have been checked, none of them zero.
#[doc(hidden)]
pub struct NumberProduct<'a, T> {
    left: Matrix<'a, T>,
    packed: &'a [T],
    packing: Packing,
    columns: usize,
}

impl<T: Factor> NumberProduct<'_, T> {
    /// A block of weights stays in the L2 cache while the rows pass it, a piece at a time.
    fn share_out(&self, cpu: &Cpu, output: &mut [T]) {
        let ([rows, depth], width) = (self.left.shape, self.packing.width());
        let fitting = l2_len() / size_of::<T>() / depth;
        let block =
            fitting.min(self.columns.div_ceil(cpu.threads())).max(1).next_multiple_of(width);
        let (pieces, output) = (rows.div_ceil(PIECE_ROWS), SharedSlice::new(output));
        let cost = volume(&[rows.clamp(4, PIECE_ROWS), depth, block]) / PRODUCTS_PER_COST;
        cpu.for_each_range(pieces * self.columns.div_ceil(block), cost, &|range| {
            for (top, first) in range.map(|at| (at % pieces * PIECE_ROWS, at / pieces * block)) {
                let rows = top..rows.min(top + PIECE_ROWS);
                let columns = first..self.columns.min(first + block);
                // SAFETY: the rectangle lies in the output, and no other piece has any of it.
                unsafe { dispatch!(cpu, simd => self.piece(simd, rows, columns, &output)) };
            }
        });
    }

    /// # Safety
    /// As for [`NumberProduct::tile`]. The columns must start at a panel.
    #[inline(always)]
    unsafe fn piece<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        columns: Range<usize>,
        output: &SharedSlice<'_, T>,
    ) {
        let (mut row, width) = (rows.start, self.packing.width());
        // SAFETY: every tile starts inside the rectangle, and takes no rows beyond it.
        unsafe {
            if self.packing.layout() == Layout::Columns {
                for row in rows {
                    for column in columns.clone() {
                        let at = row * self.columns + column;
                        output.part(at..at + 1)[0] = self.dot_product(simd, row, column);
                    }
                }
                return;
            }
            while row + TILE_ROWS <= rows.end {
                for column in columns.clone().step_by(2 * T::Vector::<S>::LEN) {
                    self.tile::<S, TILE_ROWS, 2>(simd, [row, column], output);
                }
                row += TILE_ROWS;
            }
            // Skylake packs for wider vectors than it uses here.
            let is_roomy = width >= 4 * T::Vector::<S>::LEN;
            for row in row..rows.end {
                for column in
                    columns.clone().step_by(T::Vector::<S>::LEN << if is_roomy { 2 } else { 1 })
                {
                    match is_roomy {
                        true => self.tile::<S, 1, 4>(simd, [row, column], output),
                        false => self.tile::<S, 1, 2>(simd, [row, column], output),
                    }
                }
            }
        }
    }

    /// # Safety
    /// The rows must exist, and their outputs in these columns be this thread's. The tile's vectors
    /// must lie in one panel.
    #[inline(always)]
    unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        [top, column]: [usize; 2],
        output: &SharedSlice<'_, T>,
    ) {
        let (depth, width, lanes) = (self.left.shape[1], self.packing.width(), T::Vector::<S>::LEN);
        let mut weights = self.packed[column / width * width * depth + column % width..].as_ptr();
        let left: [_; ROWS] = array_of(|row| self.row(top + row).as_ptr());
        let mut sums = [[T::Vector::<S>::splat(simd, T::zeroed()); VECTORS]; ROWS];
        for at in 0..depth {
            // SAFETY: each row has `depth` values, and the panel as many whole lines.
            unrolled::<ROWS>(inlined!(|row: usize| unsafe {
                let value = T::Vector::<S>::splat(simd, *left[row].add(at));
                unrolled::<VECTORS>(inlined!(|vector: usize| {
                    let factors = weights.cast::<T::Vector<S>>().add(vector).read_unaligned();
                    sums[row][vector] = T::multiply_add(value, factors, sums[row][vector]);
                }));
            }));
            weights = weights.wrapping_add(width);
        }
        let count = (self.columns - column).min(VECTORS * lanes);
        unrolled::<ROWS>(inlined!(|row: usize| {
            let start = (top + row) * self.columns + column;
            // SAFETY: these outputs exist, and are this thread's.
            let results = unsafe { output.part(start..start + count) };
            unrolled::<VECTORS>(inlined!(|vector: usize| {
                let sums = sums[row][vector];
                match results.get_mut(vector * lanes..).unwrap_or_default() {
                    rest if rest.len() >= lanes => sums.store_slice(&mut rest[..lanes]),
                    rest => rest.copy_from_slice(&sums.as_slice()[..rest.len()]),
                }
            }));
        }));
    }

    /// One output, of weights that are packed column by column.
    #[inline(always)]
    fn dot_product<S: Simd>(&self, simd: S, row: usize, column: usize) -> T {
        let (left, lanes) = (self.row(row), T::Vector::<S>::LEN);
        let right = &self.packed[column * left.len()..][..left.len()];
        let mut sums = [T::Vector::<S>::splat(simd, T::zeroed()); 2];
        let (lefts, rights) = (left.chunks_exact(2 * lanes), right.chunks_exact(2 * lanes));
        let rest = lefts.remainder().iter().zip(rights.remainder());
        for (left, right) in lefts.zip(rights) {
            unrolled::<2>(inlined!(|half: usize| {
                let read = inlined!(|all: &[T]| T::Vector::<S>::from_slice(
                    simd,
                    &all[half * lanes..][..lanes]
                ));
                sums[half] = T::multiply_add(read(left), read(right), sums[half]);
            }));
        }
        let mut tail = T::Vector::<S>::splat(simd, T::zeroed());
        for (&left, &right) in rest {
            let (left, right) =
                (T::Vector::<S>::splat(simd, left), T::Vector::<S>::splat(simd, right));
            tail = T::multiply_add(left, right, tail);
        }
        T::total(&[T::total((sums[0] + sums[1]).as_slice()), tail[0]])
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[T] {
        &self.left.values[row * self.left.strides[0]..][..self.left.shape[1]]
    }
}
