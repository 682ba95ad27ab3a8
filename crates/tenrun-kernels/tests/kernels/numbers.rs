use std::fmt::Debug;

use proptest::prelude::*;
use tenrun_kernels::{
    Factor, Matrix, multiply_numbers, pack, packed_len, squared_distances, truncate,
};

use crate::gemm::{sizes, tolerance};
use crate::support::{at_every_level, cases, check, noise};

/// `number` must give values whose sums are exact in any order.
fn check_product<T: Factor + Default + PartialEq + Debug>(
    [rows, depth, columns]: [usize; 3],
    number: fn(f32) -> T,
    multiply_add: fn(T, T, T) -> T,
) {
    let numbers = |len, seed| Vec::from_iter(noise(len, seed).into_iter().map(number));
    let (left, right) = (numbers(rows * depth, 1), numbers(depth * columns, 2));
    let dot = |at: usize| {
        let (row, column) = (&left[at / columns * depth..], at % columns);
        (0..depth)
            .fold(T::default(), |sum, k| multiply_add(row[k], right[k * columns + column], sum))
    };
    let expected = Vec::from_iter((0..rows * columns).map(dot));
    at_every_level(|cpu| {
        let [mut packed, mut output] =
            [packed_len(cpu, depth, columns), rows * columns].map(|len| numbers(len, 3));
        pack(cpu, Matrix::row_major(&right, depth, columns), &mut packed);
        multiply_numbers(cpu, Matrix::row_major(&left, rows, depth), &packed, columns, &mut output);
        assert_eq!(output, expected);
        Vec::new()
    });
}

proptest! {
    #![proptest_config(cases(100))]

    #[test]
    fn products_are_exact_and_integers_wrap(sizes in sizes()) {
        check_product(sizes, |x| f64::from((x * 1e6).round()), |a, b, sum| a * b + sum);
        check_product(sizes, |x| (x * 2e9) as i32, |a, b, sum| a.wrapping_mul(b).wrapping_add(sum));
        check_product(sizes, |x| (x * 9e18) as i64 | 77, |a, b, sum| a.wrapping_mul(b).wrapping_add(sum));
    }

    #[test]
    fn distances_match([rows, width, count] in sizes()) {
        let (points, others) = (noise(rows * width, 1), noise(count * width, 2));
        let distance = |at: usize| {
            let pairs = points[at / count * width..].iter().zip(&others[at % count * width..][..width]);
            pairs.map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum()
        };
        check(&Vec::from_iter((0..rows * count).map(distance)), 4.0 * tolerance(width), |cpu| {
            let mut output = vec![f32::NAN; rows * count];
            squared_distances(cpu, &points, &others, count, &mut output);
            output
        });
    }
}

#[test]
fn truncation_is_the_cast_of_the_language() {
    let edges = [f32::INFINITY, 2_147_483_648.0, 2_147_483_520.0].into_iter().flat_map(|x| [x, -x]);
    for x in (0..=u32::MAX).step_by(4099).map(f32::from_bits).chain(edges) {
        assert_eq!(truncate(x), x as i32, "{x}");
    }
}
