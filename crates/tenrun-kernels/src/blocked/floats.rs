//! The product of blocked weights with rows of `f32`.
//!
//! With one or two rows, the levels are converted in registers as they stream in. With more, a few
//! panels at a time are expanded to `f32` in scratch, and go to the ordinary matrix product.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u32x16};

use super::{BlockedMatrix, BlockedProduct, PANEL, panel_count, read_ahead, split};
use crate::Cpu;
use crate::gemm::{Operands, Packing, Product};
use crate::simd::{dispatch, portable};
use crate::walk::volume;
use crate::wide::WideLanes;

const MOST_STREAMED_ROWS: usize = 2;
/// The numbers that come before a prepared block of the row: its sum, and that of its squares.
const SUMMARY: usize = 2;

pub(super) fn scratch_len(matrix: &BlockedMatrix, cpu: &Cpu, rows: usize) -> usize {
    match rows {
        ..=MOST_STREAMED_ROWS => rows * matrix.blocks() * (SUMMARY + matrix.block_len),
        _ => volume(&[cpu.threads(), band_width(matrix), matrix.depth]),
    }
}

pub(super) fn multiply(
    cpu: &Cpu,
    left: &[f32],
    products: &[BlockedProduct<'_>],
    scratch: &mut [f32],
) {
    match products[0].rows {
        ..=MOST_STREAMED_ROWS => streamed(cpu, left, products, scratch),
        _ => products.iter().for_each(|product| in_bands(cpu, left, product, scratch)),
    }
}

/// What [`level`] leaves the level at this place in a word of `count` multiplied by.
#[inline(always)]
fn magnification(place: usize, count: usize) -> f32 {
    (1 << (place * (32 / count) % 16)) as f32
}

/// One level of each word. It is masked where it lies in its half, which saves most shifts.
#[inline(always)]
fn level<S: Simd, const COUNT: usize>(simd: S, words: u32x16<S>, place: usize) -> f32x16<S> {
    let (bits, half) = (32 / COUNT, if place < COUNT / 2 { words } else { words >> 16 });
    let masked = half & u32x16::splat(simd, ((1 << bits) - 1) << (place * bits % 16));
    masked.bitcast::<i32x16<S>>().to_float()
}

fn streamed(cpu: &Cpu, left: &[f32], products: &[BlockedProduct<'_>], scratch: &mut [f32]) {
    let matrix = &products[0].layout.matrix;
    let (count, room) = (matrix.levels_per_word(), SUMMARY + matrix.block_len);
    let shrinks: [f32; 8] =
        std::array::from_fn(|place| magnification(place % count, count).recip());
    let blocks = left.chunks(matrix.depth).flat_map(|row| row.chunks(matrix.block_len));
    for (prepared, values) in scratch.chunks_mut(room).zip(blocks) {
        let (summary, factors) = prepared.split_at_mut(SUMMARY);
        let simd = portable();
        let sums = [simd.sum_row(values, |it| it), simd.sum_row(values, |it| it * it)];
        summary.copy_from_slice(&sums.map(|sum| sum as f32));
        factors[values.len()..].fill(0.0);
        factors[..values.len()].copy_from_slice(values);
        for factors in factors.as_chunks_mut::<8>().0 {
            factors.iter_mut().zip(shrinks).for_each(|(factor, by)| *factor *= by);
        }
    }
    let cost = scratch.len() * PANEL / 2;
    cpu.for_each_range(panel_count(products), cost, &|panels| {
        for (product, panels) in split(products, panels) {
            for panel in panels.clone() {
                for (row, prepared) in scratch.chunks(matrix.blocks() * room).enumerate() {
                    // SAFETY: the ranges of panels are disjoint.
                    unsafe {
                        dispatch!(cpu, simd => {
                            let sums = match count {
                                8 => row_times_panel::<_, 8>(simd, prepared, product, panel),
                                _ => row_times_panel::<_, 4>(simd, prepared, product, panel),
                            };
                            product.put(simd, row, panel, sums.simd_into(simd));
                        });
                    }
                }
            }
            // SAFETY: the ranges of panels are disjoint.
            unsafe { product.finish(cpu, 0..product.rows, panels) };
        }
    });
}

/// For each block, `prepared` has its [`SUMMARY`], and then each value over its magnification.
///
/// Taking the zero points off each block's sum is much faster than taking them off each level. But
/// a large input then disturbs even the columns whose weight for it is zero. So where a result is
/// small beside what was taken off, the panel is computed again the slower way.
#[inline(always)]
fn row_times_panel<S: Simd, const COUNT: usize>(
    simd: S,
    prepared: &[f32],
    product: &BlockedProduct<'_>,
    panel: usize,
) -> [f32; PANEL] {
    const MOST_CANCELLATION: f32 = 1024.0;
    let [sums, taken] = sum_blocks::<S, COUNT, false>(simd, prepared, product, panel);
    let is_sound = |(sum, taken): (&f32, f32)| (sum * MOST_CANCELLATION).powi(2) - taken >= 0.0;
    if sums.iter().zip(taken).all(is_sound) {
        return sums;
    }
    sum_blocks::<S, COUNT, true>(simd, prepared, product, panel)[0]
}

/// Each column's sum, and that of the squares of what its zero points take off.
#[inline(always)]
fn sum_blocks<S: Simd, const COUNT: usize, const CENTRES_LEVELS: bool>(
    simd: S,
    prepared: &[f32],
    product: &BlockedProduct<'_>,
    panel: usize,
) -> [[f32; PANEL]; 2] {
    let zero = f32x16::splat(simd, 0.0);
    let (mut total, mut taken) = (zero, zero);
    let BlockedProduct { layout, packed, .. } = *product;
    let prepared = prepared.chunks_exact(SUMMARY + layout.matrix.block_len);
    for ((header, lines), prepared) in layout.blocks(layout.panel(packed, panel)).zip(prepared) {
        let [scales, zero_points] = layout.read_header(simd, header);
        let mut sums = [if CENTRES_LEVELS { zero } else { zero_points * -prepared[0] }, zero];
        for (line, factors) in lines.iter().zip(prepared[SUMMARY..].as_chunks::<COUNT>().0) {
            read_ahead(line);
            let words = u32x16::simd_from(simd, *line);
            for (place, &factor) in factors.iter().enumerate() {
                let mut levels = level::<S, COUNT>(simd, words, place);
                if CENTRES_LEVELS {
                    levels -= zero_points * magnification(place, COUNT);
                }
                sums[place % 2] = levels.mul_add(f32x16::splat(simd, factor), sums[place % 2]);
            }
        }
        total = (sums[0] + sums[1]).mul_add(scales, total);
        let offsets = zero_points * scales;
        taken = (offsets * offsets).mul_add(f32x16::splat(simd, prepared[1]), taken);
    }
    [total.into(), taken.into()]
}

/// The columns that are expanded at a time: few enough for the L2 cache, and whole panels of any
/// instruction set.
fn band_width(matrix: &BlockedMatrix) -> usize {
    (32 * 1024 / matrix.depth).clamp(1, 256).next_multiple_of(64)
}

fn in_bands(cpu: &Cpu, left: &[f32], product: &BlockedProduct<'_>, scratch: &mut [f32]) {
    let (matrix, rows, sink) = (&product.layout.matrix, product.rows, product.sink);
    let (depth, columns, band) = (matrix.depth, matrix.columns, band_width(matrix));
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
                    8 => expand::<_, 8>(simd, product, panel, width, target),
                    _ => expand::<_, 4>(simd, product, panel, width, target),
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
    product: &BlockedProduct<'_>,
    panel: usize,
    width: usize,
    target: &mut [f32],
) {
    let BlockedProduct { layout, packed, .. } = *product;
    let (part_len, depth) = (PANEL.min(2 * <S::f32s as SimdBase<S>>::LEN), layout.matrix.depth);
    let mut row = 0;
    for (header, lines) in layout.blocks(layout.panel(packed, panel)) {
        let [scales, zero_points] = layout.read_header(simd, header);
        let offsets = -zero_points;
        for line in lines {
            read_ahead(line);
            let words = u32x16::simd_from(simd, *line);
            for place in 0..COUNT {
                let shrink = f32x16::splat(simd, magnification(place, COUNT).recip());
                let weights: [f32; PANEL] =
                    (level::<S, COUNT>(simd, words, place).mul_add(shrink, offsets) * scales)
                        .into();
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
