use proptest::prelude::*;
use proptest::sample;
use tenrun_kernels::{
    ConvMethod, Convolution, Filter, FloatFormat, FloatSlice, Pooling, Unary, Window, WindowAxis,
    pool,
};

use crate::gemm::{Extras, extras, tolerance};
use crate::support::{cases, check, noise, unravel};

fn axis(longest: usize) -> impl Strategy<Value = WindowAxis> + Clone {
    let kernels = sample::select(&[1, 2, 3, 3, 5, 7][..]);
    let steps = || sample::select(&[1, 1, 1, 2, 2, 3][..]);
    let dilations = sample::select(&[1_usize, 1, 1, 2][..]);
    (1..=longest, kernels, steps(), dilations, 0..4_usize, 0..4_usize).prop_map(
        |(input, kernel, stride, dilation, padding, after)| {
            let room = (input + padding + after).saturating_sub((kernel - 1) * dilation + 1);
            WindowAxis { input, output: room / stride + 1, kernel, stride, dilation, padding }
        },
    )
}

/// Some of its taps, or all of them at some places, fall on padding.
fn widely_dilated() -> impl Strategy<Value = WindowAxis> {
    (6..20_usize, 2..5_usize, 1..3_usize, 2..24_usize, 0..4_usize).prop_map(
        |(input, kernel, stride, dilation, extra)| {
            let same = same_size(input, kernel, dilation);
            let (output, padding) = ((input + 2 * extra).div_ceil(stride), same.padding + extra);
            WindowAxis { output, stride, padding, ..same }
        },
    )
}

pub fn windows() -> impl Strategy<Value = Window> {
    let unit = || Just(WindowAxis::UNIT);
    let axes = prop_oneof![
        1 => (unit(), unit(), axis(600)),
        4 => (unit(), axis(5), axis(30)),
        1 => (axis(3), axis(3), axis(5)),
    ];
    (1..3_usize, axes).prop_map(|(batch, axes)| Window { batch, axes: axes.into() })
}

/// Where a tap falls.
#[derive(Clone, Copy, PartialEq)]
pub enum Tap {
    Pixel(usize),
    /// Before the input, or no more than one place after it.
    Padding,
    Beyond,
}

/// For each output pixel, its taps.
pub fn taps(window: &Window) -> impl Iterator<Item = Vec<Tap>> {
    let [depth, height, width] = window.axes;
    let shape = [window.batch, depth.output, height.output, width.output];
    let kernel = window.axes.map(|axis| axis.kernel);
    let offsets: Vec<_> = (0..kernel.iter().product()).map(|tap| unravel(tap, &kernel)).collect();
    (0..shape.iter().product()).map(move |pixel| {
        let place = unravel(pixel, &shape);
        let locate = |offset: &Vec<usize>| {
            let mut tap = Tap::Pixel(place[0]);
            for ((axis, place), offset) in window.axes.iter().zip(&place[1..]).zip(offset) {
                let at = (place * axis.stride + offset * axis.dilation).checked_sub(axis.padding);
                tap = match (tap, at) {
                    (_, Some(at)) if at > axis.input => return Tap::Beyond,
                    (Tap::Pixel(line), Some(at)) if at < axis.input => {
                        Tap::Pixel(line * axis.input + at)
                    }
                    _ => Tap::Padding,
                };
            }
            tap
        };
        offsets.iter().map(locate).collect()
    })
}

pub fn input_for(window: &Window, channels: usize) -> Vec<f32> {
    noise(window.axes.iter().fold(window.batch * channels, |len, axis| len * axis.input), 1)
}

pub fn naive_sums(filter: &Filter, window: &Window, input: &[f32], weights: &[f32]) -> Vec<f64> {
    let Filter { groups, inputs, outputs, kernel } = *filter;
    let (depth, mut sums) = (kernel.iter().product::<usize>() * inputs, Vec::new());
    for taps in taps(window) {
        sums.extend((0..groups * outputs).map(|output| {
            let mut sum = 0.0;
            for (tap, place) in taps.iter().enumerate() {
                let Tap::Pixel(pixel) = place else { continue };
                let values = &input[(pixel * groups + output / outputs) * inputs..];
                let weights = &weights[output * depth + tap * inputs..];
                (0..inputs).for_each(|at| sum += f64::from(values[at]) * f64::from(weights[at]));
            }
            sum
        }));
    }
    sums
}

fn check_convolution(
    method: ConvMethod,
    [groups, inputs, outputs]: [usize; 3],
    window: &Window,
    extras: Extras,
) {
    let input = input_for(window, groups * inputs);
    check_convolution_of(&input, method, [groups, inputs, outputs], window, extras);
}

pub fn check_convolution_of(
    input: &[f32],
    method: ConvMethod,
    [groups, inputs, outputs]: [usize; 3],
    window: &Window,
    extras: Extras,
) {
    let filter = Filter { groups, inputs, outputs, kernel: window.axes.map(|axis| axis.kernel) };
    let depth = filter.kernel.iter().product::<usize>() * inputs;
    let weights = noise(groups * outputs * depth, 2);
    let sums = naive_sums(&filter, window, input, &weights);
    let convolution = Convolution { filter, method };
    extras.apply(&sums, groups * outputs, |epilogue, expected| {
        // Where an outlier makes a result huge, its error is relative.
        let size = |expected: f64| {
            if (16.0..f64::INFINITY).contains(&expected.abs()) { expected.abs() } else { 1.0 }
        };
        let scaled = Vec::from_iter(expected.iter().map(|&it| it / size(it)));
        check(&scaled, tolerance(depth), |cpu| {
            let lens = [
                convolution.packed_len(cpu),
                convolution.scratch_len(cpu, window, FloatFormat::F32),
                sums.len(),
            ];
            let [mut packed, mut scratch, mut output] = lens.map(|len| vec![f32::NAN; len]);
            convolution.pack(cpu, &weights, &mut packed);
            convolution.run(
                cpu,
                window,
                input,
                FloatSlice::F32(&packed),
                epilogue,
                &mut scratch,
                &mut output,
            );
            output
                .iter()
                .zip(expected)
                .map(|(&it, &expected)| (f64::from(it) / size(expected)) as f32)
                .collect()
        });
    });
}

/// An axis that is padded to keep its length.
pub fn same_size(len: usize, kernel: usize, dilation: usize) -> WindowAxis {
    let padding = (kernel - 1) * dilation / 2;
    WindowAxis { input: len, output: len, kernel, stride: 1, dilation, padding }
}

pub fn three_by_three(batch: usize, outputs: [usize; 2], padding: usize) -> Window {
    let [height, width] = outputs.map(|output| WindowAxis {
        input: output + 2 - 2 * padding,
        output,
        kernel: 3,
        padding,
        ..WindowAxis::UNIT
    });
    Window { batch, axes: [WindowAxis::UNIT, height, width] }
}

proptest! {
    #![proptest_config(cases(150))]

    #[test]
    fn direct_convolution_matches(
        window in windows(),
        channels in sample::select(&[[1, 3, 17], [1, 33, 1], [1, 20, 3], [3, 2, 5], [2, 32, 2], [1, 1, 40], [2, 0, 3]][..]),
        extras in extras(),
    ) {
        check_convolution(ConvMethod::Direct, channels, &window, extras);
    }

    #[test]
    fn taps_that_fall_on_wide_padding_are_left_out(
        (height, width) in (widely_dilated(), prop_oneof![3 => widely_dilated(), 1 => axis(30)]),
        batch in 1..3_usize,
        channels in sample::select(&[[1, 3, 17], [1, 33, 1], [3, 2, 5], [1, 8, 40], [2, 0, 3]][..]),
        extras in extras(),
    ) {
        let window = Window { batch, axes: [WindowAxis::UNIT, height, width] };
        check_convolution(ConvMethod::Direct, channels, &window, extras);
    }

    #[test]
    fn depthwise_convolution_matches(window in windows(), groups in 1..40_usize, outputs in 1..3_usize, extras in extras()) {
        check_convolution(ConvMethod::Depthwise, [groups, 1, outputs], &window, extras);
    }

    #[test]
    fn narrow_groups_match_and_keep_nan_to_themselves(
        window in windows(), group in sample::select(&[2_usize, 4, 8][..]), vectors in 2..5_usize,
        place in any::<sample::Index>(), Extras(bias, residual, activation) in extras(), has_nan in any::<bool>(),
    ) {
        let mut input = input_for(&window, 8 * vectors);
        if has_nan {
            *place.get_mut(&mut input) = f32::NAN;
        }
        let extras = Extras(bias, residual, if has_nan { Unary::Identity } else { activation });
        check_convolution_of(&input, ConvMethod::NarrowGroups, [8 * vectors / group, group, group], &window, extras);
    }

    #[test]
    fn dilated_depthwise_convolution_matches(
        sides in [1..24_usize, 1..40_usize], kernel in sample::select(&[3, 5][..]), dilation in 2..5_usize,
        groups in 1..40_usize, extras in extras(),
    ) {
        let [height, width] = sides.map(|side| same_size(side, kernel, dilation));
        let window = Window { batch: 2, axes: [WindowAxis::UNIT, height, width] };
        check_convolution(ConvMethod::Depthwise, [groups, 1, 1], &window, extras);
    }

    #[test]
    fn pooling_matches(
        window in windows(),
        channels in sample::select(&[1_usize, 3, 8, 45][..]),
        pooling in sample::select(&[Pooling::Max, Pooling::Average, Pooling::PaddedAverage { padding_after: [1; 3] }][..]),
    ) {
        let mut input = input_for(&window, channels);
        input.iter_mut().skip(5).step_by(301).for_each(|value| *value = f32::NAN);
        let mut expected = Vec::new();
        for taps in taps(&window) {
            expected.extend((0..channels).map(|channel| {
                let values = taps.iter().filter_map(|tap| match tap {
                    Tap::Pixel(pixel) => Some(f64::from(input[pixel * channels + channel])),
                    Tap::Padding => matches!(pooling, Pooling::PaddedAverage { .. }).then_some(0.0),
                    Tap::Beyond => None,
                });
                match pooling {
                    Pooling::Max => values.max_by(f64::total_cmp).unwrap_or(f64::NEG_INFINITY),
                    _ => values.clone().sum::<f64>() / values.count() as f64,
                }
            }));
        }
        check(&expected, 1e-6, |cpu| {
            let mut output = vec![9.0; expected.len()];
            pool(cpu, pooling, &window, channels, &input, &mut output);
            output
        });
    }
}

proptest! {
    #![proptest_config(cases(30))]

    /// Within the same error as the direct method.
    #[test]
    fn winograd_matches(
        method in sample::select(&[ConvMethod::Winograd2, ConvMethod::Winograd4][..]),
        (batch, height, width, padding) in (1..3_usize, 1..20_usize, 1..20_usize, 0..2_usize),
        (inputs, outputs) in (16..35_usize, 16..35_usize),
        extras in extras(),
    ) {
        check_convolution(method, [1, inputs, outputs], &three_by_three(batch, [height, width], padding), extras);
    }

    #[test]
    fn winograd_keeps_nan_and_outliers_to_their_own_windows(
        method in sample::select(&[ConvMethod::Winograd2, ConvMethod::Winograd4][..]),
        (height, width, padding) in (3..14_usize, 3..14_usize, 0..2_usize),
        (inputs, place) in (16..20_usize, any::<sample::Index>()),
        outlier in sample::select(&[f32::NAN, f32::INFINITY, -3.4e38, 1e12, -9999.0][..]),
        (bias, residual) in any::<(bool, bool)>(),
    ) {
        let window = three_by_three(1, [height, width], padding);
        let mut input = input_for(&window, inputs);
        *place.get_mut(&mut input) = outlier;
        check_convolution_of(&input, method, [1, inputs, 17], &window, Extras(bias, residual, Unary::Identity));
    }
}

#[test]
fn winograd_matches_with_weights_too_large_for_the_cache() {
    let extras = Extras(true, true, Unary::Relu);
    check_convolution(ConvMethod::Winograd4, [1, 200, 150], &three_by_three(1, [5, 9], 1), extras);
}

#[test]
fn winograd_matches_where_windows_are_mostly_padding() {
    for method in [ConvMethod::Winograd2, ConvMethod::Winograd4] {
        let extras = Extras(true, false, Unary::Identity);
        check_convolution(method, [1, 16, 16], &three_by_three(1, [5, 8], 2), extras);
    }
}

#[test]
fn winograd_is_chosen_only_where_pixels_repay_its_weights() {
    let filter = Filter { groups: 1, inputs: 256, outputs: 256, kernel: [1, 3, 3] };
    let method = |side| Convolution::new(filter, &three_by_three(1, [side; 2], 1)).method;
    assert_eq!(
        [2, 8, 56].map(method),
        [ConvMethod::Direct, ConvMethod::Winograd2, ConvMethod::Winograd4]
    );
}
