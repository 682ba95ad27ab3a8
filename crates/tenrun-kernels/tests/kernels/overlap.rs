use proptest::prelude::*;
use proptest::sample;
use tenrun_kernels::{Window, overlap_add, overlap_add_depthwise};

use crate::conv::{Tap, input_for, taps, windows};
use crate::gemm::{extras, tolerance};
use crate::support::{cases, check, noise};

/// Adds `term` of each place, tap and channel to the pixel under that tap.
fn naive(window: &Window, channels: usize, term: impl Fn([usize; 3]) -> f32) -> Vec<f64> {
    let mut image = vec![0.0; input_for(window, channels).len()];
    for (place, taps) in taps(window).enumerate() {
        for (tap, under) in taps.into_iter().enumerate() {
            let Tap::Pixel(pixel) = under else { continue };
            (0..channels)
                .for_each(|at| image[pixel * channels + at] += f64::from(term([place, tap, at])));
        }
    }
    image
}

proptest! {
    #![proptest_config(cases(200))]

    #[test]
    fn windows_are_added_where_they_fall(
        window in windows(),
        [groups, each] in sample::select(&[[1, 1], [1, 3], [1, 16], [1, 37], [2, 9], [11, 2]][..]),
        extras in extras(),
    ) {
        let (channels, places) = (groups * each, taps(&window).count());
        let taps: usize = window.axes.iter().map(|axis| axis.kernel).product();
        let terms = noise(places * taps * channels, 1);
        let sums = naive(&window, channels, |[place, tap, at]| {
            terms[((place * groups + at / each) * taps + tap) * each + at % each]
        });
        extras.apply(&sums, channels, |epilogue, expected| check(expected, tolerance(taps), |cpu| {
            let mut image = vec![f32::NAN; expected.len()];
            overlap_add(cpu, &window, [groups, each], &terms, epilogue, &mut image);
            image
        }));

        let (values, weights) = (noise(places * channels, 2), noise(taps * channels, 3));
        let sums = naive(&window, channels, |[place, tap, at]| values[place * channels + at] * weights[tap * channels + at]);
        extras.apply(&sums, channels, |epilogue, expected| check(expected, tolerance(taps), |cpu| {
            let mut image = vec![f32::NAN; expected.len()];
            overlap_add_depthwise(cpu, &window, &weights, &values, epilogue, &mut image);
            image
        }));
    }
}
