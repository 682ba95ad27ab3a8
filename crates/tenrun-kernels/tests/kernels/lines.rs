use proptest::prelude::*;
use proptest::sample;
use tenrun_kernels::{ConvMethod, Convolution, Filter, Unary, Window, WindowAxis};

use crate::conv::{check_convolution_of, input_for, same_size};
use crate::gemm::{Extras, extras};
use crate::support::cases;

/// Lines, columns and pictures under kernels of each number of points, with and without padding.
fn long_windows() -> impl Strategy<Value = Window> {
    let taps = sample::select(&[3, 4, 5, 7, 9, 11, 13][..]);
    let dilations = sample::select(&[1, 1, 2, 5][..]);
    (1..3_usize, 100..200_usize, taps, dilations, any::<bool>(), 0..3).prop_map(
        |(batch, len, taps, dilation, pads, kind)| {
            let line = same_size(len, taps, dilation);
            let line = if pads {
                line
            } else {
                WindowAxis { input: len + (taps - 1) * dilation, padding: 0, ..line }
            };
            let [height, width] =
                [[WindowAxis::UNIT, line], [line, WindowAxis::UNIT], [same_size(3, 2, 1), line]]
                    [kind as usize];
            Window { batch, axes: [WindowAxis::UNIT, height, width] }
        },
    )
}

fn method(window: &Window, channels: usize) -> ConvMethod {
    let kernel = window.axes.map(|axis| axis.kernel);
    Convolution::new(Filter { groups: 1, inputs: channels, outputs: channels, kernel }, window)
        .method
}

proptest! {
    #![proptest_config(cases(24))]

    /// Within the same error as the direct method.
    #[test]
    fn lines_match(window in long_windows(), (inputs, outputs) in (40..60_usize, 40..60_usize), extras in extras()) {
        let input = input_for(&window, inputs);
        check_convolution_of(&input, ConvMethod::WinogradLines, [1, inputs, outputs], &window, extras);
    }

    #[test]
    fn lines_keep_nan_and_outliers_to_their_own_windows(
        window in long_windows(),
        place in any::<sample::Index>(),
        outlier in sample::select(&[f32::NAN, f32::INFINITY, -3.4e38, 1e12, -9999.0][..]),
        (bias, residual) in any::<(bool, bool)>(),
    ) {
        let (mut input, extras) = (input_for(&window, 48), Extras(bias, residual, Unary::Identity));
        *place.get_mut(&mut input) = outlier;
        check_convolution_of(&input, ConvMethod::WinogradLines, [1, 48, 41], &window, extras);
    }
}

/// Even where all the windows of its tile hold it, small weights must keep an outlier small.
#[test]
fn an_outlier_at_any_place_of_a_tile_costs_no_precision() {
    for taps in [3, 4, 5, 7, 13] {
        let window = Window {
            batch: 1,
            axes: [WindowAxis::UNIT, same_size(3, 2, 1), same_size(100, taps, 1)],
        };
        let mut input = input_for(&window, 48);
        // Each lies at another place of its tile, and no window holds two.
        (1..=4).for_each(|step| input[(100 + 17 * step) * 48 + step] = 1e12);
        let extras = Extras(false, false, Unary::Identity);
        check_convolution_of(&input, ConvMethod::WinogradLines, [1, 48, 200], &window, extras);
    }
}

#[test]
fn only_long_lines_repay_the_transforms() {
    let line = |len, taps| Window {
        batch: 1,
        axes: [WindowAxis::UNIT, WindowAxis::UNIT, same_size(len, taps, 1)],
    };
    for taps in [5, 7, 9, 11, 13] {
        assert_eq!(method(&line(100, taps), 48), ConvMethod::WinogradLines, "{taps}");
    }
    let short = line(2, 7);
    assert_eq!([method(&short, 48), method(&line(100, 7), 2)], [ConvMethod::Direct; 2]);
    let extras = Extras(true, true, Unary::Relu);
    check_convolution_of(
        &input_for(&short, 48),
        ConvMethod::WinogradLines,
        [1, 48, 48],
        &short,
        extras,
    );
}
