//! What combines elements along an axis, or over a window.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use tenrun_gpu::Settings;
use tenrun_ops::*;
use tenrun_tensor::{DType, Tensor};

use crate::harness::{BASELINE, Case, floats, for_cases, integers, open};

/// One for each way of sharing a line among threads. The line is axis 1.
const SHAPES: [[usize; 3]; 8] = [
    [70, 5, 1],
    [9, 100, 1],
    [3, 700, 1],
    [2, 2500, 1],
    [2, 9, 33],
    [2, 90, 3],
    [2, 40, 37],
    [1, 9000, 2],
];

#[test]
fn lines_are_combined_with_subgroups_and_without() {
    for gpu in [Settings::default(), BASELINE].into_iter().filter_map(open) {
        for (at, shape) in SHAPES.iter().enumerate() {
            let (x, axis, flag) = (floats(shape), Tensor::scalar(1i64), at % 2 == 0);
            Case::new(Softmax { axis: 1, log: flag }, [x.clone()]).within(1e-5, 1e-9).check(&gpu);
            let reduction = if flag { Reduction::Mean } else { Reduction::Max };
            Case::new(Reduce { reduction, keep_axes: flag }, [x.clone(), [1i64].into()])
                .within(1e-6, 1.0)
                .check(&gpu);
            let extreme = if at % 3 == 0 { Extreme::Min } else { Extreme::Max };
            Case::new(ArgReduce { extreme, last_wins: flag, keep_axis: false }, [x, axis])
                .check(&gpu);
            if shape[2] == 1 {
                let inputs = [floats(&shape[..2]), floats(&shape[1..2]), floats(&shape[1..2])];
                let norm = LayerNorm { epsilon: 1e-5, centred: flag };
                Case::new(norm, inputs.into_iter().take(1 + at % 3)).within(1e-5, 1.0).check(&gpu);
            }
        }
    }
}

#[test]
fn reductions_take_any_axes() {
    let reductions = select(vec![Reduction::Sum, Reduction::Product, Reduction::Min]);
    let cases = (
        prop::array::uniform4(1..6usize),
        subsequence(vec![0i64, 1, -2, 3], 1..5),
        reductions,
        any::<bool>(),
    );
    for_cases(BASELINE, 16, cases, |gpu, (shape, axes, reduction, keep_axes)| {
        Case::new(Reduce { reduction, keep_axes }, [floats(&shape), axes.into()])
            .within(1e-5, 1.0)
            .check(gpu);
    });
}

#[test]
fn what_is_not_finite_spreads_as_on_the_cpu() {
    let Some(gpu) = open(Settings::default()) else { return };
    let (infinity, nan) = (f32::INFINITY, f32::NAN);
    let x = Tensor::new(
        [4, 3],
        [1.0, nan, 2.0, -infinity, 0.0, 1.0, -infinity, -infinity, -infinity, infinity, 0.0, 1.0],
    )
    .unwrap();
    Case::new(Softmax { axis: 1, log: false }, [x.clone()]).within(1e-6, 1.0).check(&gpu);
    Case::new(Reduce { reduction: Reduction::Max, keep_axes: false }, [x.clone(), [1i64].into()])
        .check(&gpu);
    Case::new(
        ArgReduce { extreme: Extreme::Max, last_wins: false, keep_axis: false },
        [x, Tensor::scalar(1i64)],
    )
    .check(&gpu);
}

#[test]
fn dynamic_quantization_gives_the_same_levels() {
    for_cases(Settings::default(), 6, (1..40usize, 1..600usize), |gpu, (rows, len)| {
        let x = integers(DType::F32, &[rows, len], -1000..3001);
        Case::new(DynamicQuantize, [x.clone()]).check(gpu);
        Case::new(RoundRows, [x]).within(1e-6, 1.0).check(gpu);
    });
}

#[test]
fn pools_slide_their_windows() {
    let axis = (5..12usize, 2..4usize, 1..4usize, (0..2usize, 0..2usize));
    let kinds = (
        select(vec![Pooling::Max, Pooling::Average, Pooling::PaddedAverage]),
        select(vec![Overhang::Never, Overhang::Last]),
    );
    let cases = (prop::collection::vec(axis, 1..4), select(vec![1, 3, 8]), kinds);
    for_cases(BASELINE, 16, cases, |gpu, (axes, channels, (pooling, overhang))| {
        let padding = Padding::Explicit(axes.iter().map(|it| it.3).collect());
        let window = Window {
            strides: axes.iter().map(|it| it.2).collect(),
            dilations: vec![1; axes.len()],
            padding,
        };
        let shape =
            Vec::from_iter([2].into_iter().chain(axes.iter().map(|it| it.0)).chain([channels]));
        let pool = Pool { pooling, taps: axes.iter().map(|it| it.1).collect(), window, overhang };
        Case::new(pool, [floats(&shape)]).within(1e-6, 1.0).check(gpu);
    });
}

#[test]
fn images_are_resized() {
    let interpolations = vec![
        Interpolation::Nearest(Rounding::Down),
        Interpolation::Linear,
        Interpolation::Cubic { coefficient: -0.75 },
    ];
    let coordinates =
        select(vec![Coordinates::HalfPixel, Coordinates::Asymmetric, Coordinates::AlignCorners]);
    let cases =
        (prop::array::uniform4(1..20usize), select(interpolations), coordinates, any::<bool>());
    for_cases(
        BASELINE,
        24,
        cases,
        |gpu, ([height, width, new_height, new_width], interpolation, coordinates, antialias)| {
            let resize = Resize {
                axes: Some(vec![1, 2]),
                interpolation,
                coordinates,
                antialias,
                ..Resize::default()
            };
            let inputs =
                [floats(&[2, height, width, 3]), [new_height as i64, new_width as i64].into()];
            Case::new(resize, inputs).within(1e-5, 1.0).check(gpu);
        },
    );
}
