use std::cmp::Ordering;

use tenrun_ops::{ArgReduce, CumulativeReduce, Extreme, Reduce, Reduction, TopK, Unique};
use tenrun_tensor::{DType, Tensor};

use crate::{LINES, assert_holds, bits, lines, numbers, run, run_all, tied};

fn for_each_case(check: impl Fn(&Tensor, usize, &[f64])) {
    for dtype in [DType::F32, DType::F64, DType::I8, DType::I32, DType::I64] {
        for (shape, axis) in LINES {
            let x = tied(&shape, dtype, 0);
            check(&x, axis, &numbers(&x));
        }
    }
}

/// NaN is the greatest.
fn ascending(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

#[test]
fn extremes_and_their_places_match() {
    for_each_case(|x, axis, values| {
        for (extreme, reduction, sign) in
            [(Extreme::Max, Reduction::Max, 1.0), (Extreme::Min, Reduction::Min, -1.0)]
        {
            let best = |line: &[usize], last_wins: bool| {
                let order =
                    |&a: &usize, &b: &usize| {
                        ascending(sign * values[line[a]], sign * values[line[b]])
                            .then(if last_wins { a.cmp(&b) } else { b.cmp(&a) })
                    };
                (0..line.len()).max_by(order).unwrap()
            };
            for last_wins in [false, true] {
                let places = run(
                    ArgReduce { extreme, last_wins, keep_axis: false },
                    &[x, &Tensor::scalar(axis as i64)],
                );
                assert_holds(
                    &places,
                    lines(x.shape(), axis).map(|line| best(&line, last_wins) as f64),
                );
            }
            let extremes = run(Reduce { reduction, keep_axes: false }, &[x, &[axis as i64].into()]);
            assert_holds(
                &extremes,
                lines(x.shape(), axis).map(|line| values[line[best(&line, false)]]),
            );
        }
    });
}

#[test]
fn sums_and_running_sums_match() {
    for_each_case(|x, axis, values| {
        let wrapped =
            |sum: f64| if x.dtype() == DType::I8 { (sum as i64 as i8).into() } else { sum };
        let sums =
            run(Reduce { reduction: Reduction::Sum, keep_axes: true }, &[x, &[axis as i64].into()]);
        assert_holds(
            &sums,
            lines(x.shape(), axis).map(|line| wrapped(line.iter().map(|&at| values[at]).sum())),
        );
        for (exclusive, reverse) in [(false, false), (true, false), (false, true), (true, true)] {
            let mut expected = values.to_vec();
            for mut line in lines(x.shape(), axis) {
                if reverse {
                    line.reverse();
                }
                line.into_iter().fold(0.0, |before, at| {
                    expected[at] = wrapped(if exclusive { before } else { before + values[at] });
                    before + values[at]
                });
            }
            let operator = CumulativeReduce { reduction: Reduction::Sum, exclusive, reverse };
            assert_holds(&run(operator, &[x, &Tensor::scalar(axis as i64)]), expected);
        }
    });
}

#[test]
fn the_top_few_are_those_of_a_stable_sort() {
    for_each_case(|x, axis, values| {
        for (extreme, k) in [
            (Extreme::Max, 1),
            (Extreme::Max, 5),
            (Extreme::Min, 4),
            (Extreme::Min, x.shape()[axis]),
        ] {
            let found = run_all(TopK { axis: axis as i64, extreme }, &[x, &[k as i64].into()]);
            let [mut top, mut places] = [0; 2].map(|_| vec![0.0; found[0].len()]);
            for (line, results) in lines(x.shape(), axis).zip(lines(found[0].shape(), axis)) {
                let (mut order, compare) = (Vec::from_iter(0..line.len()), |a: usize, b: usize| {
                    ascending(values[line[a]], values[line[b]])
                });
                order.sort_by(
                    |&a, &b| if extreme == Extreme::Max { compare(b, a) } else { compare(a, b) },
                );
                for (at, place) in results.into_iter().zip(order) {
                    (top[at], places[at]) = (values[line[place]], place as f64);
                }
            }
            assert_holds(&found[0], top);
            assert_holds(&found[1], places);
        }
    });
}

#[test]
fn distinct_values_are_found_and_counted() {
    let wide = Tensor::from_fn([50_000], |at| bits(at % 30_011, 0) as i64 >> 12).unwrap();
    for (x, sorted) in [(tied(&[50_000], DType::F32, 0), true), (wide.clone(), true), (wide, false)]
    {
        let values = numbers(&x);
        let mut order = Vec::from_iter(0..values.len());
        order.sort_by(|&a, &b| ascending(values[a], values[b]));
        let mut groups =
            Vec::from_iter(order.chunk_by(|&a, &b| ascending(values[a], values[b]).is_eq()));
        groups.sort_by_key(|group| if sorted { 0 } else { group[0] });
        let mut which = values.clone();
        for (number, group) in groups.iter().enumerate() {
            group.iter().for_each(|&at| which[at] = number as f64);
        }
        let found = run_all(Unique { axis: None, sorted }, &[&x]);
        assert_holds(&found[0], groups.iter().map(|group| values[group[0]]));
        assert_holds(&found[1], groups.iter().map(|group| group[0] as f64));
        assert_holds(&found[2], which);
        assert_holds(&found[3], groups.iter().map(|group| group.len() as f64));
    }
}
