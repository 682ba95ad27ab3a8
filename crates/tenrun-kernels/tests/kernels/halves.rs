//! 16-bit weights must give the bits that the same values give as `f32`.

use half::{bf16, f16};
use proptest::prelude::*;
use proptest::sample;
use tenrun_kernels::{
    ConvMethod, Convolution, Cpu, Epilogue, Filter, FloatFormat, FloatSlice, Matrix, Window, gemm,
    gemm_scratch_len, pack, packed_len,
};

use crate::conv::{input_for, three_by_three, windows};
use crate::gemm::{Extras, extras};
use crate::support::{at_every_level, cases, noise};

const FORMATS: [FloatFormat; 2] = [FloatFormat::F16, FloatFormat::BF16];

fn slice(format: FloatFormat, bits: &[u16]) -> FloatSlice<'_> {
    if format == FloatFormat::F16 { FloatSlice::F16(bits) } else { FloatSlice::BF16(bits) }
}

/// The right values, from the `half` crate.
fn widened(format: FloatFormat, bits: &[u16]) -> Vec<f32> {
    let widen = |&bits: &u16| match format {
        FloatFormat::F16 => f16::from_bits(bits).to_f32(),
        _ => bf16::from_bits(bits).to_f32(),
    };
    bits.iter().map(widen).collect()
}

/// Values below one, with a few subnormals, infinities and NaNs.
fn weights(format: FloatFormat, len: usize) -> Vec<u16> {
    let narrow = |value| match format {
        FloatFormat::F16 => f16::from_f32(value).to_bits(),
        _ => bf16::from_f32(value).to_bits(),
    };
    let mut bits: Vec<_> = noise(len, 2).into_iter().map(narrow).collect();
    bits.iter_mut().skip(3).step_by(97).for_each(|bits| *bits &= 0x807f);
    let rare = [f32::INFINITY, f32::NAN, f32::NEG_INFINITY];
    bits.iter_mut()
        .skip(200)
        .step_by(len / 3 + 1)
        .zip(rare)
        .for_each(|(bits, it)| *bits = narrow(it));
    bits
}

fn assert_same(cpu: &Cpu, actual: &[f32], expected: &[f32]) {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let same = actual.to_bits() == expected.to_bits() || actual.is_nan() && expected.is_nan();
        assert!(same, "{}: element {index} is {actual:e}, not {expected:e}", cpu.isa());
    }
}

fn packed<T: bytemuck::Pod + Send + Sync>(
    cpu: &Cpu,
    values: &[T],
    [depth, columns]: [usize; 2],
    transposed: bool,
) -> Vec<T> {
    let strides = if transposed { [1, depth] } else { [columns, 1] };
    let mut packed = vec![T::zeroed(); packed_len(cpu, depth, columns)];
    pack(cpu, Matrix { values, shape: [depth, columns], strides }, &mut packed);
    packed
}

fn check_product(
    format: FloatFormat,
    sizes: [usize; 3],
    bits: &[u16],
    transposed: bool,
    epilogue: &Epilogue<'_>,
) {
    let [rows, depth, columns] = sizes;
    let (left, floats) = (noise(rows * depth, 1), widened(format, bits));
    at_every_level(|cpu| {
        let multiply = |right: FloatSlice<'_>| {
            let mut scratch = vec![f32::NAN; gemm_scratch_len(cpu, sizes, right.format())];
            let (left, mut output) =
                (Matrix::row_major(&left, rows, depth), vec![9.0; rows * columns]);
            gemm(cpu, left, right, columns, epilogue, &mut scratch, &mut output);
            output
        };
        let actual = multiply(slice(format, &packed(cpu, bits, [depth, columns], transposed)));
        let expected =
            multiply(FloatSlice::F32(&packed(cpu, &floats, [depth, columns], transposed)));
        assert_same(cpu, &actual, &expected);
        actual
    });
}

fn check_convolution(
    format: FloatFormat,
    [groups, inputs, outputs]: [usize; 3],
    window: &Window,
    extras: Extras,
) {
    let filter = Filter { groups, inputs, outputs, kernel: window.axes.map(|axis| axis.kernel) };
    let convolution = Convolution { filter, method: ConvMethod::Direct };
    let bits = weights(format, groups * inputs * outputs * filter.kernel.iter().product::<usize>());
    let (input, floats) = (input_for(window, groups * inputs), widened(format, &bits));
    let len =
        window.axes.iter().fold(window.batch * groups * outputs, |len, axis| len * axis.output);
    extras.apply(&vec![0.0; len], groups * outputs, |epilogue, _| {
        at_every_level(|cpu| {
            let convolve = |packed: FloatSlice<'_>| {
                let lens = [convolution.scratch_len(cpu, window, packed.format()), len];
                let [mut scratch, mut output] = lens.map(|len| vec![9.0; len]);
                convolution.run(cpu, window, &input, packed, epilogue, &mut scratch, &mut output);
                output
            };
            let (mut half, mut full) =
                (vec![0; convolution.packed_len(cpu)], vec![0.0; convolution.packed_len(cpu)]);
            convolution.pack_piece(cpu, 0, &bits, &mut half);
            convolution.pack(cpu, &floats, &mut full);
            let actual = convolve(slice(format, &half));
            assert_same(cpu, &actual, &convolve(FloatSlice::F32(&full)));
            actual
        });
    });
}

proptest! {
    #![proptest_config(cases(120))]

    #[test]
    fn products_match(
        format in sample::select(&FORMATS[..]),
        (rows, depth, columns) in (0..40_usize, 0..150_usize, prop_oneof![0..9_usize, 9..300_usize]),
        transposed: bool,
        extras in extras(),
    ) {
        extras.apply(&vec![0.0; rows * columns], columns, |epilogue, _| {
            check_product(format, [rows, depth, columns], &weights(format, depth * columns), transposed, epilogue);
        });
    }

    #[test]
    fn convolutions_match(
        format in sample::select(&FORMATS[..]),
        window in windows(),
        channels in sample::select(&[[1, 3, 17], [1, 33, 1], [3, 2, 5], [2, 32, 2], [2, 1, 40], [2, 0, 3]][..]),
        extras in extras(),
    ) {
        check_convolution(format, channels, &window, extras);
    }
}

#[test]
fn large_weights_match_and_are_widened_a_block_at_a_time() {
    let sizes @ [rows, depth, columns] = [31, 300, 1801];
    for format in FORMATS {
        assert!(gemm_scratch_len(&Cpu::serial(), sizes, format) < depth * columns / 4);
        let extras = Extras(true, true, tenrun_kernels::Unary::Gelu);
        extras.apply(&vec![0.0; rows * columns], columns, |epilogue, _| {
            check_product(format, sizes, &weights(format, depth * columns), false, epilogue);
        });
        check_convolution(format, [1, 40, 420], &three_by_three(1, [5, 7], 1), extras);
    }
}

#[test]
fn every_bit_pattern_is_multiplied_as_its_value() {
    let bits = Vec::from_iter(0..=u16::MAX);
    for (format, rows) in FORMATS.into_iter().flat_map(|format| [(format, 1), (format, 25)]) {
        check_product(format, [rows, 1, bits.len()], &bits, false, &Epilogue::default());
    }
}
