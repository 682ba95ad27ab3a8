use tenrun_ops::{Binary, Build, Reduction, Unary};

use crate::harness::{optimized, weights};

const SHAPE: &[usize] = &[2, 3, 20, 37];

#[test]
fn squares_are_summed_as_they_are_made() {
    for axes in [&[3][..], &[1, 2], &[2]] {
        let norm = optimized(SHAPE, |b, x| {
            Ok(vec![b.reduce(Reduction::Sum, b.unary(Unary::Square, x)?, axes, false)?])
        });
        assert_eq!(norm, ["SumOfSquares"]);
        let variance = optimized(SHAPE, |b, x| {
            let distances = b.sub(x, b.reduce(Reduction::Mean, x, axes, true)?)?;
            Ok(vec![b.reduce(Reduction::Mean, b.mul(distances, distances)?, axes, true)?])
        });
        assert_eq!(variance, ["Mean", "MeanOfSquares"]);
    }
}

#[test]
fn centres_may_broadcast_in_any_way() {
    for centres in [&[37][..], &[3, 1, 1], &[5, 1, 1, 1, 1]] {
        let remaining = optimized(SHAPE, |b, x| {
            let squares = b.binary(Binary::SquaredDifference, weights(b, centres), x)?;
            Ok(vec![b.reduce(Reduction::Sum, squares, &[-1], false)?])
        });
        assert_eq!(remaining, ["SumOfSquares"]);
    }
}

#[test]
fn axes_that_lie_apart_are_summed_apart() {
    let remaining = optimized(SHAPE, |b, x| {
        Ok(vec![b.reduce(Reduction::Sum, b.unary(Unary::Square, x)?, &[1, 3], false)?])
    });
    assert_eq!(remaining, ["Square", "Sum"]);
}
