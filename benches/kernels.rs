//! The speed of each kernel, on one thread and on all: `cargo bench -p tenrun-kernels`.
//!
//! For products and convolutions an "element" is one floating-point operation of the direct method.

#![allow(unsafe_code, reason = "the peak of a level that fearless_simd lacks")]

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use criterion::{BatchSize, Criterion, SamplingMode, Throughput};
use fearless_simd::Level;
use fearless_simd::prelude::*;
use tenrun_kernels::{
    BatchedGemm, Binary, ConvMethod, Convolution, Cpu, Epilogue, Filter, FloatFormat, FloatSlice,
    Matrix, Normalization, Pooling, Unary, Window, WindowAxis,
};

/// Values that start on a cache line, as a tensor's do.
fn buffer(len: usize) -> &'static mut [f32] {
    let values =
        Vec::from_iter((0..len + 16).map(|at| (at * 7919 % 1000) as f32 / 1e3 - 0.5)).leak();
    let start = values.as_ptr().align_offset(64);
    &mut values[start..start + len]
}

fn square_window(input: usize, kernel: usize, stride: usize) -> Window {
    let output = input.div_ceil(stride);
    let axis = WindowAxis { input, output, kernel, stride, dilation: 1, padding: kernel / 2 };
    Window { batch: 1, axes: [WindowAxis::UNIT, axis, axis] }
}

struct Bench<'a> {
    criterion: &'a mut Criterion,
    cpu: &'a Cpu<'a>,
}

impl Bench<'_> {
    fn measure(&mut self, name: &str, elements: usize, mut run: impl FnMut(&Cpu)) {
        let mut group = self.criterion.benchmark_group(format!("{} threads", self.cpu.threads()));
        group.throughput(Throughput::Elements(elements as u64));
        group.bench_function(name, |bencher| bencher.iter(|| run(self.cpu)));
    }

    fn products(&mut self) {
        let epilogue = Epilogue::default();
        let generation = [1, 8, 24, 32, 128].map(|rows| [rows, 2048, 8192]);
        let others = [[1024; 3], [128, 384, 1536], [1, 2048, 1000], [4096, 256, 2]];
        for sizes @ [rows, depth, columns] in others.into_iter().chain(generation) {
            let left = Matrix::row_major(&*buffer(rows * depth), rows, depth);
            let floats = buffer(tenrun_kernels::packed_len(self.cpu, depth, columns));
            // The bits of a normal number in either format.
            let halves = bytemuck::cast_slice_mut(buffer(floats.len() / 2));
            halves.fill(0x3555);
            let output = buffer(rows * columns);
            for packed in
                [FloatSlice::F32(floats), FloatSlice::F16(halves), FloatSlice::BF16(halves)]
            {
                let scratch =
                    buffer(tenrun_kernels::gemm_scratch_len(self.cpu, sizes, packed.format()));
                let name = format!("gemm {rows}x{depth}x{columns} {:?}", packed.format());
                self.measure(&name, 2 * rows * depth * columns, |cpu| {
                    tenrun_kernels::gemm(cpu, left, packed, columns, &epilogue, scratch, output);
                });
            }
        }
        let batch = BatchedGemm { count: 12, rows: 128, depth: 64, columns: 128 };
        let (heads, scores) = (&*buffer(12 * 128 * 64), buffer(12 * 128 * 128));
        let scratch = buffer(batch.scratch_len(self.cpu));
        let head = |index: usize| Matrix::row_major(&heads[index * 128 * 64..], 128, 64);
        self.measure("attention scores", 2 * 64 * scores.len(), |cpu| {
            batch.run(
                cpu,
                &|index| [head(index), head(index).transposed()],
                &epilogue,
                scratch,
                scores,
            );
        });
    }

    fn convolutions(&mut self) {
        use ConvMethod::*;
        // The input's side, groups, inputs and outputs of a group, the kernel's side, the stride.
        let cases = [
            (Direct, [224, 1, 3, 64, 7, 2]),
            (Direct, [112, 1, 16, 96, 1, 1]),
            (Direct, [56, 1, 64, 64, 3, 1]),
            (Winograd2, [56, 1, 64, 64, 3, 1]),
            (Winograd4, [56, 1, 64, 64, 3, 1]),
            (Depthwise, [56, 144, 1, 1, 3, 1]),
            (Depthwise, [28, 240, 1, 1, 5, 2]),
        ];
        for (method, sizes @ [side, groups, inputs, outputs, taps, stride]) in cases {
            let filter = Filter { groups, inputs, outputs, kernel: [1, taps, taps] };
            let (convolution, window) =
                (Convolution { filter, method }, square_window(side, taps, stride));
            let input = buffer(side * side * groups * inputs);
            let output = buffer(side.div_ceil(stride).pow(2) * groups * outputs);
            let packed = FloatSlice::F32(buffer(convolution.packed_len(self.cpu)));
            let scratch = buffer(convolution.scratch_len(self.cpu, &window, FloatFormat::F32));
            let epilogue = Epilogue {
                bias: Some(buffer(groups * outputs)),
                residual: None,
                activation: Unary::Relu,
            };
            self.measure(
                &format!("{method:?} {sizes:?}"),
                2 * output.len() * inputs * taps * taps,
                |cpu| {
                    convolution.run(cpu, &window, input, packed, &epilogue, scratch, output);
                },
            );
        }
    }

    fn memory_bound(&mut self) {
        const SIDE: usize = 512;
        const LEN: usize = SIDE * SIDE;
        let (input, output, shape) = (&*buffer(LEN), buffer(LEN), [SIDE, SIDE]);
        for function in [Unary::Relu, Unary::Silu, Unary::Gelu] {
            self.measure(&format!("{function:?}"), LEN, |cpu| {
                tenrun_kernels::unary(cpu, function, Some(input), output)
            });
        }
        let row = &input[..SIDE];
        self.measure("add a row", LEN, |cpu| {
            tenrun_kernels::binary(
                cpu,
                Binary::Add,
                Some((input, &shape)),
                (row, &[SIDE]),
                output,
                &shape,
            );
        });
        self.measure("softmax", LEN, |cpu| {
            tenrun_kernels::softmax(cpu, false, [SIDE, SIDE, 1], Some(input), output)
        });
        let layer = Normalization {
            len: SIDE,
            centred: true,
            epsilon: 1e-5,
            scale: Some(row),
            bias: Some(row),
        };
        self.measure("layer norm", LEN, |cpu| layer.run(cpu, Some(input), output));
        self.measure("max pool", LEN, |cpu| {
            tenrun_kernels::pool(
                cpu,
                Pooling::Max,
                &square_window(64, 3, 2),
                64,
                input,
                &mut output[..LEN / 4],
            );
        });
        let (source, mut target) = (vec![1; 4 * LEN], vec![0; 4 * LEN]);
        self.measure("transpose", LEN, |cpu| {
            tenrun_kernels::strided_copy(
                cpu,
                4,
                &shape,
                &source,
                0,
                &[1, SIDE as isize],
                &mut target,
                0,
                &[SIDE, 1],
            );
        });
    }

    /// Multiply-adds that touch no memory: what no product can beat.
    fn peak(&mut self) {
        const TURNS: usize = 10_000;
        #[inline(always)]
        fn spin<S: Simd>(simd: S) {
            let factor = S::f32s::splat(simd, black_box(0.5));
            let mut sums = black_box([factor; 12]);
            for _ in 0..TURNS {
                for sum in &mut sums {
                    *sum = sum.mul_add(factor, factor);
                }
            }
            black_box(sums);
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx512f")]
        fn spin_on_skylake() {
            use std::arch::x86_64::{_mm512_fmadd_ps, _mm512_set1_ps};
            let factor = _mm512_set1_ps(black_box(0.5));
            let mut sums = black_box([factor; 12]);
            for _ in 0..TURNS {
                for sum in &mut sums {
                    *sum = _mm512_fmadd_ps(*sum, factor, factor);
                }
            }
            black_box(sums);
        }
        let (level, lanes) = (Level::new(), self.cpu.isa().lanes());
        self.measure("peak", 2 * 12 * TURNS * lanes * self.cpu.threads(), |cpu| {
            cpu.for_each_index(cpu.threads(), &|_| match cpu.isa() {
                #[cfg(target_arch = "x86_64")]
                tenrun_kernels::Isa::Avx2 => level.as_avx2().into_iter().for_each(|simd| {
                    simd.vectorize(
                        #[inline(always)]
                        || spin(simd),
                    )
                }),
                #[cfg(target_arch = "x86_64")]
                // SAFETY: this level is only chosen where the CPU has it.
                tenrun_kernels::Isa::Skylake => unsafe { spin_on_skylake() },
                _ => fearless_simd::dispatch!(level, simd => spin(simd)),
            });
        });
    }

    /// Times a job that ends only once every thread has joined it. Workers spin for a while after a
    /// job and then sleep, so it is timed both straight after the last job and after a pause.
    fn waking(&mut self) {
        /// Far longer than either pool's workers spin.
        const PAUSE: Duration = Duration::from_millis(5);
        let (cpu, threads) = (self.cpu, self.cpu.threads());
        if threads == 1 {
            return;
        }
        let meet = |arrived: &AtomicUsize| {
            arrived.fetch_add(1, Relaxed);
            while arrived.load(Relaxed) < threads {
                std::hint::spin_loop();
            }
        };
        // The caller is one of the threads in both pools.
        let rayon = rayon_core::ThreadPoolBuilder::new().num_threads(threads - 1).build();
        let rayon = rayon.expect("threads can be started");
        let on_tenrun = |arrived: &AtomicUsize| cpu.for_each_index(threads, &|_| meet(arrived));
        let on_rayon = |arrived: &AtomicUsize| {
            rayon.in_place_scope(|scope| {
                scope.spawn_broadcast(|_, _| meet(arrived));
                meet(arrived);
            });
        };
        let mut group = self.criterion.benchmark_group(format!("wake {threads} threads"));
        group.sampling_mode(SamplingMode::Flat);
        for (pool, job) in [("tenrun", &on_tenrun as &dyn Fn(&AtomicUsize)), ("rayon", &on_rayon)] {
            group.bench_function(format!("{pool}, spinning"), |bencher| {
                bencher.iter(|| job(&AtomicUsize::new(0)));
            });
            group.bench_function(format!("{pool}, sleeping"), |bencher| {
                let pause = || std::thread::sleep(PAUSE);
                bencher.iter_batched(
                    pause,
                    |()| job(&AtomicUsize::new(0)),
                    BatchSize::PerIteration,
                );
            });
        }
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let pool = tenrun_threads::ThreadPool::shared();
    let mut cpus = vec![Cpu::serial(), Cpu::new(&pool)];
    cpus.dedup_by_key(|cpu| cpu.threads());
    for cpu in &cpus {
        let mut bench = Bench { criterion: &mut criterion, cpu };
        bench.peak();
        bench.products();
        bench.convolutions();
        bench.memory_bound();
        bench.waking();
    }
    criterion.final_summary();
}
