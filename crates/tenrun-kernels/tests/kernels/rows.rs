//! Kernels that work along one axis: reductions, softmax and normalization.

use proptest::prelude::*;
use proptest::sample;
use tenrun_kernels::{Normalization, Reduction, reduce, reduce_squares, softmax};

use crate::support::{cases, check, noise};

fn shapes() -> impl Strategy<Value = [usize; 3]> {
    let lens = prop_oneof![4 => 0..70_usize, 1 => Just(2500)];
    let inner = prop_oneof![Just(1), 0..70_usize];
    (0..40_usize, lens, inner)
        .prop_map(<[usize; 3]>::from)
        .prop_filter("too large", |it| it.iter().product::<usize>() < 100_000)
}

/// The values along the middle axis, for each place on the other two.
fn lanes(input: &[f32], [outer, len, inner]: [usize; 3]) -> Vec<Vec<f64>> {
    let lane = |at: usize| {
        (0..len).map(move |k| input[(at / inner * len + k) * inner + at % inner].into())
    };
    (0..outer * inner).map(|at| lane(at).collect()).collect()
}

fn input_with(special: f32, shape: [usize; 3], scale: f32) -> Vec<f32> {
    noise(shape.iter().product(), 3)
        .iter()
        .map(|&x| if x > 0.99 { special } else { x * scale })
        .collect()
}

proptest! {
    #![proptest_config(cases(200))]

    #[test]
    fn reductions_match(
        shape in shapes(),
        reduction in sample::select(&[Reduction::Sum, Reduction::Mean, Reduction::Max, Reduction::Min][..]),
        special in sample::select(&[0.0, f32::NAN, f32::INFINITY][..]),
    ) {
        let input = input_with(special, shape, 1.0);
        let naive = |lane: Vec<f64>| match reduction {
            _ if lane.iter().any(|x| x.is_nan()) => f64::NAN,
            Reduction::Sum => lane.iter().sum(),
            Reduction::Mean => lane.iter().sum::<f64>() / lane.len() as f64,
            Reduction::Max => lane.into_iter().fold(f64::NEG_INFINITY, f64::max),
            Reduction::Min => lane.into_iter().fold(f64::INFINITY, f64::min),
        };
        let expected: Vec<_> = lanes(&input, shape).into_iter().map(naive).collect();
        check(&expected, 1e-7 * (shape[1] + 4) as f64, |cpu| {
            let mut output = vec![9.0; expected.len()];
            reduce(cpu, reduction, shape, &input, &mut output);
            output
        });
    }

    #[test]
    fn sums_of_squares_match(shape in shapes(), (is_mean, centred) in any::<(bool, bool)>()) {
        let (input, count) = (input_with(0.0, shape, 1.0), shape[0] * shape[2]);
        let centres = if centred { noise(count, 4) } else { vec![0.0; count] };
        let divisor = if is_mean { shape[1] as f64 } else { 1.0 };
        let naive = |(lane, &centre): (Vec<f64>, &f32)| lane.iter().map(|x| (x - f64::from(centre)).powi(2)).sum::<f64>() / divisor;
        let expected: Vec<_> = lanes(&input, shape).into_iter().zip(&centres).map(naive).collect();
        // Nothing cancels, so each step rounds a number as large as the sum.
        let largest = expected.iter().copied().fold(0.0, f64::max);
        check(&expected, 6e-8 * (shape[1] + 4) as f64 * largest, |cpu| {
            let mut output = vec![9.0; count];
            reduce_squares(cpu, is_mean, shape, &input, centred.then_some(&centres), &mut output);
            output
        });
    }

    #[test]
    fn softmax_matches(
        shape in shapes(),
        (logarithm, in_place) in any::<(bool, bool)>(),
        scale in sample::select(&[1.0_f32, 200.0][..]),
        special in sample::select(&[0.0, f32::NAN, f32::NEG_INFINITY][..]),
    ) {
        let ([_, len, inner], input) = (shape, input_with(special, shape, scale));
        let log_sum = |lane: &Vec<f64>| lane.iter().map(|x| x.exp()).sum::<f64>().ln();
        let log_sums: Vec<_> = lanes(&input, shape).iter().map(log_sum).collect();
        let logs = input.iter().enumerate().map(|(at, &x)| f64::from(x) - log_sums[at / (len * inner) * inner + at % inner]);
        let expected: Vec<_> = logs.map(|log| if logarithm { log } else { log.exp() }).collect();
        check(&expected, if logarithm { 4e-6 + 2e-7 * f64::from(scale) } else { 5e-7 }, |cpu| {
            let mut output = if in_place { input.clone() } else { vec![9.0; input.len()] };
            softmax(cpu, logarithm, shape, (!in_place).then_some(&input), &mut output);
            output
        });
    }

    #[test]
    fn normalization_matches([rows, len, _] in shapes(), [centred, scaled, biased, in_place] in any::<[bool; 4]>()) {
        let input: Vec<_> = noise(rows * len, 1).iter().map(|x| x + 3.0).collect();
        let scale = if scaled { noise(len, 2) } else { vec![1.0; len] };
        let bias = if biased { noise(len, 3) } else { vec![0.0; len] };
        let mut expected = Vec::new();
        for row in lanes(&input, [rows, len, 1]) {
            let mean = if centred { row.iter().sum::<f64>() / len as f64 } else { 0.0 };
            let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64;
            let value = |at: usize| (row[at] - mean) / (variance + 0.125).sqrt() * f64::from(scale[at]) + f64::from(bias[at]);
            expected.extend((0..len).map(value));
        }
        let (scale, bias) = (scaled.then_some(&scale[..]), biased.then_some(&bias[..]));
        check(&expected, 3e-6, |cpu| {
            let mut output = if in_place { input.clone() } else { vec![9.0; input.len()] };
            Normalization { len, centred, epsilon: 0.125, scale, bias }.run(cpu, (!in_place).then_some(&input), &mut output);
            output
        });
    }
}
