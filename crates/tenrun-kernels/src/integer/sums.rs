//! Sums of levels along one axis, as real numbers. Each is exact until it is scaled.

use super::encoding::Encoding;
use crate::walk::volume;
use crate::{Cpu, vectorized};

/// So many levels add up within 16 bits, which fills a vector with twice as many sums as 32 would.
const STAGE: usize = 256;
/// The neighbouring columns that are summed together.
const COLUMNS: usize = 64;

/// Sums the middle axis of `input`, whose shape is `[outer, len, inner]`, and divides by `divisor`.
///
/// # Panics
/// If a slice does not fit the shape.
pub fn sum(
    cpu: &Cpu,
    shape: [usize; 3],
    (input, encoding): (&[u8], Encoding),
    divisor: usize,
    output: &mut [f32],
) {
    let [outer, len, inner] = shape;
    assert!(input.len() == volume(&shape) && output.len() == volume(&[outer, inner]));
    let (flip, zeros) = (encoding.flip(), len as f64 * f64::from(encoding.zero()));
    let factor = f64::from(encoding.scale) / divisor as f64;
    let real = |total: u64| ((total.cast_signed() as f64 - zeros) * factor) as f32;
    if inner == 1 {
        return cpu.for_each_chunk(output, 1, len / 4 + 8, |first, sums| {
            vectorized!(
                cpu,
                for (row, sum) in (first..).zip(sums) {
                    *sum = real(row_total(&input[row * len..][..len], flip));
                }
            );
        });
    }
    cpu.for_each_chunk(output, COLUMNS, (len / 4 + 2) * COLUMNS, |unit, mut sums| {
        let mut first = unit * COLUMNS;
        while !sums.is_empty() {
            let (plane, column) = (first / inner, first % inner);
            let (group, rest) = sums.split_at_mut(sums.len().min(inner - column).min(COLUMNS));
            let levels = input.get(plane * len * inner + column..).unwrap_or_default();
            let totals = vectorized!(cpu, column_totals(levels, len, inner, flip));
            group.iter_mut().zip(totals).for_each(|(sum, total)| *sum = real(total));
            (first, sums) = (first + group.len(), rest);
        }
    });
}

#[inline(always)]
fn row_total(row: &[u8], flip: u8) -> u64 {
    let mut total = 0;
    for stage in row.chunks(STAGE) {
        total += u64::from(stage.iter().fold(0, |sum: u16, byte| sum + u16::from(byte ^ flip)));
    }
    total
}

/// Columns beyond those that the caller wants are summed too, where `levels` goes on.
#[inline(always)]
fn column_totals(levels: &[u8], len: usize, stride: usize, flip: u8) -> [u64; COLUMNS] {
    let mut totals = [0; COLUMNS];
    for stage in (0..len).step_by(STAGE) {
        let mut partials = [0u16; COLUMNS];
        for row in stage..len.min(stage + STAGE) {
            let rest = &levels[row * stride..];
            let whole = rest.first_chunk().copied();
            let bytes: [u8; COLUMNS] = whole.unwrap_or_else(|| super::lanes::filled_up(rest));
            partials.iter_mut().zip(bytes).for_each(|(sum, byte)| *sum += u16::from(byte ^ flip));
        }
        totals.iter_mut().zip(partials).for_each(|(total, sum)| *total += u64::from(sum));
    }
    totals
}
