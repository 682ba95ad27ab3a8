//! The product of 4-bit weights with rows that are rounded to 8 bits, on AVX2.
//!
//! Each block of a row is scaled so that its largest value is ±127. One instruction then multiplies
//! 32 levels by 32 bytes, where `f32` would manage 8. The products of a run of 32 values are summed
//! in 16 bits, which cannot overflow: each sum has 16 products of at most 15 × 127.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast};

use super::{BlockedMatrix, PANEL, PanelLine, SharedOutput, read_ahead};
use crate::walk::volume;
use crate::{Cpu, Isa};

const RUN_LEN: usize = 32;
const TILE_ROWS: usize = 4;
/// Rows that stay in the L2 cache while the panels pass them.
const BAND_ROWS: usize = 64;

/// Neighbouring values of a row, which lie in one block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Run {
    /// For each word of levels, the bytes that meet its low nibbles, then those for the high ones.
    bytes: [[i32; 2]; RUN_LEN / 8],
    scale: f32,
    sum: f32,
}

pub(super) fn suits(matrix: &BlockedMatrix, cpu: &Cpu) -> bool {
    matrix.may_round_left
        && matrix.bits <= 4
        && matrix.block_len >= RUN_LEN
        && cpu.isa() >= Isa::Avx2
}

pub(super) fn scratch_len(matrix: &BlockedMatrix, rows: usize) -> usize {
    volume(&[rows, matrix.padded_depth() / RUN_LEN, size_of::<Run>() / size_of::<f32>()])
}

pub(super) fn multiply(
    matrix: &BlockedMatrix,
    cpu: &Cpu,
    left: &[f32],
    lines: &[PanelLine],
    scratch: &mut [f32],
    output: &mut [f32],
) {
    let (depth, row_runs) = (matrix.depth, matrix.padded_depth() / RUN_LEN);
    let (rows, runs) = (left.len() / depth, bytemuck::cast_slice_mut::<_, Run>(scratch));
    cpu.for_each_chunk(runs, row_runs, 2 * depth, |first, runs| {
        for (runs, row) in runs.chunks_mut(row_runs).zip(left[first * depth..].chunks(depth)) {
            for (runs, block) in
                runs.chunks_mut(matrix.block_len / RUN_LEN).zip(row.chunks(matrix.block_len))
            {
                // SAFETY: `suits` saw AVX2, which comes with FMA.
                unsafe { round_block(block, runs) };
            }
        }
    });
    let (output, panels) =
        (SharedOutput::new(output, matrix.columns), matrix.columns.div_ceil(PANEL));
    let cost = rows.clamp(4, BAND_ROWS) * depth * PANEL / 16;
    cpu.for_each_range(rows.div_ceil(BAND_ROWS) * panels, cost, &|units| {
        for unit in units {
            let (mut row, panel) = (unit / panels * BAND_ROWS, unit % panels);
            let end = rows.min(row + BAND_ROWS);
            while row < end {
                let count = TILE_ROWS.min(end - row);
                let tile = [tile::<1>, tile::<2>, tile::<3>, tile::<TILE_ROWS>][count - 1];
                // SAFETY: `suits` saw AVX2, and each unit has its own rows of its panel.
                unsafe { tile(matrix, runs, lines, [row, panel], &output) };
                row += count;
            }
        }
    });
}

/// Rounds `values` so that the largest in magnitude becomes 127, and fills `runs` up with zeros.
#[target_feature(enable = "avx2,fma")]
fn round_block(values: &[f32], runs: &mut [Run]) {
    // Compared as bits, NaN is the largest, and so reaches the result through the scale.
    let largest = f32::from_bits(values.iter().map(|it| it.abs().to_bits()).max().unwrap_or(0));
    let factor = _mm256_set1_ps((127.0 / largest).min(f32::MAX));
    let evens_first = cast([[0u8, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15]; 2]);
    runs[values.len().div_ceil(RUN_LEN)..].fill(Run::zeroed());
    for (run, values) in runs.iter_mut().zip(values.chunks(RUN_LEN)) {
        let whole = values.first_chunk().copied().unwrap_or_else(|| {
            std::array::from_fn::<_, RUN_LEN, _>(|at| values.get(at).copied().unwrap_or(0.0))
        });
        let rounded = |it| _mm256_cvtps_epi32(_mm256_mul_ps(it, factor));
        let [a, b, c, d]: [__m256; 4] = cast(whole);
        let [a, b, c, d] = [rounded(a), rounded(b), rounded(c), rounded(d)];
        let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
        let bytes = _mm256_permutevar8x32_epi32(bytes, cast([0, 4, 1, 5, 2, 6, 3, 7]));
        let sums: [i32; 8] = cast(_mm256_add_epi32(_mm256_add_epi32(a, b), _mm256_add_epi32(c, d)));
        *run = Run {
            bytes: cast(_mm256_shuffle_epi8(bytes, evens_first)),
            scale: largest / 127.0,
            sum: sums.into_iter().fold(0, i32::wrapping_add) as f32,
        };
    }
}

/// # Safety
/// The CPU must have AVX2 and FMA, and no other thread may write these rows of this panel.
#[target_feature(enable = "avx2,fma")]
unsafe fn tile<const ROWS: usize>(
    matrix: &BlockedMatrix,
    runs: &[Run],
    lines: &[PanelLine],
    [first, panel]: [usize; 2],
    output: &SharedOutput<'_>,
) {
    let row_runs = matrix.padded_depth() / RUN_LEN;
    let rows: [_; ROWS] = std::array::from_fn(|row| &runs[(first + row) * row_runs..][..row_runs]);
    let (mut totals, mut at) = ([[_mm256_setzero_ps(); 2]; ROWS], 0);
    for block in matrix.blocks_of(lines, panel) {
        let [scales, zero_points]: [[__m256; 2]; 2] =
            [cast(*block.scales), cast(*block.zero_points)];
        for words in block.words.as_chunks::<{ RUN_LEN / 8 }>().0 {
            let runs = rows.map(|row| &row[at]);
            at += 1;
            for ((totals, sums), run) in totals.iter_mut().zip(short_sums(words, runs)).zip(runs) {
                for half in 0..2 {
                    let sum =
                        _mm256_cvtepi32_ps(_mm256_madd_epi16(sums[half], _mm256_set1_epi16(1)));
                    let sum = _mm256_fnmadd_ps(zero_points[half], _mm256_set1_ps(run.sum), sum);
                    let scale = _mm256_mul_ps(scales[half], _mm256_set1_ps(run.scale));
                    totals[half] = _mm256_fmadd_ps(sum, scale, totals[half]);
                }
            }
        }
    }
    for (row, totals) in (first..).zip(totals) {
        // SAFETY: these are the rows and the panel that the caller gave this thread.
        unsafe { output.put(row, panel, &cast(totals)) };
    }
}

/// For each run, two 16-bit sums in each column.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn short_sums<const ROWS: usize>(
    words: &[PanelLine; RUN_LEN / 8],
    runs: [&Run; ROWS],
) -> [[__m256i; 2]; ROWS] {
    let mut sums = [[_mm256_setzero_si256(); 2]; ROWS];
    for (word, line) in words.iter().enumerate() {
        read_ahead(line);
        let mut halves: [__m256i; 2] = cast(*line);
        for nibble in 0..2 {
            let levels = halves.map(|half| _mm256_and_si256(half, _mm256_set1_epi8(15)));
            halves = halves.map(|half| _mm256_srli_epi16::<4>(half));
            for (sums, run) in sums.iter_mut().zip(runs) {
                let bytes = _mm256_set1_epi32(run.bytes[word][nibble]);
                for (sum, levels) in sums.iter_mut().zip(levels) {
                    // Nothing saturates; but a plain sum would be reordered, and spill registers.
                    *sum = _mm256_adds_epi16(*sum, _mm256_maddubs_epi16(levels, bytes));
                }
            }
        }
    }
    sums
}
