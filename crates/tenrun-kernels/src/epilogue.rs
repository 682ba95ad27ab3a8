//! What is done to a sum of products before it leaves the cache.
//!
//! Sums start from the bias. The residual, and an activation that is only a clamp, are applied in
//! registers as a tile is stored. Any other activation is applied to a finished strip, which is still
//! in the L1 cache. So none of them costs a pass over the whole output.

use crate::registers::Registers;
use crate::simd::{CACHE_LINE, inlined, prefetch, unrolled};
use crate::unary::Rows;
use crate::{Cpu, Unary};

/// Turns a kernel's result into `activation(result + bias + residual)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epilogue<'a> {
    /// One value for each column or output channel.
    pub bias: Option<&'a [f32]>,
    /// As many rows as the output has. If they are shorter, zeros make up the difference.
    pub residual: Option<&'a [f32]>,
    /// Applied last.
    pub activation: Unary,
}

/// An output and its epilogue, seen from one element.
///
/// Its unsafe methods need every element that they name to be in the output, and to belong to this
/// thread. Rows and columns count from the element it is seen from.
#[derive(Clone, Copy)]
pub(crate) struct Sink {
    output: *mut f32,
    row_stride: usize,
    /// Null if there is none.
    bias: *const f32,
    residual: *const f32,
    residual_stride: usize,
    /// How many columns have a residual.
    residual_columns: usize,
    /// The activation if it is cheap enough to apply in registers, or else infinities.
    bounds: (f32, f32),
    /// The activation otherwise.
    afterwards: Unary,
    /// Whether the output is too large to be in the L2 cache.
    is_large: bool,
}

// SAFETY: the pointers are used only by unsafe methods, whose callers keep threads apart.
unsafe impl Sync for Sink {}

impl Sink {
    /// The result must not outlive the slices.
    pub(crate) fn new(output: &mut [f32], columns: usize, epilogue: &Epilogue<'_>) -> Self {
        assert!(epilogue.bias.is_none_or(|bias| bias.len() == columns));
        let residual = epilogue.residual.unwrap_or_default();
        let residual_columns = match residual.len() {
            0 => 0,
            len => len / (output.len() / columns),
        };
        assert!(residual_columns <= columns);
        let bounds = epilogue.activation.as_clamp();
        Self {
            output: output.as_mut_ptr(),
            bias: epilogue.bias.map_or(std::ptr::null(), <[f32]>::as_ptr),
            residual: residual.as_ptr(),
            residual_stride: residual_columns,
            residual_columns,
            row_stride: columns,
            is_large: output.len() > 1 << 17,
            bounds: bounds.unwrap_or((f32::NEG_INFINITY, f32::INFINITY)),
            afterwards: bounds.map_or(epilogue.activation, |_| Unary::Identity),
        }
    }

    /// The same output, seen from another element.
    #[inline(always)]
    pub(crate) fn at(&self, row: usize, column: usize) -> Self {
        Self {
            output: self.output.wrapping_add(row * self.row_stride + column),
            bias: if self.bias.is_null() { self.bias } else { self.bias.wrapping_add(column) },
            residual: self.residual.wrapping_add(row * self.residual_stride + column),
            residual_columns: self.residual_columns.saturating_sub(column),
            ..*self
        }
    }

    /// The same output, with all rows left out but one in `step`.
    #[inline(always)]
    pub(crate) fn every(self, step: usize) -> Self {
        Self {
            row_stride: self.row_stride * step,
            residual_stride: self.residual_stride * step,
            ..self
        }
    }

    /// Asks for the memory that a tile will be [put](Self::put) in, and for its residual.
    #[inline(always)]
    pub(crate) fn prefetch(&self, [top, left]: [usize; 2], [rows, columns]: [usize; 2]) {
        if !self.is_large {
            return;
        }
        for row in top..top + rows {
            for line in 0..columns.div_ceil(CACHE_LINE / size_of::<f32>()) {
                let column = left + line * CACHE_LINE / size_of::<f32>();
                prefetch(self.output.wrapping_add(row * self.row_stride + column).cast());
                if self.residual_columns > 0 {
                    prefetch(
                        self.residual.wrapping_add(row * self.residual_stride + column).cast(),
                    );
                }
            }
        }
    }

    /// What the sums of up to `count` columns start from.
    #[inline(always)]
    pub(crate) unsafe fn bias<S: Registers>(
        &self,
        simd: S,
        column: usize,
        count: usize,
    ) -> S::Vector {
        if self.bias.is_null() {
            return simd.splat(0.0);
        }
        // SAFETY: the bias has a value for each column.
        unsafe { simd.load_up_to(self.bias.add(column), count) }
    }

    /// Stores a tile of sums, bias included, with its corner at a row and column. `size` is how
    /// many rows and columns there are from that corner on; the rest of the tile is dropped.
    #[inline(always)]
    pub(crate) unsafe fn put<S: Registers, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        corner: [usize; 2],
        size: [usize; 2],
        sums: [[S::Vector; VECTORS]; ROWS],
    ) {
        // SAFETY: both branches store only what lies within `size`, which the caller has to itself.
        unsafe {
            if size[0] >= ROWS && size[1] >= VECTORS * S::LANES {
                // Constant sizes leave no tests in the usual case.
                self.put_sized(simd, corner, [ROWS, VECTORS * S::LANES], sums);
            } else {
                self.put_sized(simd, corner, size, sums);
            }
        }
    }

    #[inline(always)]
    unsafe fn put_sized<S: Registers, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        [top, left]: [usize; 2],
        [rows, columns]: [usize; 2],
        mut sums: [[S::Vector; VECTORS]; ROWS],
    ) {
        let Self { row_stride, residual_stride, residual_columns, bounds: (min, max), .. } = *self;
        // Visits each vector that starts before column `$end`, with the columns left from there.
        macro_rules! for_each {
            ($end:expr, |$sum:ident, $row:pat_param, $at:pat_param, $count:pat_param| $body:expr) => {
                unrolled::<VECTORS>(inlined!(|vector: usize| if vector * S::LANES < $end {
                    let ($at, $count) = (left + vector * S::LANES, $end - vector * S::LANES);
                    unrolled::<ROWS>(inlined!(|row: usize| if row < rows {
                        let ($sum, $row) = (&mut sums[row][vector], top + row);
                        $body;
                    }));
                }))
            };
        }

        // SAFETY: only rows and columns that exist are touched.
        unsafe {
            if left < residual_columns {
                for_each!(residual_columns - left, |sum, row, at, count| {
                    *sum += simd.load_up_to(self.residual.add(row * residual_stride + at), count);
                });
            }
            if min != f32::NEG_INFINITY {
                for_each!(columns, |sum, _, _, _| *sum = simd.at_least(*sum, min));
            }
            if max != f32::INFINITY {
                for_each!(columns, |sum, _, _, _| *sum = simd.at_most(*sum, max));
            }
            let output = self.output;
            for_each!(columns, |sum, row, at, count| {
                simd.store_up_to(output.add(row * row_stride + at), count, *sum);
            });
        }
    }

    /// Completes a block whose sums have all been stored.
    #[inline]
    pub(crate) unsafe fn finish(&self, cpu: &Cpu, rows: usize, columns: usize) {
        if self.afterwards == Unary::Identity {
            return;
        }
        let (count, len) =
            if columns == self.row_stride { (1, rows * columns) } else { (rows, columns) };
        let (output, stride) = (self.output, self.row_stride);
        // SAFETY: the block is in the output.
        unsafe { Rows { input: output, output, count, len, stride }.apply(cpu, self.afterwards) };
    }
}
