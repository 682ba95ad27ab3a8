//! The matrices of Winograd's F(4, 3), F(4, 4) and F(4, 5), which have 6, 7 and 8 points.
//!
//! They follow from the places at which the polynomials are evaluated. The last is always ∞.

use crate::registers::Registers;
use crate::simd::{inlined, unrolled};

/// The outputs of a tile, and the taps from one segment of the kernel to the next.
pub(super) const TILE: usize = 4;

/// Of the places tried, these lose the fewest bits: about one more than a direct sum.
const fn places(points: usize) -> &'static [f64] {
    match points {
        6 => &[0.0, 0.625, -0.625, 1.5, -1.5],
        7 => &[0.25, -0.25, 0.875, -0.875, 1.75, -1.75],
        _ => &[0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0],
    }
}

/// What each point of the transformed weights takes of a segment's taps.
pub(super) fn tap_factors(points: usize, point: usize) -> impl Iterator<Item = f64> + Clone {
    let (places, taps) = (places(points), points + 1 - TILE);
    (0..taps).map(move |tap| match places.get(point) {
        Some(&place) => {
            let others = places.iter().filter(|&&other| other != place);
            place.powi(tap as i32) / others.map(|other| place - other).product::<f64>()
        }
        None => f64::from(tap + 1 == taps),
    })
}

pub(super) struct Points<const N: usize>;

impl<const N: usize> Points<N> {
    /// Each row is the polynomial that is zero at every place but its own.
    pub(super) const OF_INPUTS: [[f32; N]; N] = {
        let (mut rows, places, mut point) = ([[0.0; N]; N], places(N), 0);
        while point < N {
            let (row, mut other) = (&mut rows[point], 0);
            row[0] = 1.0;
            while other < places.len() {
                let mut power = N;
                while other != point && power > 0 {
                    power -= 1;
                    let lower = if power > 0 { row[power - 1] } else { 0.0 };
                    row[power] = lower - places[other] as f32 * row[power];
                }
                other += 1;
            }
            point += 1;
        }
        rows
    };

    /// Each row is a power of the places.
    pub(super) const TO_OUTPUTS: [[f32; N]; TILE] = {
        let (mut rows, places, mut at) = ([[0.0; N]; TILE], places(N), 0);
        while at < TILE * places.len() {
            let (power, point) = (at / places.len(), at % places.len());
            rows[power][point] =
                if power == 0 { 1.0 } else { rows[power - 1][point] * places[point] as f32 };
            at += 1;
        }
        rows[TILE - 1][N - 1] = 1.0;
        rows
    };
}

/// The sum of `values` times `factors`, which are constants, so that zeros and ones cost nothing.
#[inline(always)]
pub(super) fn mix<S: Registers, const N: usize>(
    simd: S,
    factors: [f32; N],
    values: [S::Vector; N],
) -> S::Vector {
    let mut total = None;
    unrolled::<N>(inlined!(|back: usize| {
        let (factor, value) = (factors[N - 1 - back], values[N - 1 - back]);
        total = match total {
            _ if factor == 0.0 => total,
            None if factor == 1.0 => Some(value),
            None => Some(value * factor),
            Some(sum) if factor == 1.0 => Some(sum + value),
            Some(sum) => Some(simd.mul_add(value, simd.splat(factor), sum)),
        };
    }));
    total.unwrap_or(values[0])
}
