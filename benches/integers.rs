//! The speed of the integer kernels: `cargo bench -p tenrun-kernels --bench integers`.
//!
//! For layers an "element" is one multiplication or addition of the direct method.

use criterion::{Criterion, Throughput};
use tenrun_kernels::integer::{self, Combination, ConvPlan, Encoding, Input, Operands, Output};
use tenrun_kernels::{Cpu, Epilogue, Filter, Window, WindowAxis};

const LEVELS: Encoding = Encoding { scale: 0.1, zero_point: 3, signed: false };

/// A name, the side of the image and of the kernel, and groups, inputs and outputs.
const LAYERS: &[(&str, usize, usize, [usize; 3])] = &[
    ("dense", 12, 1, [1, 384, 1536]),
    ("one row", 1, 1, [1, 2048, 1000]),
    ("shallow 1x1", 112, 1, [1, 16, 96]),
    ("first 3x3", 112, 3, [1, 3, 32]),
    ("3x3", 28, 3, [1, 128, 128]),
    ("depthwise", 56, 3, [144, 1, 1]),
];

fn bytes(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at * 7919 % 251) as u8).collect()
}

fn layers(criterion: &mut Criterion, cpu: &Cpu, reach: i16) {
    let mut group =
        criterion.benchmark_group(format!("{} threads, weights to {reach}", cpu.threads()));
    for &(name, side, kernel, [groups, inputs, outputs]) in LAYERS {
        let filter = Filter { groups, inputs, outputs, kernel: [1, kernel, kernel] };
        let axis = WindowAxis {
            input: side,
            output: side,
            kernel,
            padding: kernel / 2,
            ..WindowAxis::UNIT
        };
        let window = &Window { batch: 1, axes: [WindowAxis::UNIT, axis, axis] };
        let weights = bytes(groups * outputs * kernel * kernel * inputs);
        let weights = Vec::from_iter(weights.iter().map(|&it| i16::from(it) % (2 * reach) - reach));
        let plan = ConvPlan::for_bytes(cpu, filter, 1, &weights);
        let packed = &mut vec![0; plan.packed_len()];
        plan.pack(&weights, packed);
        let [input, mut output] =
            [inputs, outputs].map(|channels| bytes(side * side * groups * channels));
        let (input, epilogue) = (Input::Bytes(&input, LEVELS), Epilogue::default());
        let operands = Operands { window, input, packed, scales: &[1e-3], epilogue };
        let mut scratch = vec![0.0; plan.scratch_len(cpu, window)];
        group.throughput(Throughput::Elements((2 * side * side * weights.len()) as u64));
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                plan.run(cpu, &operands, &mut scratch, Output::Bytes(&mut output, LEVELS))
            });
        });
    }
}

fn elementwise(criterion: &mut Criterion, cpu: &Cpu) {
    const LEN: usize = 1 << 18;
    let (input, mut output, mut floats) = (bytes(LEN), bytes(LEN), vec![0.0; LEN]);
    let sum =
        Combination { multiplies: false, inputs: [LEVELS; 2], bounds: (0.0, 6.0), output: LEVELS };
    let mut group = criterion.benchmark_group(format!("{} threads, bytes", cpu.threads()));
    group.throughput(Throughput::Elements(LEN as u64));
    let mut measure = |name: &str, run: &mut dyn FnMut()| {
        group.bench_function(name, |bencher| bencher.iter(&mut *run));
    };
    measure("dequantize", &mut || integer::dequantize(cpu, &input, LEVELS, &mut floats));
    measure("quantize", &mut || integer::quantize(cpu, &floats, LEVELS, &mut output));
    measure("add", &mut || integer::combine(cpu, &sum, &input, &input, &mut output));
    measure("look up", &mut || integer::look_up(cpu, &[7; 256], &input, &mut output));
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let pool = tenrun_threads::ThreadPool::shared();
    let shared = Some(Cpu::new(&pool)).filter(|cpu| cpu.threads() > 1);
    for cpu in [Cpu::serial()].iter().chain(&shared) {
        layers(&mut criterion, cpu, 24);
        layers(&mut criterion, cpu, 125);
        elementwise(&mut criterion, cpu);
    }
    criterion.final_summary();
}
