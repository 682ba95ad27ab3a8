use half::bf16;
use proptest::prelude::*;
use proptest::sample;
use tenrun_kernels::{Bf16Convolution, Bf16Unit, Filter, Unary, Window};

use crate::conv::{input_for, naive_sums, windows};
use crate::gemm::{Extras, extras, tolerance};
use crate::support::{cases, check, noise};

/// Every unit must give the `f32` sums of the rounded factors.
fn check_units(window: &Window, [inputs, outputs]: [usize; 2], input: &[f32], extras: Extras) {
    let filter = Filter { groups: 1, inputs, outputs, kernel: window.axes.map(|axis| axis.kernel) };
    let depth = filter.kernel.iter().product::<usize>() * inputs;
    let weights = noise(depth * outputs, 2);
    let rounded =
        |values: &[f32]| Vec::from_iter(values.iter().map(|&it| bf16::from_f32(it).to_f32()));
    let sums = naive_sums(&filter, window, &rounded(input), &rounded(&weights));
    for unit in Bf16Unit::available().chain([Bf16Unit::EMULATED]) {
        let convolution = Bf16Convolution { filter, unit };
        let mut packed = vec![u16::MAX; convolution.packed_len()];
        convolution.pack(&weights, &mut packed);
        extras.apply(&sums, outputs, |epilogue, expected| {
            check(expected, tolerance(depth), |cpu| {
                let lens = [convolution.scratch_len(cpu, window), sums.len()];
                let [mut scratch, mut output] = lens.map(|len| vec![f32::NAN; len]);
                convolution.run(cpu, window, input, &packed, epilogue, &mut scratch, &mut output);
                output
            });
        });
    }
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn convolutions_round_only_their_factors(
        window in windows(), channels in sample::select(&[[1, 33], [3, 17], [20, 3], [32, 32]][..]), extras in extras(),
    ) {
        check_units(&window, channels, &input_for(&window, channels[0]), extras);
    }

    #[test]
    fn products_round_only_their_factors(rows in 0..300_usize, channels in [1..130_usize, 1..130_usize], extras in extras()) {
        check_units(&Window::of_rows(rows), channels, &noise(rows * channels[0], 1), extras);
    }
}

#[test]
fn nan_and_infinity_stay_in_their_rows() {
    let mut input = noise(40 * 33, 1);
    // Rounding up would carry this NaN's bits over into zero.
    (input[0], input[32 * 33 - 1]) = (f32::from_bits(u32::MAX), f32::INFINITY);
    check_units(&Window::of_rows(40), [33, 20], &input, Extras(false, false, Unary::Identity));
}
