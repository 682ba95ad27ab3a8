use tenrun_graph::{Context, evaluate};
use tenrun_ops::{
    Gather, GatherElements, GatherNd, NonZero, Reduction, ScatterElements, ScatterNd,
};
use tenrun_tensor::{DType, Tensor};

use crate::{LINES, assert_holds, bits, lines, noise, numbers, run, tied};

const DTYPES: [DType; 4] = [DType::U8, DType::F16, DType::F32, DType::I64];

/// Indices below `len`, a third of which count from the end, and the same from the start.
fn indices(shape: &[usize], len: usize) -> (Tensor, Vec<usize>) {
    let places = Vec::from_iter((0..shape.iter().product()).map(|at| bits(at, 5) as usize % len));
    let index = |at: usize| places[at] as i64 - if at.is_multiple_of(3) { len as i64 } else { 0 };
    (Tensor::from_fn(shape, index).unwrap(), places)
}

#[test]
fn slices_are_gathered_along_any_axis() {
    for (dtype, (shape, axis)) in DTYPES.into_iter().flat_map(|dtype| LINES.map(|it| (dtype, it))) {
        let (x, (given, places)) =
            (tied(&shape, dtype, 0), indices(&[shape[axis] + 3], shape[axis]));
        let (values, picked) =
            (numbers(&x), run(Gather { axis: axis as i64, batch_axes: 0 }, &[&x, &given]));
        let mut expected = vec![0.0; picked.len()];
        for (from, to) in lines(&shape, axis).zip(lines(picked.shape(), axis)) {
            to.into_iter().zip(&places).for_each(|(at, &place)| expected[at] = values[from[place]]);
        }
        assert_holds(&picked, expected);
    }
}

#[test]
fn elements_are_gathered_and_scattered_along_any_axis() {
    for (dtype, (shape, axis)) in DTYPES.into_iter().flat_map(|dtype| LINES.map(|it| (dtype, it))) {
        let ([x, updates], (given, places)) = (
            [0, 1].map(|seed| noise(&shape, 9, seed).cast(dtype).unwrap()),
            indices(&shape, shape[axis]),
        );
        let (values, terms) = (numbers(&x), numbers(&updates));
        let (mut picked, mut sums) = (values.clone(), values.clone());
        for line in lines(&shape, axis) {
            for &at in &line {
                picked[at] = values[line[places[at]]];
                sums[line[places[at]]] += terms[at];
            }
        }
        assert_holds(&run(GatherElements { axis: axis as i64 }, &[&x, &given]), picked);
        let scatter = ScatterElements { axis: axis as i64, reduction: Some(Reduction::Sum) };
        assert_holds(&run(scatter, &[&x, &given, &updates]), sums);
    }
}

#[test]
fn tuples_pick_and_update_runs() {
    const SIDE: usize = 90;
    for (dtype, len) in DTYPES.into_iter().zip([1, 3, 1, 20]) {
        let (x, (given, places)) =
            (tied(&[SIDE, SIDE, len], dtype, 0), indices(&[20_000, 2], SIDE));
        let targets =
            places.chunks(2).flat_map(|it| (0..len).map(|at| (it[0] * SIDE + it[1]) * len + at));
        let (mut values, updates) = (numbers(&x), tied(&[20_000, len], dtype, 1));
        assert_holds(
            &run(GatherNd { batch_axes: 0 }, &[&x, &given]),
            targets.clone().map(|at| values[at]),
        );
        targets.zip(numbers(&updates)).for_each(|(at, update)| values[at] = update);
        assert_holds(&run(ScatterNd { reduction: None }, &[&x, &given, &updates]), values);
    }
}

#[test]
fn one_bad_index_among_many_is_refused() {
    let (x, mut given) = (tied(&[50_000], DType::F32, 0), indices(&[50_000], 50_000).0);
    given.as_mut_slice::<i64>().unwrap()[49_990] = 50_000;
    for operator in [
        &Gather { axis: 0, batch_axes: 0 } as &dyn tenrun_graph::Operator,
        &GatherElements { axis: 0 },
    ] {
        let error = evaluate(operator, &[&x, &given], &mut Context::serial()).unwrap_err();
        assert!(error.to_string().contains("index 50000 is out of range"), "{error}");
    }
}

#[test]
fn what_is_not_zero_is_listed_in_order() {
    for dtype in [DType::Bool, DType::F32, DType::I64] {
        let x = noise(&[301, 67], 3, 0).cast(dtype).unwrap();
        let places = numbers(&x).into_iter().enumerate().filter(|&(_, it)| it != 0.0);
        assert_holds(
            &run(NonZero, &[&x]),
            places.flat_map(|(at, _)| [(at / 67) as f64, (at % 67) as f64]),
        );
    }
}
