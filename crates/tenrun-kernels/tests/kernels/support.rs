use std::sync::{Arc, LazyLock};

use proptest::test_runner::{Config, RngSeed};
use tenrun_kernels::{Cpu, Isa};
use tenrun_threads::ThreadPool;

/// Every run draws the same cases. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` ask for others.
pub fn cases(cases: u32) -> Config {
    Config { cases, failure_persistence: None, rng_seed: RngSeed::Fixed(0), ..Config::default() }
}

/// Repeatable values between -1 and 1.
pub fn noise(len: usize, seed: u64) -> Vec<f32> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let next = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    (0..len).map(next).collect()
}

/// The index along each axis of element `flat` of a row-major array.
pub fn unravel(mut flat: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (at, len) in index.iter_mut().zip(shape).rev() {
        (*at, flat) = (flat % len, flat / len);
    }
    index
}

/// What `compute` gives with each instruction set, having checked that threads change no bit.
pub fn at_every_level(compute: impl Fn(&Cpu) -> Vec<f32>) -> Vec<(Isa, Vec<f32>)> {
    static POOL: LazyLock<Arc<ThreadPool>> = LazyLock::new(|| ThreadPool::oversubscribed(3));
    let at_level = |&isa: &Isa| {
        let alone = compute(&Cpu::serial().with_isa(isa));
        let shared = compute(&Cpu::new(&POOL).with_isa(isa));
        let same = |(a, b): (&f32, &f32)| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
        assert!(alone.iter().zip(&shared).all(same), "{isa}: threads changed the result");
        (isa, alone)
    };
    Isa::available().iter().map(at_level).collect()
}

/// Checks `compute` against `expected` at every level, to within `tolerance`.
pub fn check(expected: &[f64], tolerance: f64, compute: impl Fn(&Cpu) -> Vec<f32>) {
    for (isa, actual) in at_every_level(compute) {
        assert_eq!(actual.len(), expected.len());
        for (index, (&actual, &expected)) in actual.iter().zip(expected).enumerate() {
            let close = (f64::from(actual) - expected).abs() <= tolerance;
            let same = actual == expected as f32 || actual.is_nan() && expected.is_nan();
            assert!(close || same, "{isa}: element {index} is {actual}, not {expected}");
        }
    }
}
