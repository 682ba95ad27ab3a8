use std::f32::consts::FRAC_PI_2;
use std::f64::consts::{PI, SQRT_2};

use tenrun_kernels::Unary::{self, *};
use tenrun_kernels::unary;

use crate::support::{at_every_level, check, noise};

const GATED: [Unary; 4] = [Sigmoid, Silu, Gelu, GeluTanh];

pub fn naive(function: Unary, x: f64) -> f64 {
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let gated = |gate: f64| if gate == 0.0 { 0.0 } else { x * gate };
    let below_zero = |value: f64| if x < 0.0 { value } else { x };
    match function {
        Identity => x,
        Abs => x.abs(),
        Neg => -x,
        Sqrt => x.sqrt(),
        Rsqrt => 1.0 / x.sqrt(),
        Reciprocal => 1.0 / x,
        Square => x * x,
        Exp => x.exp(),
        Log => x.ln(),
        Erf => libm::erf(x),
        Floor => x.floor(),
        Ceil => x.ceil(),
        Sin => x.sin(),
        Cos => x.cos(),
        Relu => below_zero(0.0),
        Clamp { min, max } => x.clamp(min.into(), max.into()),
        LeakyRelu { alpha } => below_zero(x * f64::from(alpha)),
        Sigmoid => sigmoid(x),
        Tanh => x.tanh(),
        Gelu => gated(libm::erfc(-x / SQRT_2) / 2.0),
        GeluTanh => gated(sigmoid(gelu_tanh_gate(x))),
        Silu => gated(sigmoid(x)),
        HardSigmoid { alpha, beta } => (x * f64::from(alpha) + f64::from(beta)).clamp(0.0, 1.0),
        HardSwish => gated(((x + 3.0) / 6.0).clamp(0.0, 1.0)),
        Elu { alpha } => below_zero(x.exp_m1() * f64::from(alpha)),
        Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
    }
}

fn gelu_tanh_gate(x: f64) -> f64 {
    2.0 * (2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))
}

/// Whether the result is a gated activation's that is too small to keep.
fn is_far_tail(function: Unary, x: f32) -> bool {
    GATED.contains(&function) && x < -1.0 && naive(function, x.into()).abs() < 1.5e-36
}

/// A sweep over all bit patterns, a denser one over the interesting range, and the special values.
fn arguments() -> Vec<f32> {
    let mut values: Vec<_> = (0..=u32::MAX).step_by(100_003).map(f32::from_bits).collect();
    for scale in [1.0, 6.0, 16.0, 120.0, 40_000.0] {
        values.extend(noise(8000, scale as u64).iter().map(|x| x * scale));
    }
    values.extend((1..3000).map(|quadrant| (f64::from(quadrant * 7) * PI / 2.0) as f32));
    for special in [0.0, 1.0, 1e-45, 88.72, 88.73, f32::MIN_POSITIVE, f32::MAX, f32::INFINITY] {
        values.extend([special, -special]);
    }
    values
}

#[test]
fn a_signalling_nan_changes_no_other_lane() {
    let mut input = [f32::from_bits(0x7f80_0001); 16];
    input[0] = -1e30;
    for function in [Sin, Cos, Sigmoid, Silu] {
        check(&[naive(function, input[0].into())], 1e-6, |cpu| {
            let mut output = [0.0; 16];
            unary(cpu, function, Some(&input), &mut output);
            vec![output[0]]
        });
    }
}

#[test]
fn sines_and_erf_reach_one_and_never_pass_it() {
    let peaks = [0.0, FRAC_PI_2, 3.9, 9.0];
    let around = |peak: f32| (-20_000..20_000).map(move |step| peak + step as f32 * 1e-7);
    let input = Vec::from_iter(peaks.into_iter().flat_map(around));
    for function in [Sin, Cos, Erf] {
        let results = at_every_level(|cpu| {
            let mut output = input.clone();
            unary(cpu, function, None, &mut output);
            output
        });
        for (isa, output) in results {
            assert_eq!(output.into_iter().fold(0.0, f32::max), 1.0, "{function:?} at {isa}");
        }
    }
}

#[test]
fn functions_are_within_a_few_ulps_everywhere() {
    let exact = [Identity, Abs, Neg, Sqrt, Reciprocal, Square, Floor, Ceil, Relu];
    let ulps = exact.map(|function| (function, 0.5)).into_iter().chain([
        (Clamp { min: -1.0, max: 6.0 }, 0.0),
        (LeakyRelu { alpha: 0.1 }, 0.5),
        (HardSigmoid { alpha: 0.25, beta: 0.5 }, 0.5),
        (Elu { alpha: 1.5 }, 3.0),
    ]);
    let close = [Rsqrt, Exp, Log, Erf, Sin, Cos, HardSwish, Sigmoid, Tanh];
    let composite = [Gelu, GeluTanh, Silu, Softplus];
    let input = arguments();
    for (function, ulps) in
        ulps.chain(close.map(|it| (it, 3.0))).chain(composite.map(|it| (it, 6.0)))
    {
        let results = at_every_level(|cpu| {
            let mut output = vec![0.0; input.len()];
            unary(cpu, function, Some(&input), &mut output);
            output
        });
        for (isa, output) in results {
            for (&x, actual) in input.iter().zip(output) {
                let expected = naive(function, x.into());
                let same = actual == expected as f32 || actual.is_nan() && expected.is_nan();
                let same = same || actual == 0.0 && is_far_tail(function, x);
                let ulp = expected.abs().max(f32::MIN_POSITIVE.into()) * f64::from(f32::EPSILON);
                // A gate's rounding is magnified by its size.
                let magnified = match function {
                    GeluTanh if x < 0.0 => -2.0 * gelu_tanh_gate(x.into()).max(-120.0),
                    _ => 0.0,
                };
                let error = (f64::from(actual) - expected).abs() / ulp;
                assert!(
                    same || error <= ulps + magnified,
                    "{isa}: {function:?}({x:e}) is {actual:e}, {error} ulps from {expected:e}"
                );
            }
        }
    }
}

#[test]
fn the_tails_of_gated_activations_are_never_subnormal() {
    let input: Vec<_> = (100..12_000).map(|hundredths| hundredths as f32 / -100.0).collect();
    for function in GATED {
        let results = at_every_level(|cpu| {
            let mut output = vec![0.0; input.len()];
            unary(cpu, function, Some(&input), &mut output);
            output
        });
        for (isa, output) in results {
            assert!(!output.iter().any(|it| it.is_subnormal()), "{isa}: {function:?}");
        }
    }
}

#[test]
fn every_length_works_in_place() {
    for len in 0..40 {
        let input = noise(len + 1, 1);
        let mut expected: Vec<_> = input.iter().map(|&x| f64::from(x)).collect();
        expected[..len].iter_mut().for_each(|x| *x = -*x);
        check(&expected, 0.0, |cpu| {
            let mut values = input.clone();
            unary(cpu, Neg, None, &mut values[..len]);
            values
        });
    }
}
