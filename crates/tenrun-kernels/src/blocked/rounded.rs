//! The left operand of a blocked product, rounded to bytes.
//!
//! Each block of a row is scaled so that its largest value is ±127.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;

use super::BlockedMatrix;
use crate::Cpu;
use crate::integer::lanes::{Integers, Sums, WHOLE};
use crate::simd::dispatch;
use crate::walk::volume;
use crate::wide::{WIDE, WideLanes};

pub(super) const RUN_LEN: usize = 32;
/// The groups of four bytes in a run. One instruction multiplies a quad by a line of levels.
pub(super) const QUADS: usize = RUN_LEN / 4;

/// Neighbouring values of a row, which lie in one block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Run {
    /// Beside levels of 4 bits, each eight bytes are reordered: the even ones meet a word's low
    /// nibbles and come first.
    pub quads: [i32; QUADS],
    pub scale: f32,
    /// Of the bytes, which the zero point is multiplied by.
    pub sum: f32,
}

pub(super) fn scratch_len(matrix: &BlockedMatrix, rows: usize) -> usize {
    volume(&[rows, matrix.runs(), size_of::<Run>() / size_of::<f32>()])
}

/// Rounds the rows of `left` into `scratch`.
pub(super) fn round<'a>(
    matrix: &BlockedMatrix,
    cpu: &Cpu,
    left: &[f32],
    scratch: &'a mut [f32],
) -> &'a [Run] {
    let (depth, runs) = (matrix.depth, bytemuck::cast_slice_mut::<_, Run>(scratch));
    cpu.for_each_chunk(runs, matrix.runs(), depth, |first, runs| {
        dispatch!(cpu, simd => {
            for (runs, row) in runs.chunks_mut(matrix.runs()).zip(left[first * depth..].chunks(depth)) {
                let blocks = runs.chunks_mut(matrix.block_len / RUN_LEN);
                for (runs, values) in blocks.zip(row.chunks(matrix.block_len)) {
                    round_block(simd, values, matrix.bits < 8, runs);
                }
            }
        });
    });
    runs
}

/// What `values` leaves of `runs` becomes zero.
#[inline(always)]
fn round_block<S: Integers>(simd: S, values: &[f32], meets_nibbles: bool, runs: &mut [Run]) {
    // Compared as bits, NaN is the largest, and so reaches the result through the scale.
    let mut magnitudes = Sums::splat(simd, 0);
    for values in values.chunks(WIDE) {
        magnitudes = magnitudes.max(simd.read(values).bitcast::<Sums<S>>() & i32::MAX);
    }
    let largest = f32::from_bits(magnitudes.to_array().into_iter().fold(0, i32::max) as u32);
    let factor = (127.0 / largest).min(f32::MAX);
    runs[values.len().div_ceil(RUN_LEN)..].fill(Run::zeroed());
    for (run, values) in runs.iter_mut().zip(values.chunks(RUN_LEN)) {
        let (first, second) = values.split_at(values.len().min(WIDE));
        let origin = WHOLE.to_bits() as i32;
        let first = (simd.read(first) * factor + WHOLE).bitcast::<Sums<S>>() - origin;
        let second = (simd.read(second) * factor + WHOLE).bitcast::<Sums<S>>() - origin;
        let sum = (first + second).to_array().into_iter().fold(0, i32::wrapping_add);
        let (low, high) = first.narrow(second).split();
        let mut bytes: [i8; RUN_LEN] = low.narrow(high).to_array();
        if meets_nibbles {
            let natural = bytes;
            bytes = std::array::from_fn(|at| natural[at / 8 * 8 + at % 4 * 2 + at / 4 % 2]);
        }
        *run = Run { quads: bytemuck::cast(bytes), scale: largest / 127.0, sum: sum as f32 };
    }
}
