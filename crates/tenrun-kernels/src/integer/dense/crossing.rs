//! Winograd's inner product of 1968, which trades half of the multiplications for additions.
//!
//! Take levels `a, b, c, d` and weights `s, t, u, v`. Then
//!
//! ```text
//! as + bt + cu + dv = (a + u)(c + s) + (b + v)(d + t) - (ac + bd) - (su + tv)
//! ```
//!
//! Summed over the depth, the last two terms are the *crossings* of a row and of a column. Each is
//! computed once, and serves a whole line of the output. In integers, all of this is exact.
//!
//! The instructions are as many as before. But AMD's CPUs can add words on four ports and multiply
//! them on two at most, which makes this about 7% faster there.

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u64x4};

use super::pack::Packing;
use crate::simd::dispatch;
use crate::wide::WIDE;
use crate::{Cpu, Isa};

/// A tile has fewer rows than usual, since both blocks of weights stay in registers.
pub(super) const ROWS: usize = 4;

/// Whether a product of words with so many columns repays the crossings of its rows. What pads a
/// run may be any number, and would overflow when a weight is added to it.
pub(super) fn pays(cpu: &Cpu, packing: &Packing, columns: usize) -> bool {
    let len = packing.run_len;
    cpu.isa() == Isa::Avx2
        && packing.has_whole_iterations()
        && len >= 4 * WIDE
        && columns > 2 * WIDE
}

pub(super) fn of_quad([a, b, c, d]: [i16; 4]) -> i32 {
    i32::from(a) * i32::from(c) + i32::from(b) * i32::from(d)
}

/// Finds the crossing of each row. `starts` count words from `left`, and `runs` count bytes from
/// a row's start.
pub(super) fn of_rows(
    cpu: &Cpu,
    left: &[u8],
    [starts, runs]: [&[usize]; 2],
    run_len: usize,
    crossings: &mut [i32],
) {
    dispatch!(cpu, simd => for (crossing, start) in crossings.iter_mut().zip(starts) {
        let (mut sums, mut total) = (i32x8::splat(simd, 0), 0i32);
        for run in runs {
            let (vectors, rest) = left[2 * start + run..][..2 * run_len].as_chunks();
            for bytes in vectors {
                let quads = u64x4::from_bytes((*bytes).simd_into(simd));
                let later: i16x16<_> = (quads >> 32).bitcast();
                sums += later.pairwise_dot_product(quads.bitcast::<i16x16<_>>());
            }
            for quad in rest.as_chunks::<8>().0 {
                total = total.wrapping_add(of_quad(bytemuck::cast(*quad)));
            }
        }
        *crossing = sums.to_array().into_iter().fold(total, i32::wrapping_add);
    });
}
