//! The product in `f32`. Few rows meet the levels as they stream in. Many rows repay turning a few
//! panels at a time into the plain product's weights.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u32x16};

use super::{BlockedMatrix, Line, Output, PANEL, read_ahead};
use crate::epilogue::Sink;
use crate::gemm::{Operands, Packing, Product};
use crate::simd::dispatch;
use crate::walk::volume;
use crate::{Cpu, Epilogue};

const MOST_STREAMED_ROWS: usize = 2;

pub(super) fn scratch_len(matrix: &BlockedMatrix, cpu: &Cpu, rows: usize) -> usize {
    match rows {
        ..=MOST_STREAMED_ROWS => rows * matrix.blocks() * matrix.block_len,
        _ => volume(&[cpu.threads(), band_width(matrix), matrix.depth]),
    }
}

pub(super) fn multiply(
    matrix: &BlockedMatrix,
    cpu: &Cpu,
    left: &[f32],
    lines: &[Line],
    scratch: &mut [f32],
    output: &mut [f32],
) {
    match left.len() / matrix.depth {
        ..=MOST_STREAMED_ROWS => streamed(matrix, cpu, left, lines, scratch, output),
        _ => in_bands(matrix, cpu, left, lines, scratch, output),
    }
}

/// The level at one place in each word of `COUNT`, less its zero point.
///
/// Subtracting comes before any product, or a large input would disturb the sums of the columns
/// whose weight for it is zero.
#[inline(always)]
fn centred<S: Simd, const COUNT: usize>(
    simd: S,
    words: u32x16<S>,
    place: usize,
    minus_zero_points: f32x16<S>,
) -> f32x16<S> {
    // A level is masked where it lies in its half and scaled down as a float, which saves shifts.
    let (bits, half) = (32 / COUNT, if place < COUNT / 2 { words } else { words >> 16 });
    let shift = place * bits % 16;
    let masked = half & u32x16::splat(simd, ((1 << bits) - 1) << shift);
    let magnified: f32x16<S> = masked.bitcast::<i32x16<S>>().to_float();
    magnified.mul_add(f32x16::splat(simd, ((1 << shift) as f32).recip()), minus_zero_points)
}

fn streamed(
    matrix: &BlockedMatrix,
    cpu: &Cpu,
    left: &[f32],
    lines: &[Line],
    scratch: &mut [f32],
    output: &mut [f32],
) {
    let (count, padded_depth) = (matrix.levels_per_word(), matrix.blocks() * matrix.block_len);
    for (padded, values) in scratch.chunks_mut(padded_depth).zip(left.chunks(matrix.depth)) {
        padded[..values.len()].copy_from_slice(values);
        padded[values.len()..].fill(0.0);
    }
    let output = Output::new(output, matrix.columns);
    let cost = scratch.len() * PANEL / 2;
    cpu.for_each_range(matrix.columns.div_ceil(PANEL), cost, &|panels| {
        for panel in panels {
            for (row, values) in scratch.chunks(padded_depth).enumerate() {
                let sums = dispatch!(cpu, simd => match count {
                    8 => row_times_panel::<_, 8>(simd, matrix, values, lines, panel),
                    _ => row_times_panel::<_, 4>(simd, matrix, values, lines, panel),
                });
                // SAFETY: the ranges of panels are disjoint.
                unsafe { output.put(row, panel, &sums) };
            }
        }
    });
}

/// `row` is padded to whole blocks.
#[inline(always)]
fn row_times_panel<S: Simd, const COUNT: usize>(
    simd: S,
    matrix: &BlockedMatrix,
    row: &[f32],
    lines: &[Line],
    panel: usize,
) -> [f32; PANEL] {
    let zero = f32x16::splat(simd, 0.0);
    let mut total = zero;
    for (block, values) in matrix.blocks_of(lines, panel).zip(row.chunks_exact(matrix.block_len)) {
        let (mut sums, offsets) = ([zero; 2], -f32x16::simd_from(simd, *block.zero_points));
        for (line, factors) in block.words.iter().zip(values.as_chunks::<COUNT>().0) {
            read_ahead(line);
            let words = u32x16::simd_from(simd, *line);
            for (place, &factor) in factors.iter().enumerate() {
                let sum = &mut sums[place % 2];
                *sum = centred::<S, COUNT>(simd, words, place, offsets)
                    .mul_add(f32x16::splat(simd, factor), *sum);
            }
        }
        total = (sums[0] + sums[1]).mul_add(f32x16::simd_from(simd, *block.scales), total);
    }
    total.into()
}

/// The columns that are expanded at a time: few enough for the L2 cache, and whole panels of any
/// instruction set.
fn band_width(matrix: &BlockedMatrix) -> usize {
    (32 * 1024 / matrix.depth).clamp(1, 256).next_multiple_of(64)
}

fn in_bands(
    matrix: &BlockedMatrix,
    cpu: &Cpu,
    left: &[f32],
    lines: &[Line],
    scratch: &mut [f32],
    output: &mut [f32],
) {
    let (depth, columns, band) = (matrix.depth, matrix.columns, band_width(matrix));
    let (rows, sink) = (left.len() / depth, Sink::new(output, columns, &Epilogue::default()));
    let cost = Product::plain(rows, depth, depth, band).cost();
    cpu.for_each_job(
        columns.div_ceil(band),
        cost,
        scratch,
        band * depth,
        &|cpu, index, scratch| {
            let (first, count) = (index * band, band.min(columns - index * band));
            let packing = Packing::in_panels(cpu, depth, count);
            for offset in (0..count).step_by(PANEL) {
                let (panel, width) = ((first + offset) / PANEL, packing.width());
                let target = &mut scratch[offset / width * width * depth + offset % width..];
                dispatch!(cpu, simd => match matrix.levels_per_word() {
                    8 => expand::<_, 8>(simd, matrix, lines, panel, width, target),
                    _ => expand::<_, 4>(simd, matrix, lines, panel, width, target),
                });
            }
            let weights = packing.weights(&scratch[..packing.len()], 1);
            let operands = Operands { left, weights, sink: sink.at(0, first) };
            // SAFETY: the caller checked the sizes, and each band has its own columns of the output.
            unsafe { Product::plain(rows, depth, depth, count).run(cpu, 1, &|_| operands) };
        },
    );
}

/// Writes a panel's weights into the plain product's panels, which are two of the widest vectors wide.
#[inline(always)]
fn expand<S: Simd, const COUNT: usize>(
    simd: S,
    matrix: &BlockedMatrix,
    lines: &[Line],
    panel: usize,
    width: usize,
    target: &mut [f32],
) {
    let (part_len, depth) = (PANEL.min(2 * <S::f32s as SimdBase<S>>::LEN), matrix.depth);
    let mut row = 0;
    for block in matrix.blocks_of(lines, panel) {
        let scales = f32x16::simd_from(simd, *block.scales);
        let offsets = -f32x16::simd_from(simd, *block.zero_points);
        for line in block.words {
            read_ahead(line);
            let words = u32x16::simd_from(simd, *line);
            for place in 0..COUNT {
                let weights: [f32; PANEL] =
                    (centred::<S, COUNT>(simd, words, place, offsets) * scales).into();
                if row + place < depth {
                    for (part, weights) in weights.chunks_exact(part_len).enumerate() {
                        target[(part * depth + row + place) * width..][..weights.len()]
                            .copy_from_slice(weights);
                    }
                }
            }
            row += COUNT;
        }
    }
}
