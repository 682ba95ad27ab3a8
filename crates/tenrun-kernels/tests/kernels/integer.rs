use proptest::prelude::*;
use proptest::sample;
use tenrun_kernels::integer::{
    self, Combination, ConvPlan, Encoding, Input, Method, Operands, Output,
};
use tenrun_kernels::{Cpu, Epilogue, Filter, Pooling, Unary, Window, WindowAxis};

use crate::conv::{Tap, taps, three_by_three, windows};
use crate::support::{cases, check, noise};

/// How far from the exact number a result may be that was rounded once after `f32` arithmetic.
const HALF_STEP: f64 = 0.501;

fn encodings() -> impl Strategy<Value = Encoding> {
    (0.01..0.1_f32, any::<u8>(), any::<bool>()).prop_map(|(scale, zero_point, signed)| Encoding {
        scale,
        zero_point,
        signed,
    })
}

/// Half of the bytes are the lowest or the highest level, where sums saturate if any do.
fn bytes(len: usize, seed: u64, encoding: Encoding) -> Vec<u8> {
    let flip = if encoding.signed { 0x80 } else { 0 };
    noise(len, seed).iter().map(|x| (x * 256.0 + 128.0) as u8 ^ flip).collect()
}

fn level(byte: u8, encoding: Encoding) -> f64 {
    if encoding.signed { byte.cast_signed().into() } else { byte.into() }
}

fn centred(bytes: &[u8], encoding: Encoding) -> Vec<f64> {
    bytes.iter().map(|&byte| level(byte, encoding) - level(encoding.zero_point, encoding)).collect()
}

fn reals(bytes: &[u8], encoding: Encoding) -> Vec<f64> {
    centred(bytes, encoding).iter().map(|steps| steps * f64::from(encoding.scale)).collect()
}

/// Checks that `compute` writes the nearest byte for each of `exact`.
fn check_bytes(exact: &[f64], encoding: Encoding, compute: impl Fn(&Cpu, &mut [u8])) {
    // Tested in place, the flag is tainted for valgrind by the padding beside it.
    let least = if std::hint::black_box(encoding.signed) { -128.0 } else { 0.0 };
    let zero = level(encoding.zero_point, encoding);
    let unrounded =
        |real: &f64| (real / f64::from(encoding.scale) + zero).clamp(least, least + 255.0);
    check(&Vec::from_iter(exact.iter().map(unrounded)), HALF_STEP, |cpu| {
        let mut output = vec![0x55; exact.len()];
        compute(cpu, &mut output);
        output.iter().map(|&byte| level(byte, encoding) as f32).collect()
    });
}

/// A plan with its window and weights.
struct Case {
    filter: Filter,
    window: Window,
    weights: Vec<i16>,
    plan: ConvPlan,
    packed: Vec<u8>,
}

impl Case {
    fn new(
        method: Method,
        [groups, inputs, outputs]: [usize; 3],
        window: Window,
        reach: f32,
    ) -> Self {
        let filter =
            Filter { groups, inputs, outputs, kernel: window.axes.map(|axis| axis.kernel) };
        let len = filter.kernel.iter().product::<usize>() * groups * inputs * outputs;
        let reach = if method == Method::NarrowWords { reach.min(128.0) } else { reach };
        let weights: Vec<_> = noise(len, 2).iter().map(|x| (x * reach) as i16).collect();
        let plan = ConvPlan::new(filter, window.axes[2].dilation, method, &weights);
        let mut packed = vec![0x55; plan.packed_len()];
        plan.pack(&weights, &mut packed);
        Self { filter, window, weights, plan, packed }
    }

    fn input_len(&self) -> usize {
        pixels(&self.window) * self.filter.groups * self.filter.inputs
    }

    fn sums(&self, input: &[f64]) -> Vec<f64> {
        let Filter { groups, inputs, outputs, .. } = self.filter;
        let mut sums = Vec::new();
        for taps in taps(&self.window) {
            for (output, weights) in self.weights.chunks(taps.len() * inputs).enumerate() {
                let mut sum = 0.0;
                for (tap, weights) in taps.iter().zip(weights.chunks(inputs)) {
                    let Tap::Pixel(pixel) = tap else { continue };
                    let values = &input[(pixel * groups + output / outputs) * inputs..];
                    (0..inputs).for_each(|at| sum += values[at] * f64::from(weights[at]));
                }
                sums.push(sum);
            }
        }
        sums
    }

    fn run(&self, cpu: &Cpu, input: Input, scales: &[f32], epilogue: Epilogue, output: Output) {
        let operands =
            Operands { window: &self.window, input, packed: &self.packed, scales, epilogue };
        let mut scratch = noise(self.plan.scratch_len(cpu, &self.window), 9);
        self.plan.run(cpu, &operands, &mut scratch, output);
    }

    fn check_floats(&self, input: Input, expected: &[f64], tolerance: f64) {
        check(expected, tolerance, |cpu| {
            let mut output = vec![f32::NAN; expected.len()];
            self.run(cpu, input, &[1.0], Epilogue::default(), Output::Floats(&mut output));
            output
        });
    }

    /// Checks each kind of output for an input of bytes.
    fn check(&self, from: Encoding, to: Encoding) {
        let bytes = bytes(self.input_len(), 1, from);
        let (input, sums) = (Input::Bytes(&bytes, from), self.sums(&centred(&bytes, from)));
        check(&vec![0.0; sums.len()], 0.0, |cpu| {
            let mut output = vec![-1; sums.len()];
            self.run(cpu, input, &[1.0], Epilogue::default(), Output::Sums(&mut output));
            output.iter().zip(&sums).map(|(&sum, exact)| (f64::from(sum) - exact) as f32).collect()
        });

        let channels = self.filter.groups * self.filter.outputs;
        let largest =
            sums.iter().fold(1.0, |most: f64, sum| most.max(sum.abs())) as f32 * from.scale;
        let scales: Vec<_> = noise(channels, 3).iter().map(|x| (x + 2.0) * 3.0 / largest).collect();
        let (bias, residual) = (noise(channels, 4), noise(sums.len(), 5));
        let real = |at: usize| {
            sums[at] * f64::from(from.scale * scales[at % channels])
                + f64::from(bias[at % channels])
        };
        let activation = Unary::Clamp { min: -1.0, max: 6.0 };
        let epilogue = Epilogue { bias: Some(&bias), residual: None, activation };
        let clamped: Vec<_> = (0..sums.len()).map(|at| real(at).clamp(-1.0, 6.0)).collect();
        check_bytes(&clamped, to, |cpu, output| {
            self.run(cpu, input, &scales, epilogue, Output::Bytes(output, to))
        });

        let how = Combination {
            multiplies: false,
            inputs: [to, from],
            bounds: (-2.0, 9.0),
            output: from,
        };
        let others = self::bytes(sums.len(), 6, from);
        check(&vec![0.0; sums.len()], 0.0, |cpu| {
            let [mut own, mut apart, mut together] = [0x55; 3].map(|stale| vec![stale; sums.len()]);
            self.run(cpu, input, &scales, epilogue, Output::Bytes(&mut own, to));
            integer::combine(cpu, &how, &own, &others, &mut apart);
            self.run(cpu, input, &scales, epilogue, Output::Combined(&mut together, &how, &others));
            together.iter().zip(apart).map(|(&it, apart)| f32::from(it ^ apart)).collect()
        });

        let epilogue = Epilogue { residual: Some(&residual), activation: Unary::Tanh, ..epilogue };
        let bent: Vec<_> =
            (0..sums.len()).map(|at| (real(at) + f64::from(residual[at])).tanh()).collect();
        check(&bent, 1e-5, |cpu| {
            let mut output = vec![f32::NAN; bent.len()];
            self.run(cpu, input, &scales, epilogue, Output::Floats(&mut output));
            output
        });
    }
}

fn pixels(window: &Window) -> usize {
    window.axes.iter().fold(window.batch, |count, axis| count * axis.input)
}

fn methods() -> impl Strategy<Value = Method> {
    sample::select(
        &[
            Method::Words,
            Method::NarrowWords,
            Method::Quads,
            Method::Octets,
            Method::BytePairs { blocks: 1 },
            Method::BytePairs { blocks: 2 },
            Method::BytePairs { blocks: 4 },
        ][..],
    )
}

/// From weights that never need splitting to those that always do.
fn reaches() -> impl Strategy<Value = f32> {
    sample::select(&[10.0, 50.0, 128.0, 256.0][..])
}

proptest! {
    #![proptest_config(cases(16))]

    /// Where there is a matrix unit, these are large enough for it.
    #[test]
    fn large_layers_are_exact(
        reach in reaches(), groups in 1..3_usize, inputs in 48..140_usize, outputs in 171..240_usize,
        side in 3..13_usize, kernel in 1..3_usize, from in encodings(), to in encodings(),
    ) {
        let axis = WindowAxis { input: side, output: side, kernel, padding: kernel / 2, ..WindowAxis::UNIT };
        let window = Window { batch: 1, axes: [WindowAxis::UNIT, axis, WindowAxis { kernel: 1, padding: 0, ..axis }] };
        Case::new(Method::Quads, [groups, inputs, outputs], window, reach).check(from, to);
    }

    /// The matrix unit reads runs of whole registers where they lie, gaps and all.
    #[test]
    fn layers_of_whole_registers_are_exact(
        reach in reaches(), groups in 1..3_usize, batch in 1..3_usize, sides in (1..9_usize, 3..40_usize),
        kernel in sample::select(&[1, 3][..]), stride in prop_oneof![3 => Just(1), 1 => Just(2_usize)],
        from in encodings(), to in encodings(),
    ) {
        let axis = |side: usize| WindowAxis {
            input: side, output: side.div_ceil(stride), kernel, stride, padding: kernel / 2, ..WindowAxis::UNIT
        };
        let window = Window { batch, axes: [WindowAxis::UNIT, axis(sides.0), axis(sides.1)] };
        Case::new(Method::Quads, [groups, 64, 140 / kernel], window, reach).check(from, to);
    }
}

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn products_are_exact(
        method in methods(), reach in reaches(), rows in 0..160_usize, columns in 1..150_usize,
        depth in prop_oneof![1..70_usize, Just(64)], from in encodings(), to in encodings(),
    ) {
        Case::new(method, [1, depth, columns], Window::of_rows(rows), reach).check(from, to);
    }

    #[test]
    fn convolutions_are_exact(
        method in methods(), reach in reaches(), window in windows(),
        channels in (1..3_usize, 1..20_usize, 1..20_usize), from in encodings(), to in encodings(),
    ) {
        Case::new(method, channels.into(), window, reach).check(from, to);
    }

    /// With AVX2, these have the sizes that are multiplied crosswise.
    #[test]
    fn words_in_whole_quads_are_exact(
        method in sample::select(&[Method::Words, Method::NarrowWords][..]),
        window in prop_oneof![(0..20_usize).prop_map(Window::of_rows), (1..6_usize).prop_map(|side| three_by_three(1, [2, side], 1))],
        (groups, quads, outputs) in (1..3_usize, 14..24_usize, 30..60_usize),
        from in encodings(), to in encodings(),
    ) {
        Case::new(method, [groups, 4 * quads, outputs], window, 256.0).check(from, to);
    }

    #[test]
    fn depthwise_convolutions_are_exact(
        mut window in windows(), channels in 1..90_usize, from in encodings(), to in encodings(),
        is_tall in any::<bool>(), is_square in any::<bool>(),
    ) {
        window.axes[0].kernel = 1;
        if is_square {
            window.axes[1..].iter_mut().for_each(|axis| axis.kernel = 3);
        }
        if is_tall {
            window.axes.swap(1, 2);
        }
        Case::new(Method::Depthwise, [channels, 1, 1], window, 256.0).check(from, to);
        if is_square {
            Case::new(Method::DepthwiseQuads, [channels, 1, 1], window, 128.0).check(from, to);
        }
    }

    #[test]
    fn sums_of_levels_match(
        outer in 0..4_usize, len in 0..600_usize, from in encodings(),
        inner in prop_oneof![Just(1), 0..150_usize],
    ) {
        let bytes = bytes(outer * len * inner, 1, from);
        let reals = reals(&bytes, from);
        let sum = |at: usize| (0..len).map(|row| reals[(at / inner * len + row) * inner + at % inner]).sum::<f64>();
        let means = Vec::from_iter((0..outer * inner).map(|at| sum(at) / (len + 1) as f64));
        check(&means, 2e-6, |cpu| {
            let mut output = vec![f32::NAN; means.len()];
            integer::sum(cpu, [outer, len, inner], (&bytes, from), len + 1, &mut output);
            output
        });
    }

    #[test]
    fn convolutions_take_16_bit_levels(window in windows(), channels in (1..3_usize, 1..12_usize, 1..20_usize)) {
        let case = Case::new(Method::Words, channels.into(), window, 128.0);
        let words: Vec<_> = noise(case.input_len(), 1).iter().map(|x| (x * 4e4) as i16).collect();
        let sums = case.sums(&Vec::from_iter(words.iter().map(|&word| f64::from(word))));
        case.check_floats(Input::Words(&words, 1.0), &sums, 0.0);
    }

    #[test]
    fn rounded_floats_have_levels_for_each_row(
        method in methods(), reach in reaches(), rows in 1..160_usize,
        (depth, columns) in prop_oneof![4 => (2..100_usize, 1..80_usize), 1 => Just((100, 90))],
    ) {
        let case = Case::new(method, [1, depth, columns], Window::of_rows(rows), reach);
        let (mut floats, mut rounded) = (Vec::new(), Vec::new());
        for row in 0..rows {
            let (scale, zero) = (1.0 / (1 << (row % 4)) as f32, (row * 37 % 256) as f32);
            let inner = noise(depth - 2, row as u64).into_iter().map(|x| (x * 127.0 + 127.0).floor() + 0.25);
            for level in [0.0, 255.0].into_iter().chain(inner) {
                floats.push((level - zero) * scale);
                rounded.push(f64::from((level.floor() - zero) * scale));
            }
        }
        case.check_floats(Input::RoundedFloats(&floats), &case.sums(&rounded), 0.5);
        check(&rounded, 1e-4, |cpu| {
            let mut output = vec![f32::NAN; floats.len()];
            integer::round_rows(cpu, depth, &floats, &mut output);
            output
        });
    }

    #[test] fn conversions_match_their_definitions(len in prop_oneof![0..100_usize, Just(40_001)], encoding in encodings()) {
        let mut floats: Vec<_> = noise(len, 1).iter().map(|x| x * 12.0).collect();
        floats.extend([1e30, f32::NEG_INFINITY]);
        let exact: Vec<_> = floats.iter().map(|&x| f64::from(x)).collect();
        check_bytes(&exact, encoding, |cpu, output| integer::quantize(cpu, &floats, encoding, output));
        let words: Vec<_> = exact.iter().map(|x| ((x * 4096.0).round_ties_even() - 7.0).clamp(-32768.0, 32767.0)).collect();
        check(&words, 0.0, |cpu| {
            let mut output = vec![0; words.len()];
            integer::quantize_words(cpu, &floats, 1.0 / 4096.0, -7, &mut output);
            output.into_iter().map(f32::from).collect()
        });
        let extremes = [f64::min, f64::max].map(|pick| exact[..len].iter().copied().fold(0.0, pick));
        check(&extremes, 0.0, |cpu| <[f32; 2]>::from(integer::range(cpu, &floats[..len])).into());
        let bytes = bytes(len, 2, encoding);
        check(&reals(&bytes, encoding), 0.0, |cpu| {
            let mut output = vec![f32::NAN; len];
            integer::dequantize(cpu, &bytes, encoding, &mut output);
            output
        });
    }

    #[test]
    fn sums_and_products_are_rounded_once(
        len in 1..300_usize, repeats in prop_oneof![Just(1), 1..200_usize], multiplies in any::<bool>(),
        inputs in [encodings(), encodings()], output in encodings(),
    ) {
        let (left, right) = (bytes(len * repeats, 1, inputs[0]), bytes(len, 2, inputs[1]));
        let pairs = reals(&left, inputs[0]).into_iter().zip(reals(&right, inputs[1]).into_iter().cycle());
        let exact: Vec<_> = pairs.map(|(a, b)| if multiplies { a * b } else { a + b }.clamp(-2.0, 9.0)).collect();
        let how = Combination { multiplies, inputs, bounds: (-2.0, 9.0), output };
        check_bytes(&exact, output, |cpu, output| integer::combine(cpu, &how, &left, &right, output));
    }

    #[test]
    fn pools_are_rounded_once(window in windows(), channels in prop_oneof![3 => 1..40_usize, 1 => 64..140_usize], from in encodings(), to in encodings()) {
        let input = bytes(pixels(&window) * channels, 1, from);
        let (reals, mut greatest, mut means) = (reals(&input, from), Vec::new(), Vec::new());
        for (taps, channel) in taps(&window).flat_map(|taps| (0..channels).map(move |at| (taps.clone(), at))) {
            let value = |tap| if let Tap::Pixel(pixel) = tap { Some(reals[pixel * channels + channel]) } else { None };
            let values: Vec<_> = taps.into_iter().filter_map(value).collect();
            greatest.push(values.iter().copied().fold(f64::NEG_INFINITY, f64::max));
            // The mean of nothing is NaN, which gives the lowest level.
            means.push((values.iter().sum::<f64>() / values.len() as f64).max(f64::NEG_INFINITY));
        }
        for (pooling, exact, to) in [(Pooling::Max, greatest, from), (Pooling::Average, means, to)] {
            check_bytes(&exact, to, |cpu, output| integer::pool(cpu, pooling, &window, channels, (&input, from), (output, to)));
        }
    }
}

#[test]
fn sums_of_16_bit_levels_outgrow_32_bits() {
    let mut case = Case::new(Method::Words, [1, 1000, 1], Window::of_rows(1), 1.0);
    case.plan.pack(&[-255; 1000], &mut case.packed);
    case.check_floats(Input::Words(&[i16::MIN; 1000], 1.0), &[32768.0 * 255.0 * 1000.0], 0.0);
}

#[test]
fn a_row_of_floats_keeps_its_own_scale_and_its_nan() {
    let mut case = Case::new(Method::Words, [1, 1, 1], Window::of_rows(4), 1.0);
    case.plan.pack(&[2], &mut case.packed);
    let floats = [0.0, f32::NAN, 255.0 * 1024.0, 255.0 / 1024.0];
    case.check_floats(Input::RoundedFloats(&floats), &floats.map(|x| f64::from(2.0 * x)), 0.0);
}

#[test]
fn halves_go_to_even_and_nan_to_the_lowest_level() {
    let encoding = Encoding { scale: 2.0, zero_point: 3, signed: false };
    check_bytes(&[0.0, 4.0, 0.0, -4.0, -6.0], encoding, |cpu, output| {
        integer::quantize(cpu, &[1.0, 3.0, -1.0, -3.0, f32::NAN], encoding, output);
    });
}

#[test]
fn every_byte_finds_its_entry() {
    let entry = |byte: u8| byte.wrapping_mul(167).wrapping_add(13);
    let table = std::array::from_fn(|byte| entry(byte as u8));
    let input = Vec::from_iter((0..1000).map(|at| (at * 7) as u8));
    let expected = Vec::from_iter(input.iter().map(|&byte| f64::from(entry(byte))));
    check(&expected, 0.0, |cpu| {
        let mut output = vec![0; input.len()];
        integer::look_up(cpu, &table, &input, &mut output);
        output.into_iter().map(f32::from).collect()
    });
}
