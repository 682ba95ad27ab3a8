//! Rotary position embeddings: pairs of numbers in a row turn by the angles of its position.
//!
//! No product is fused with a sum, so the results are those of the plain operators.

use crate::Cpu;
use crate::simd::dispatch;

/// Which numbers of a row make the pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// There is an angle for each pair, and pair `i` of `n` is at `i` and `n + i`.
    Halves,
    /// There is an angle for each pair, and pair `i` is at `2i` and `2i + 1`.
    Neighbours,
    /// There is an angle for each number, whose partner is in `concat(-x[cut..], x[..cut])`.
    Swapped {
        /// At most the row's length.
        cut: usize,
    },
}

/// Fills `output` with turned rows of `len` numbers. `operands` gives the numbers, cosines and
/// sines of a row. The numbers after the last pair stay as they are.
///
/// # Panics
/// If a slice does not fit the row.
pub fn rotate<'a>(
    cpu: &Cpu,
    pairing: Pairing,
    len: usize,
    operands: &(dyn Fn(usize) -> [&'a [f32]; 3] + Sync),
    output: &mut [f32],
) {
    cpu.for_each_chunk(output, len, len + 32, |first, rows| {
        dispatch!(cpu, _simd => for (index, row) in (first..).zip(rows.chunks_exact_mut(len)) {
            rotate_row(pairing, operands(index), row);
        });
    });
}

#[inline(always)]
fn rotate_row(pairing: Pairing, [x, cos, sin]: [&[f32]; 3], y: &mut [f32]) {
    let angles = cos.len();
    let turned = if matches!(pairing, Pairing::Swapped { .. }) { angles } else { 2 * angles };
    assert!(x.len() == y.len() && sin.len() == angles);
    let (y, rest) = y.split_at_mut(turned);
    match pairing {
        Pairing::Halves => {
            let (low, high) = y.split_at_mut(angles);
            blend(low, [x, cos, &x[angles..], sin], -1.0);
            blend(high, [&x[angles..], cos, x, sin], 1.0);
        }
        Pairing::Swapped { cut } => {
            let seam = turned - cut;
            let (low, high) = y.split_at_mut(seam);
            blend(low, [x, cos, &x[cut..], sin], -1.0);
            blend(high, [&x[seam..], &cos[seam..], x, &sin[seam..]], 1.0);
        }
        Pairing::Neighbours => {
            let pairs = y.as_chunks_mut().0.iter_mut().zip(x.as_chunks().0);
            for ((y, &[a, b]), (&cos, &sin)) in pairs.zip(cos.iter().zip(sin)) {
                *y = [a * cos - b * sin, b * cos + a * sin];
            }
        }
    }
    if !rest.is_empty() {
        rest.copy_from_slice(&x[turned..]);
    }
}

#[inline(always)]
fn blend(y: &mut [f32], [own, cos, partner, sin]: [&[f32]; 4], sign: f32) {
    let len = y.len();
    let (own, cos, partner, sin) = (&own[..len], &cos[..len], &partner[..len], &sin[..len]);
    for at in 0..len {
        y[at] = own[at] * cos[at] + sign * partner[at] * sin[at];
    }
}
