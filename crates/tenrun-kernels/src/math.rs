//! Transcendental functions of vectors. Each lane's result depends on that lane alone.
//!
//! Polynomials are Taylor series or minimax fits, lowest power first.
//!
//! The far tails of gated activations are zero. They would be subnormal, and Intel's CPUs multiply
//! such numbers so slowly that a few of them hold up the whole next layer.

use std::f32::consts::{FRAC_1_PI, FRAC_2_SQRT_PI, LOG2_E, SQRT_2};

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use crate::simd::{Lanes, inlined, unrolled};
use crate::wide::{Wide, WideLanes};

/// Adding this to a small number rounds it to an integer, which lands in the low bits.
const ROUNDER: f32 = 12_582_912.0;
/// ln 2 in two parts, the first so short that its product with an exponent is exact.
const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
/// π in four parts, the first three so short that their products with a count of half turns are exact.
const PI_PARTS: [f32; 4] =
    [201.0 / 64.0, 507.0 / 524_288.0, 337.0 / 536_870_912.0, 1.215_420_1e-10];
/// Past this angle, those parts are not enough.
const HUGE_ANGLE: f32 = 32768.0;

/// (eʳ - 1 - r) / r² for |r| ≤ ln(2) / 2.
const EXP: [f32; 5] = [0.5, 0.166_665_43, 0.041_666_28, 0.008_366_602, 0.001_394_647_9];
/// erf(x) / x in x², for |x| ≤ 1.
const ERF: [f32; 7] = [
    FRAC_2_SQRT_PI,
    -0.376_126_26,
    0.112_835_854,
    -0.026_853_811,
    0.005_188_327_7,
    -8.010_192_5e-4,
    7.853_858e-5,
];
/// The eighth root of 1 - erf(x), in x - 1, for 1 ≤ x ≤ 4.
const ERF_TAIL: [f32; 7] = [
    0.793_580_2,
    -0.261_779_13,
    -0.040_449_485,
    0.018_655_37,
    0.002_788_524_4,
    -0.001_547_784_5,
    1.446_851_5e-4,
];
/// Φ(-a) exp(a² / 2) / t in t - 1/2, where t = 3 / (3 + a), for 0 ≤ a ≤ 14.5.
const NORMAL_TAIL: [f32; 9] = [
    0.243_027_9,
    0.339_554_88,
    0.306_692_54,
    0.126_014_1,
    -0.055_893_835,
    -0.073_813_42,
    0.022_927_674,
    0.038_304_284,
    -0.022_441_983,
];
/// (sin(x) - x) / x³ in x², for |x| ≤ π/2.
const SINE: [f32; 4] = [-0.166_666_6, 0.008_333_068, -1.980_965_9e-4, 2.605_749_2e-6];
const ATANH: [f32; 7] = [1.0 / 3.0, 0.2, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0, 1.0 / 13.0, 1.0 / 15.0];

/// Implemented for every instruction set.
pub(crate) trait Math: WideLanes {
    /// Asking whether any lane is outside would compile, on ARM, to a maximum in which a signalling
    /// NaN hides other lanes.
    #[inline(always)]
    fn all_within(self, x: Wide<Self>, bound: f32) -> bool {
        x.abs().simd_le(bound).all_true()
    }

    #[inline(always)]
    fn polynomial<const N: usize>(self, x: Wide<Self>, coefficients: [f32; N]) -> Wide<Self> {
        let mut sum = self.wide(coefficients[N - 1]);
        for power in (0..N - 1).rev() {
            sum = sum.mul_add(x, coefficients[power]);
        }
        sum
    }

    /// `(n, q)` such that exp(x + correction) = 2ⁿ (1 + q). The low bits of `n` are its value.
    #[inline(always)]
    fn split_exp(
        self,
        x: Wide<Self>,
        correction: Option<Wide<Self>>,
    ) -> (i32x16<Self>, Wide<Self>) {
        let rounded = x.mul_add(LOG2_E, ROUNDER);
        let n = rounded - ROUNDER;
        let mut rest = n.mul_add(-LN_2_PARTS[1], n.mul_add(-LN_2_PARTS[0], x));
        if let Some(correction) = correction {
            rest += correction;
        }
        (rounded.bitcast(), (rest * rest).mul_add(self.polynomial(rest, EXP), rest))
    }

    /// 2ⁿ, for the exponents of normal numbers. Only the low nine bits of `n` count.
    #[inline(always)]
    fn power_of_two(self, n: i32x16<Self>) -> Wide<Self> {
        ((n + 127) << 23).bitcast()
    }

    /// `value` times 2ⁿ, in two steps so that the result may be subnormal or overflow.
    #[inline(always)]
    fn scale(self, value: Wide<Self>, n: i32x16<Self>) -> Wide<Self> {
        let half = n >> 1;
        value * self.power_of_two(half) * self.power_of_two(n - half)
    }

    #[inline(always)]
    fn exp(self, x: Wide<Self>) -> Wide<Self> {
        if self.all_within(x, 87.0) {
            let (n, q) = self.split_exp(x, None);
            return (q + 1.0) * self.power_of_two(n);
        }
        let (n, q) = self.split_exp(self.clamp(x, -110.0, 89.0), None);
        self.scale(q + 1.0, n)
    }

    /// exp(x) for x ≤ 0, with zero for results near the subnormal range, which is slow on some CPUs.
    #[inline(always)]
    fn exp_flushed(self, x: Wide<Self>) -> Wide<Self> {
        let (n, q) = self.split_exp(self.at_least(x, -87.0), None);
        let power = self.power_of_two(n);
        x.simd_lt(-87.0).select(self.wide(0.0), q.mul_add(power, power))
    }

    /// exp(x) + 1, for |x| ≤ 87.
    #[inline(always)]
    fn exp_plus_one(self, x: Wide<Self>) -> Wide<Self> {
        let (n, q) = self.split_exp(x, None);
        let power = self.power_of_two(n);
        q.mul_add(power, power + 1.0)
    }

    /// exp(x) - 1, for x ≤ 20.
    #[inline(always)]
    fn exp_minus_one(self, x: Wide<Self>) -> Wide<Self> {
        let (n, q) = self.split_exp(self.clamp(x, -20.0, 20.0), None);
        let power = self.power_of_two(n);
        q.mul_add(power, power - 1.0)
    }

    /// ln(1 + x) = 2 atanh(x / (2 + x)), for -1/2 ≤ x ≤ 1.
    #[inline(always)]
    fn log_one_plus(self, x: Wide<Self>) -> Wide<Self> {
        let twice = x / x.mul_add(0.5, 1.0);
        let square = twice * twice * 0.25;
        (twice * square).mul_add(self.polynomial(square, ATANH), twice)
    }

    #[inline(always)]
    fn log(self, x: Wide<Self>) -> Wide<Self> {
        let subnormal = x.simd_lt(f32::MIN_POSITIVE);
        let bits: i32x16<Self> = subnormal.select(x * 8_388_608.0, x).bitcast();
        // The mantissa is brought between √2 / 2 and √2.
        let exponent = (bits - (SQRT_2 / 2.0).to_bits() as i32) >> 23;
        let mantissa: Wide<Self> = (bits - (exponent << 23)).bitcast();
        let exponent: Wide<Self> = exponent.to_float();
        let exponent = subnormal.select(exponent - 23.0, exponent);
        let small = exponent.mul_add(LN_2_PARTS[1], self.log_one_plus(mantissa - 1.0));
        let special = x.simd_lt(0.0).select(self.wide(f32::NAN), x);
        let special = x.simd_eq(0.0).select(self.wide(f32::NEG_INFINITY), special);
        let ordinary = x.simd_gt(0.0) & x.simd_lt(f32::INFINITY);
        ordinary.select(exponent.mul_add(LN_2_PARTS[0], small), special)
    }

    #[inline(always)]
    fn sigmoid(self, x: Wide<Self>) -> Wide<Self> {
        self.gated(self.wide(1.0), x)
    }

    /// `x` times sigmoid(`gate`).
    #[inline(always)]
    fn gated(self, x: Wide<Self>, gate: Wide<Self>) -> Wide<Self> {
        if self.all_within(gate, 87.0) {
            return x / self.exp_plus_one(-gate);
        }
        let usual = x / self.exp_plus_one(-self.clamp(gate, -87.0, 87.0));
        gate.simd_lt(-87.0).select(self.wide(0.0), usual)
    }

    #[inline(always)]
    fn tanh(self, x: Wide<Self>) -> Wide<Self> {
        let grown = self.exp_minus_one(x.abs() * 2.0);
        (grown / (grown + 2.0)).copysign(x)
    }

    #[inline(always)]
    fn softplus(self, x: Wide<Self>) -> Wide<Self> {
        self.at_least(x, 0.0) + self.log_one_plus(self.exp(-x.abs()))
    }

    #[inline(always)]
    fn erf(self, x: Wide<Self>) -> Wide<Self> {
        let a = self.at_most(x.abs(), 4.0);
        let root = self.polynomial(a - 1.0, ERF_TAIL);
        let half = (root * root) * (root * root);
        let far = half.mul_add(-half, 1.0);
        a.simd_lt(1.0).select(a * self.polynomial(a * a, ERF), far).copysign(x)
    }

    /// x Φ(x), which is max(x, 0) - |x| Φ(-|x|). The vectors take turns, as each step waits long.
    #[inline(always)]
    fn gelu<const N: usize>(self, x: [Wide<Self>; N]) -> [Wide<Self>; N] {
        macro_rules! each {
            (|$at:ident| $body:expr) => {{
                let mut results = x;
                unrolled::<N>(inlined!(|$at: usize| results[$at] = $body));
                results
            }};
        }
        let a = each!(|at| self.at_most(x[at].abs(), 13.0));
        let t = each!(|at| self.wide(3.0) / (a[at] + 3.0));
        // Rounding a² would cost a² ulps, so it is split into an exact square and a small rest.
        let high = each!(|at| Wide::from_bits(a[at].to_bits() & 0xffff_f000));
        let correction = each!(|at| (high[at] - a[at]) * (high[at] + a[at]) * 0.5);
        let mut n = [i32x16::splat(self, 0); N];
        let q = each!(|at| {
            let q;
            (n[at], q) = self.split_exp(high[at] * high[at] * -0.5, Some(correction[at]));
            q
        });
        let mut series = [self.wide(NORMAL_TAIL[NORMAL_TAIL.len() - 1]); N];
        for &coefficient in NORMAL_TAIL.iter().rev().skip(1) {
            series = each!(|at| series[at].mul_add(t[at] - 0.5, coefficient));
        }
        let tail = each!(|at| q[at].mul_add(t[at], t[at]) * series[at] * a[at]);
        let tail = each!(|at| tail[at] * self.power_of_two(n[at]));
        each!(|at| self.at_least(x[at], 0.0) - a[at].simd_lt(13.0).select(tail[at], self.wide(0.0)))
    }

    /// sin(x), or cos(x) if `cosine`.
    #[inline(always)]
    fn sine(self, x: Wide<Self>, cosine: bool) -> Wide<Self> {
        // cos(x) is sin(x + π/2).
        let phase = if cosine { 0.5 } else { 0.0 };
        let rounded = x.mul_add(FRAC_1_PI, phase) + ROUNDER;
        let (half_turns, mut angle) = (rounded - ROUNDER - phase, x);
        for part in PI_PARTS {
            angle = half_turns.mul_add(-part, angle);
        }
        let (size, square) = (angle.abs(), angle * angle);
        let size = self.at_most((size * square).mul_add(self.polynomial(square, SINE), size), 1.0);
        let mut value = Wide::from_bits(size.copysign(angle).to_bits() ^ (rounded.to_bits() << 31));
        if !self.all_within(x, HUGE_ANGLE) {
            redo_huge_angles(x.as_slice(), value.as_mut_slice(), cosine);
        }
        value
    }
}

impl<S: Lanes> Math for S {}

#[cold]
fn redo_huge_angles(angles: &[f32], values: &mut [f32], cosine: bool) {
    for (angle, value) in angles.iter().zip(values).filter(|(angle, _)| angle.abs() > HUGE_ANGLE) {
        *value = if cosine { angle.cos() } else { angle.sin() };
    }
}
