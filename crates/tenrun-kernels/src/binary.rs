//! Elementwise functions of two operands, with broadcasting.
//!
//! A broadcast axis gets a stride of zero, and axes that all three arrays step through evenly are
//! merged. What remains is rows, along which each operand either advances or repeats one value. So
//! one inner loop serves every shape.

use fearless_simd::prelude::*;

use crate::Cpu;
use crate::shared_slice::SharedSlice;
use crate::simd::{Lanes, dispatch, inlined};
use crate::walk::{self, Axes, Axis, TILE_AREA, Tile};

/// Rows shorter than this are joined into one, which fills the vectors.
const SHORT_ROW: usize = 8;
/// How many values of joined rows are computed at a time.
const JOINED_LEN: usize = 512;

/// A function of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `left + right`
    Add,
    /// `left - right`
    Sub,
    /// `left * right`
    Mul,
    /// `left / right`
    Div,
    /// The smaller; NaN if either is.
    Min,
    /// The larger; NaN if either is.
    Max,
    /// `left`, times `right` where `left` is negative.
    PRelu,
    /// `(left - right)²`
    SquaredDifference,
}

impl Binary {
    /// The function of two single numbers.
    #[inline]
    pub fn of(self, left: f32, right: f32) -> f32 {
        let either = |is_left: bool| if is_left || left.is_nan() { left } else { right };
        match self {
            Self::Add => left + right,
            Self::Sub => left - right,
            Self::Mul => left * right,
            Self::Div => left / right,
            Self::Min => either(left < right),
            Self::Max => either(left > right),
            Self::PRelu if left < 0.0 => left * right,
            Self::PRelu => left,
            Self::SquaredDifference => (left - right) * (left - right),
        }
    }
}

/// Computes `output = op(left, right)`. Each operand is a slice and its shape, which broadcasts to
/// `output_shape` as in NumPy. Without `left`, the output's own values stand in for it.
///
/// # Panics
/// If a shape does not fit its slice or does not broadcast.
pub fn binary(
    cpu: &Cpu,
    op: Binary,
    left: Option<(&[f32], &[usize])>,
    right: (&[f32], &[usize]),
    output: &mut [f32],
    output_shape: &[usize],
) {
    assert_eq!(output.len(), walk::volume(output_shape));
    if output.is_empty() {
        return;
    }
    let left_shape = left.map_or(output_shape, |(_, shape)| shape);
    for (values, shape) in left.into_iter().chain([right]) {
        assert!(values.len() == walk::volume(shape) && shape.len() <= output_shape.len());
    }
    let moves = [left.map_or(output.len(), |(values, _)| values.len()), right.0.len()]
        .map(|len| len == output.len());
    if output.len() <= TILE_AREA && (moves == [true; 2] || moves[0] && right.0.len() == 1) {
        let columns = Axis { len: output.len(), strides: [1, moves[1].into(), 1] };
        let (tile, output) =
            (&Tile { offsets: [0; 3], rows: Axis::UNIT, columns }, output.as_mut_ptr());
        let inputs =
            [left.map_or(output.cast_const(), |(values, _)| values.as_ptr()), right.0.as_ptr()];
        // SAFETY: each operand is as long as the row, or stays in its place.
        return unsafe { TileOperands { inputs, output, tile }.compute(cpu, op) };
    }
    let axes = broadcast_axes([left_shape, right.1, output_shape], output_shape);
    let output = SharedSlice::new(output);
    walk::for_each_tile(cpu, axes, TILE_AREA, &|tile| {
        let left = left.map_or(output.start().cast_const(), |(values, _)| values.as_ptr());
        // SAFETY: the strides come from shapes that fit the slices, and tiles are disjoint.
        unsafe {
            let inputs = [left.offset(tile.offsets[0]), right.0.as_ptr().offset(tile.offsets[1])];
            binary_tile(cpu, op, inputs, output.start().offset(tile.offsets[2]), tile);
        }
    });
}

/// Computes one tile on this thread, from pointers to its first elements.
///
/// # Safety
/// The whole tile must be readable in the inputs, and writable in the output. Along a row, an
/// input's stride must be 0 or 1, and the output's rows must follow each other.
#[inline]
pub(crate) unsafe fn binary_tile(
    cpu: &Cpu,
    op: Binary,
    inputs: [*const f32; 2],
    output: *mut f32,
    tile: &Tile<3>,
) {
    let block = TileOperands { inputs, output, tile };
    // SAFETY: the caller has made the whole tile accessible.
    unsafe {
        if tile.columns.len < SHORT_ROW && tile.rows.len >= SHORT_ROW {
            block.join_rows_and_compute(cpu, op);
        } else {
            block.compute(cpu, op);
        }
    }
}

pub(crate) fn broadcast_axes<const N: usize>(
    shapes: [&[usize]; N],
    output_shape: &[usize],
) -> Axes<N> {
    let mut axes: Axes<N> = output_shape.iter().map(|&len| Axis { len, ..Axis::UNIT }).collect();
    for (operand, shape) in shapes.into_iter().enumerate() {
        let mut stride = 1;
        for (axis, &len) in axes.iter_mut().rev().zip(shape.iter().rev()) {
            assert!(
                len == 1 || len == axis.len,
                "{shape:?} does not broadcast to {output_shape:?}"
            );
            axis.strides[operand] = if len == 1 { 0 } else { stride };
            stride *= len as isize;
        }
    }
    walk::merge(axes)
}

/// A tile and where it starts. Along a row, an input's stride is 0 or 1, and the output's is 1.
///
/// The methods are safe to call if the whole tile may be read and written through the pointers.
struct TileOperands<'a> {
    inputs: [*const f32; 2],
    output: *mut f32,
    tile: &'a Tile<3>,
}

impl TileOperands<'_> {
    /// Writes broadcast inputs out in full, a few rows at a time, to make one long row.
    unsafe fn join_rows_and_compute(&self, cpu: &Cpu, op: Binary) {
        let Tile { rows, columns, .. } = *self.tile;
        let mut buffers = [[0.0; JOINED_LEN]; 2];
        let height = JOINED_LEN / columns.len;
        for first in (0..rows.len).step_by(height) {
            let len = height.min(rows.len - first) * columns.len;
            let mut inputs = self.inputs;
            for (which, (input, buffer)) in inputs.iter_mut().zip(&mut buffers).enumerate() {
                let steps = [rows.strides[which] as usize, columns.strides[which] as usize];
                *input = input.wrapping_add(first * steps[0]);
                if steps == [columns.len, 1] {
                    continue;
                }
                if first == 0 || steps[0] != 0 {
                    for (row, values) in buffer[..len].chunks_mut(columns.len).enumerate() {
                        for (column, value) in values.iter_mut().enumerate() {
                            // SAFETY: the element is in the tile.
                            *value = unsafe { *input.add(row * steps[0] + column * steps[1]) };
                        }
                    }
                }
                *input = buffer.as_ptr();
            }
            let columns = Axis { len, strides: [1; 3] };
            let tile = &Tile { offsets: [0; 3], rows: Axis::UNIT, columns };
            let output = self.output.wrapping_offset(first as isize * rows.strides[2]);
            // SAFETY: the output's rows are contiguous, and both inputs now hold `len` values.
            unsafe { TileOperands { inputs, output, tile }.compute(cpu, op) };
        }
    }

    #[inline(never)]
    unsafe fn compute(&self, cpu: &Cpu, op: Binary) {
        // SAFETY: the pointers cover the tile, whichever instruction set runs.
        unsafe { dispatch!(cpu, simd => self.compute_with(simd, op)) };
    }

    #[inline(always)]
    unsafe fn compute_with<S: Lanes>(&self, simd: S, op: Binary) {
        macro_rules! zip {
            (|$left:ident, $right:ident| $body:expr) => {
                // SAFETY: the pointers cover the tile, and `zip` stays within it.
                unsafe { self.zip(simd, inlined!(|$left: S::f32s, $right: S::f32s| $body)) }
            };
        }
        match op {
            Binary::Add => zip!(|left, right| left + right),
            Binary::Sub => zip!(|left, right| left - right),
            Binary::Mul => zip!(|left, right| left * right),
            Binary::Div => zip!(|left, right| left / right),
            Binary::Min => zip!(|left, right| simd.minimum(left, right)),
            Binary::Max => zip!(|left, right| simd.maximum(left, right)),
            Binary::PRelu => zip!(|left, right| left.simd_lt(0.0).select(left * right, left)),
            Binary::SquaredDifference => zip!(|left, right| (left - right) * (left - right)),
        }
    }

    #[inline(always)]
    unsafe fn zip<S: Lanes>(&self, simd: S, op: impl Fn(S::f32s, S::f32s) -> S::f32s) {
        let Tile { rows, columns, .. } = *self.tile;
        let [left_moves, right_moves] = [columns.strides[0] != 0, columns.strides[1] != 0];
        let ([mut left, mut right], mut output) = (self.inputs, self.output);
        let whole = columns.len - columns.len % S::LANES;
        for _ in 0..rows.len {
            // SAFETY: no access passes the end of the row.
            unsafe {
                let (left_first, right_first) = (simd.splat(*left), simd.splat(*right));
                let compute = inlined!(|at: usize, count: usize| {
                    let left =
                        if left_moves { simd.load_up_to(left.add(at), count) } else { left_first };
                    let right = if right_moves {
                        simd.load_up_to(right.add(at), count)
                    } else {
                        right_first
                    };
                    simd.store_up_to(output.add(at), count, op(left, right));
                });
                for vector in 0..whole / S::LANES {
                    compute(vector * S::LANES, S::LANES);
                }
                if whole < columns.len {
                    compute(whole, columns.len - whole);
                }
            }
            left = left.wrapping_offset(rows.strides[0]);
            right = right.wrapping_offset(rows.strides[1]);
            output = output.wrapping_offset(rows.strides[2]);
        }
    }
}
