//! Functions without branches or calls, so that a loop over them vectorizes. Each is within a few
//! units in the last place.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

/// Adding this to a small number rounds it to an integer, which lands in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// ln 2 in two parts, the first so short that its product with an exponent is exact.
const LN_2_PARTS: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
/// 1/2!, 1/3!, and so on: the series of (eʳ - 1 - r) / r².
const EXP: [f64; 16] = {
    let (mut terms, mut at) = ([0.5; 16], 1);
    while at < terms.len() {
        terms[at] = terms[at - 1] / (at + 2) as f64;
        at += 1;
    }
    terms
};

/// π/2 in parts that are so short that their products with a count of quadrants are exact.
const HALF_PI_PARTS: [f64; 4] = [
    1.570_796_326_734_125_6,
    6.077_100_506_303_966e-11,
    2.022_266_248_711_166_5e-21,
    8.478_427_660_368_9e-32,
];
/// Past this angle, those products are not exact.
pub const HUGE_ANGLE: f64 = 1e6;
/// acos(x) / √(1 - x) for 0 ≤ x ≤ 1: formula 4.4.46 of Abramowitz and Stegun.
const ARCCOSINE: [f32; 8] = [
    FRAC_PI_2,
    -0.214_598_8,
    0.088_978_99,
    -0.050_174_303,
    0.030_891_88,
    -0.017_088_126,
    0.006_670_09,
    -0.001_262_491_1,
];

/// `(q, [a, b])` such that eˣ = (1 + q) a b. Two powers of two reach subnormal and infinite results.
#[inline(always)]
fn split_exp(x: f64) -> (f64, [f64; 2]) {
    let x = x.clamp(-750.0, 710.0);
    let exponent = (x * LOG2_E + ROUNDER) - ROUNDER;
    let rest = (x - exponent * LN_2_PARTS[0]) - exponent * LN_2_PARTS[1];
    // The even and the odd terms are two short chains, which wait less than one long one.
    let square = rest * rest;
    let (mut even, mut odd) = (EXP[10], EXP[11]);
    for at in [8, 6, 4, 2, 0] {
        (even, odd) = (even * square + EXP[at], odd * square + EXP[at + 1]);
    }
    let power = |whole: f64| f64::from_bits((whole + (ROUNDER + 1023.0)).to_bits() << 52);
    let half = (exponent * 0.5 + ROUNDER) - ROUNDER;
    (rest + square * (even + rest * odd), [power(half), power(exponent - half)])
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let (q, [a, b]) = split_exp(x);
    (1.0 + q) * a * b
}

#[inline(always)]
pub fn exp_minus_one(x: f64) -> f64 {
    let (q, [a, b]) = split_exp(x);
    if x > 40.0 { (1.0 + q) * a * b } else { (q * (a * b) + (a * b - 1.0)).copysign(x) }
}

#[inline(always)]
pub fn tanh(x: f64) -> f64 {
    let grown = exp_minus_one(2.0 * x.abs().clamp(0.0, 20.0));
    (grown / (grown + 2.0)).copysign(x)
}

/// For positive, normal numbers only.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // The mantissa is brought between √2 / 2 and √2.
    let biased = (x.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> 52;
    let mantissa = f64::from_bits((x.to_bits() + 1f64.to_bits()) - (biased << 52));
    let exponent = f64::from_bits(ROUNDER.to_bits() + biased) - (ROUNDER + 1023.0);
    // ln(m) = 2 atanh((m - 1) / (m + 1)).
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let (square, mut series) = (ratio * ratio, 2.0 / 21.0);
    for divisor in [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0] {
        series = series * square + 2.0 / divisor;
    }
    let small = 2.0 * ratio + (ratio * square * series + exponent * LN_2_PARTS[1]);
    exponent * LN_2_PARTS[0] + small
}

/// sin(x), or cos(x) if `is_cosine`, up to [`HUGE_ANGLE`].
#[inline(always)]
pub fn sine(x: f64, is_cosine: bool) -> f64 {
    let rounded = x * FRAC_2_PI + ROUNDER;
    let rest = HALF_PI_PARTS.iter().fold(x, |rest, part| rest - (rounded - ROUNDER) * part);
    let (square, mut even, mut odd) = (rest * rest, 0.0, 0.0);
    for at in [14, 12, 10, 8, 6, 4, 2, 0] {
        (even, odd) = (EXP[at] - even * square, EXP[at + 1] - odd * square);
    }
    let quadrant = rounded.to_bits().wrapping_add(is_cosine.into());
    let value = match quadrant & 1 {
        0 => (rest - rest * square * odd).copysign(rest),
        _ => 1.0 - square * even,
    };
    f64::from_bits(value.to_bits() ^ (quadrant & 2) << 62)
}

/// `a % b`, exactly. Usual quotients need no long division.
#[inline(always)]
pub fn remainder(a: f64, b: f64) -> f64 {
    let (size, step) = (a.abs(), b.abs());
    let count = (size / step).trunc();
    if !(count < (1u64 << 51) as f64 && step.is_finite()) {
        return long_remainder(a, b);
    }
    // The quotient may have been rounded up to a whole number.
    let rest = (-count).mul_add(step, size);
    if rest < 0.0 { rest + step } else { rest }.copysign(a)
}

/// Inlined, it would be computed for every element and then dropped.
#[cold]
#[inline(never)]
fn long_remainder(a: f64, b: f64) -> f64 {
    a % b
}

/// The angle of a point in the first quadrant. It is turned to within π/8 of the axis, where the
/// series of the arctangent is short.
#[inline(always)]
fn angle(y: f32, x: f32) -> f32 {
    let (turn, rise, run) = if y <= (SQRT_2 - 1.0) * x {
        (0.0, y, x)
    } else if y >= (SQRT_2 + 1.0) * x {
        (FRAC_PI_2, -x, y)
    } else {
        (FRAC_PI_4, y - x, y + x)
    };
    let slope = rise / run;
    let (square, mut series) = (slope * slope, 1.0 / 17.0);
    for divisor in [-15.0, 13.0, -11.0, 9.0, -7.0, 5.0, -3.0] {
        series = series * square + 1.0 / divisor;
    }
    turn + (slope + slope * square * series)
}

#[inline(always)]
pub fn atan(x: f32) -> f32 {
    angle(x.abs(), 1.0).copysign(x)
}

#[inline(always)]
pub fn asin(x: f32) -> f32 {
    angle(x.abs(), ((1.0 - x) * (1.0 + x)).sqrt()).copysign(x)
}

#[inline(always)]
pub fn acos(x: f32) -> f32 {
    let series =
        ARCCOSINE.iter().rev().skip(1).fold(ARCCOSINE[7], |sum, term| sum * x.abs() + term);
    let acute = (1.0 - x.abs()).sqrt() * series;
    if x < 0.0 { PI - acute } else { acute }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Numbers of every size and both signs, densest near the breaks in the formulas.
    fn samples() -> impl Iterator<Item = f64> {
        let special = [0.0, 1.0, 709.78, 709.79, 745.1, 745.2, f64::INFINITY, f64::NAN];
        let sizes = (-3000..3000).map(|step| 1.05f64.powi(step));
        let even = (0..20_000).flat_map(|step| [step as f64 / 19_999.0, step as f64 / 26.0]);
        special.into_iter().chain(sizes).chain(even).flat_map(|x| [x, -x])
    }

    fn is_near(actual: f64, expected: f64, epsilon: f64, least: f64) -> bool {
        let is_close = (actual - expected).abs() <= 3.0 * epsilon * expected.abs().max(least);
        actual.is_nan() && expected.is_nan()
            || (actual == expected || is_close && expected.is_finite())
                && actual.is_sign_negative() == expected.is_sign_negative()
    }

    #[test]
    fn doubles_agree_with_the_standard_library() {
        for x in samples() {
            let pairs = [(exp(x), x.exp()), (exp_minus_one(x), x.exp_m1()), (tanh(x), x.tanh())];
            let waves = [(sine(x, false), x.sin()), (sine(x, true), x.cos())];
            let waves = waves.into_iter().filter(|_| x.abs() <= HUGE_ANGLE);
            let logarithm = (x.is_normal() && x > 0.0).then(|| (ln(x), x.ln()));
            for (actual, expected) in pairs.into_iter().chain(waves).chain(logarithm) {
                let agrees = is_near(actual, expected, f64::EPSILON, f64::MIN_POSITIVE);
                assert!(agrees, "{actual:e} is not {expected:e}, for {x:e}");
            }
        }
    }

    #[test]
    fn waves_are_accurate_near_their_zeros() {
        for x in (0..600_000).step_by(7).map(|count| f64::from(count) / FRAC_2_PI) {
            for (actual, expected) in [(sine(x, false), x.sin()), (sine(x, true), x.cos())] {
                assert!(is_near(actual, expected, f64::EPSILON, 0.0), "{actual:e}, for {x:e}");
            }
        }
    }

    #[test]
    fn remainders_are_exact() {
        for b in [0.1, -3.0, 1e-310, 1e300, 0.0, f64::INFINITY, f64::NAN] {
            let multiples = (0..1000).map(|count| f64::from(count) * b);
            for a in samples().chain(multiples) {
                assert!(is_near(remainder(a, b), a % b, 0.0, 0.0), "{a:e} % {b:e}");
            }
        }
    }

    #[test]
    fn angles_agree_with_the_standard_library() {
        for x in samples().map(|x| x as f32) {
            let wide = f64::from(x);
            let pairs = [(atan(x), wide.atan()), (asin(x), wide.asin()), (acos(x), wide.acos())];
            for (actual, expected) in pairs {
                let agrees =
                    is_near(actual.into(), expected, f32::EPSILON.into(), f32::MIN_POSITIVE.into());
                assert!(agrees, "{actual:e} is not {expected:e}, for {x:e}");
            }
        }
    }
}
