//! Functions without branches or calls, so that a loop over them vectorizes. Each is within a few
//! units in the last place.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};
use std::f64::consts::LOG2_E;

/// Adding this to a small number rounds it to an integer, which lands in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// ln 2 in two parts, the first so short that its product with an exponent is exact.
const LN_2_PARTS: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
/// 1/2!, 1/3!, and so on: the series of (eʳ - 1 - r) / r².
const EXP: [f64; 12] = {
    let (mut terms, mut at) = ([0.5; 12], 1);
    while at < terms.len() {
        terms[at] = terms[at - 1] / (at + 2) as f64;
        at += 1;
    }
    terms
};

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
    let acute = angle(((1.0 - x) * (1.0 + x)).sqrt(), x.abs());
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
            for (actual, expected) in pairs {
                let agrees = is_near(actual, expected, f64::EPSILON, f64::MIN_POSITIVE);
                assert!(agrees, "{actual:e} is not {expected:e}, for {x:e}");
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
