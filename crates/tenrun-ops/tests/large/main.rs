//! Operators against their definitions, at sizes that fill vectors and are shared among threads.

mod elementwise;
mod indexing;
mod reductions;
mod spectra;

use std::sync::{Arc, LazyLock};

use tenrun_graph::{Context, Operator, evaluate};
use tenrun_tensor::{DType, Tensor};
use tenrun_threads::ThreadPool;

/// Shapes with an axis to work along: long or short, and innermost or not.
const LINES: [([usize; 3], usize); 5] = [
    ([3, 2, 20_011], 2),
    ([90, 70, 5], 2),
    ([7, 21, 301], 1),
    ([3001, 3, 2], 0),
    ([2, 300, 67], 2),
];

fn bits(at: usize, seed: usize) -> u64 {
    let mixed = ((at + (seed << 20) + 1) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(32)
}

/// Whole numbers below `bound`.
fn noise(shape: &[usize], bound: usize, seed: usize) -> Tensor {
    Tensor::from_fn(shape, |at| (bits(at, seed) % bound as u64) as i64).unwrap()
}

/// Small numbers with many ties. Floats have a few NaNs.
fn tied(shape: &[usize], dtype: DType, seed: usize) -> Tensor {
    let least = if dtype.to_string().starts_with('u') { 0.0 } else { -50.0 };
    let number = |at| match bits(at, seed) % 30_000 {
        0..20 if dtype.is_float() => f64::NAN,
        other => (other % 100) as f64 + least,
    };
    Tensor::from_fn(shape, number).unwrap().cast(dtype).unwrap()
}

fn numbers(tensor: &Tensor) -> Vec<f64> {
    tensor.cast_to_vec().unwrap()
}

fn run_all(operator: impl Operator, inputs: &[&Tensor]) -> Vec<Tensor> {
    static POOL: LazyLock<Arc<ThreadPool>> = LazyLock::new(|| ThreadPool::oversubscribed(3));
    let [alone, shared] = [Context::serial(), Context::new(POOL.clone())]
        .map(|mut context| evaluate(&operator, inputs, &mut context).unwrap());
    alone.iter().zip(&shared).for_each(|(alone, shared)| assert_holds(alone, numbers(shared)));
    alone
}

fn run(operator: impl Operator, inputs: &[&Tensor]) -> Tensor {
    run_all(operator, inputs).remove(0)
}

#[track_caller]
fn assert_holds(actual: &Tensor, expected: impl IntoIterator<Item = f64>) {
    let (fact, expected) = (tenrun_graph::Fact::of(actual), Vec::from_iter(expected));
    assert_eq!(actual.len(), expected.len(), "{fact}");
    for (at, (actual, expected)) in numbers(actual).into_iter().zip(expected).enumerate() {
        let is_same = actual == expected || actual.is_nan() && expected.is_nan();
        assert!(is_same, "element {at} of {fact} is {actual}, not {expected}");
    }
}

/// The positions of each line along `axis`, in the order of a reduction's results.
fn lines(shape: &[usize], axis: usize) -> impl Iterator<Item = Vec<usize>> + use<> {
    let (len, inner) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    let line = move |at: usize| {
        (0..len).map(|step| (at / inner * len + step) * inner + at % inner).collect()
    };
    (0..shape.iter().product::<usize>() / len).map(line)
}
