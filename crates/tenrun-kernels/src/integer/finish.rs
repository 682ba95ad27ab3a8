//! Turns sums into outputs, while they are still in registers.
//!
//! An output is `sum * scale + bias`, with one scale and bias for each column. For an output of
//! bytes, both are divided by the output's scale beforehand, and a clamp is folded into the bounds of
//! the rounding. So requantizing takes one multiply-add, and the sums never go to memory. An output
//! of floats gets its residual here, and its activation afterwards, while it is in the cache.

use std::ops::Range;
use std::slice;

use fearless_simd::prelude::*;

use super::elementwise::Combination;
use super::encoding::Encoding;
use super::lanes::{Integers, Rounding, Sums, quarters};
use super::operands::{Input, Operands, Output};
use crate::shared_slice::SharedSlice;
use crate::simd::{inlined, unrolled};
use crate::unary::Rows;
use crate::wide::{WIDE, Wide, WideLanes};
use crate::{Cpu, Epilogue, Unary};

#[derive(Clone, Copy)]
enum Target<'a> {
    Bytes(SharedSlice<'a, u8>, Rounding),
    Floats(SharedSlice<'a, f32>),
    Sums(SharedSlice<'a, i32>),
}

/// An output with a row for each pixel, and its epilogue.
pub(super) struct Finish<'a> {
    target: Target<'a>,
    stride: usize,
    scales: &'a [f32],
    epilogue: Epilogue<'a>,
    residual: Option<(&'a Combination, &'a [u8])>,
    /// What the weights' scales and the bias are multiplied by.
    factors: [f32; 2],
}

impl<'a> Finish<'a> {
    pub(super) fn new(operands: &Operands<'a>, columns: usize, output: Output<'a>) -> Self {
        let Operands { scales, epilogue, .. } = *operands;
        let input_scale = match operands.input {
            Input::Bytes(_, encoding) => Some(encoding.scale),
            // These have a scale for each row.
            _ => None,
        };
        let rounded = |bytes: &'a mut [u8], encoding: Encoding| {
            let bounds = epilogue.activation.as_clamp().filter(|_| epilogue.residual.is_none());
            let rounding = Rounding::within(encoding, bounds.expect("only a clamp"));
            (bytes.len(), encoding.scale, Target::Bytes(SharedSlice::new(bytes), rounding))
        };
        let residual =
            if let Output::Combined(_, how, bytes) = output { Some((how, bytes)) } else { None };
        let (len, output_scale, target) = match output {
            Output::Bytes(bytes, encoding) => rounded(bytes, encoding),
            Output::Combined(bytes, how, _) => rounded(bytes, how.inputs[0]),
            Output::Floats(floats) => (floats.len(), 1.0, Target::Floats(SharedSlice::new(floats))),
            Output::Sums(sums) => (sums.len(), 1.0, Target::Sums(SharedSlice::new(sums))),
        };
        assert_eq!(len, operands.window.output_pixels().saturating_mul(columns));
        assert!(input_scale.is_some() || matches!(target, Target::Floats(_)));
        assert!(scales.len() == 1 || scales.len() == columns);
        assert!(epilogue.bias.is_none_or(|bias| bias.len() == columns));
        assert!(epilogue.residual.is_none_or(|residual| residual.len() == len));
        assert!(residual.is_none_or(|(_, bytes)| bytes.len() == len));
        let factors = [input_scale.unwrap_or(1.0) / output_scale, output_scale.recip()];
        Self { target, stride: columns, scales, epilogue, residual, factors }
    }

    /// The part of the output for some panels, all of which but the last are whole.
    #[inline(always)]
    pub(super) fn columns<S: Integers, const PANELS: usize>(
        &self,
        simd: S,
        columns: Range<usize>,
    ) -> OutputColumns<'_, S, PANELS> {
        let mut affine = [[simd.wide(0.0); 2]; PANELS];
        for (panel, [scale, bias]) in affine.iter_mut().enumerate() {
            let own = columns.start + panel * WIDE..columns.end;
            *scale = match self.scales {
                [only] => simd.wide(*only),
                each => simd.read(&each[own.clone()]),
            } * self.factors[0];
            *bias = simd.read(self.epilogue.bias.map_or(&[], |bias| &bias[own])) * self.factors[1];
        }
        let Self { target, stride, epilogue: Epilogue { residual, .. }, .. } = *self;
        OutputColumns {
            simd,
            target,
            stride,
            residual,
            first: columns.start,
            count: columns.len(),
            affine,
        }
    }

    /// Applies the activation, or a residual of bytes, to a rectangle whose sums have all been [put](OutputColumns::put).
    ///
    /// # Safety
    /// The rectangle must exist, and be this thread's.
    pub(super) unsafe fn complete(&self, cpu: &Cpu, rows: Range<usize>, columns: Range<usize>) {
        let (stride, activation) = (self.stride, self.epilogue.activation);
        if let (Target::Floats(floats), false) = (&self.target, activation == Unary::Identity) {
            let output = floats.start().wrapping_add(rows.start * stride + columns.start);
            let block =
                Rows { input: output, output, count: rows.len(), len: columns.len(), stride };
            // SAFETY: the caller has these rows and columns of the output to itself.
            unsafe { block.apply(cpu, activation) };
        }
        if let (Target::Bytes(bytes, _), Some((how, residual))) = (&self.target, self.residual) {
            let (count, len) = if columns.len() == stride {
                (1, rows.len() * stride)
            } else {
                (rows.len(), columns.len())
            };
            let starts = (rows.start..).take(count).map(|row| row * stride + columns.start);
            let row = |start: usize| {
                // SAFETY: the caller has these rows and columns of the output to itself.
                (None, &residual[start..], unsafe { bytes.part(start..start + len) })
            };
            how.apply(cpu, &mut starts.map(row));
        }
    }
}

/// Neighbouring columns of the output.
///
/// The unsafe methods write `rows` rows from `top` on, which must exist and be this thread's.
pub(super) struct OutputColumns<'a, S: Integers, const PANELS: usize> {
    simd: S,
    // Copies, which the compiler knows that no store changes.
    target: Target<'a>,
    stride: usize,
    residual: Option<&'a [f32]>,
    first: usize,
    count: usize,
    /// Each panel's scales and biases.
    affine: [[Wide<S>; 2]; PANELS],
}

impl<S: Integers, const PANELS: usize> OutputColumns<'_, S, PANELS> {
    /// Stores the results for a tile whose first `rows` rows are those from `top` on.
    #[inline(always)]
    pub(super) unsafe fn put<const ROWS: usize>(
        &self,
        top: usize,
        rows: usize,
        sums: [[Sums<S>; PANELS]; ROWS],
    ) {
        let real = inlined!(|row: usize, panel: usize| sums[row][panel].to_float());
        // SAFETY: only the first `rows` rows and these columns are written, which are this thread's.
        unsafe {
            match &self.target {
                Target::Bytes(bytes, rounding) => {
                    self.put_bytes::<ROWS>(bytes.start(), *rounding, top, rows, real)
                }
                Target::Floats(_) => self.put_floats::<ROWS>(top, rows, real),
                Target::Sums(output) => self.for_each::<ROWS>(
                    top,
                    rows,
                    inlined!(|row: usize, panel: usize, at: usize, count| {
                        self.simd.store_wide(
                            output.start().add(at).cast(),
                            count,
                            sums[row][panel].bitcast(),
                        );
                    }),
                ),
            }
        }
    }

    /// [`OutputColumns::put`] for an output of floats. `sums` takes a row and a panel.
    #[inline(always)]
    pub(super) unsafe fn put_floats<const ROWS: usize>(
        &self,
        top: usize,
        rows: usize,
        sums: impl Fn(usize, usize) -> Wide<S>,
    ) {
        let Target::Floats(floats) = &self.target else { return };
        let (simd, output, residual) = (self.simd, floats.start(), self.residual);
        // SAFETY: each vector lies in the caller's rows, and the residual is as large as the output.
        self.for_each::<ROWS>(
            top,
            rows,
            inlined!(|row, panel, at: usize, count| unsafe {
                let mut result = self.scaled(sums(row, panel), panel);
                if let Some(residual) = residual {
                    result += simd.load_wide(residual.as_ptr().add(at), count);
                }
                simd.store_wide(output.add(at), count, result);
            }),
        );
    }

    #[inline(always)]
    unsafe fn put_bytes<const ROWS: usize>(
        &self,
        output: *mut u8,
        rounding: Rounding,
        top: usize,
        rows: usize,
        sums: impl Fn(usize, usize) -> Wide<S>,
    ) {
        let (simd, stride, count) = (self.simd, self.stride, self.count.min(PANELS * WIDE));
        let output = output.wrapping_add(top * stride + self.first);
        // SAFETY: only the caller's rows are asked for, and each has `count` bytes from here on.
        let target = inlined!(|row: usize| unsafe {
            slice::from_raw_parts_mut(output.add(row * stride), count)
        });
        let steps = inlined!(|row: usize, panel: usize| {
            self.scaled(sums(row.min(ROWS - 1), panel.min(PANELS - 1)), panel.min(PANELS - 1))
        });
        // Four vectors are rounded at a time: those of a row, or else those of four rows.
        unrolled::<ROWS>(inlined!(|row: usize| if PANELS > 1 && row < rows {
            let steps = [steps(row, 0), steps(row, 1), steps(row, 2), steps(row, 3)];
            simd.write_block(target(row), simd.round_to_bytes(steps, rounding));
        } else if row.is_multiple_of(4) && row < rows {
            let steps = [steps(row, 0), steps(row + 1, 0), steps(row + 2, 0), steps(row + 3, 0)];
            let bytes = quarters(simd.round_to_bytes(steps, rounding));
            unrolled::<4>(inlined!(|next: usize| if row + next < rows.min(ROWS) {
                simd.write_bytes(target(row + next), bytes[next]);
            }));
        }));
    }

    #[inline(always)]
    fn scaled(&self, sums: Wide<S>, panel: usize) -> Wide<S> {
        sums.mul_add(self.affine[panel][0], self.affine[panel][1])
    }

    /// Calls `visit` with each vector's row and panel, its place in the output, and its width.
    #[inline(always)]
    fn for_each<const ROWS: usize>(
        &self,
        top: usize,
        rows: usize,
        visit: impl Fn(usize, usize, usize, usize),
    ) {
        let stride = self.stride;
        let (start, last) = (top * stride + self.first, self.count - (PANELS - 1) * WIDE);
        unrolled::<ROWS>(inlined!(|row: usize| if row < rows {
            unrolled::<PANELS>(inlined!(|panel: usize| {
                let count = if panel + 1 < PANELS { WIDE } else { last };
                visit(row, panel, start + row * stride + panel * WIDE, count);
            }));
        }));
    }
}
