use proptest::prelude::*;
use proptest::sample;
use tenrun_kernels::{BatchedGemm, Epilogue, FloatSlice, Matrix, Unary, gemm, pack, packed_len};

use crate::support::{cases, check, noise};
use crate::unary::naive;

/// Which parts an epilogue has.
#[derive(Clone, Copy, Debug)]
pub struct Extras(pub bool, pub bool, pub Unary);

pub fn extras() -> impl Strategy<Value = Extras> {
    let clamp = Unary::Clamp { min: -0.5, max: 2.0 };
    let activations = vec![Unary::Identity, Unary::Relu, clamp, Unary::Gelu, Unary::Neg];
    (any::<[bool; 2]>(), sample::select(activations))
        .prop_map(|([bias, residual], activation)| Extras(bias, residual, activation))
}

impl Extras {
    /// Calls `test` with an epilogue, and what it makes of `sums` in rows of `columns`.
    pub fn apply(self, sums: &[f64], columns: usize, test: impl Fn(&Epilogue<'_>, &[f64])) {
        let (bias, residual) = (noise(columns, 7), noise(sums.len(), 8));
        let (bias, residual) = (self.0.then_some(&bias[..]), self.1.then_some(&residual[..]));
        let term = |values: Option<&[f32]>, at: usize| values.map_or(0.0, |it| f64::from(it[at]));
        let finish = |(at, sum)| naive(self.2, sum + term(bias, at % columns) + term(residual, at));
        let expected: Vec<_> = sums.iter().enumerate().map(finish).collect();
        test(&Epilogue { bias, residual, activation: self.2 }, &expected);
    }
}

/// The error allowed in a sum of `depth` products of values below one.
pub fn tolerance(depth: usize) -> f64 {
    (depth + 8) as f64 * 2e-7
}

fn product([left, right]: [Matrix<'_>; 2]) -> Vec<f64> {
    let at = |of: &Matrix<'_>, y, x| f64::from(of.values[y * of.strides[0] + x * of.strides[1]]);
    let dot = |y, x| (0..left.shape[1]).map(|k| at(&left, y, k) * at(&right, k, x)).sum();
    (0..left.shape[0]).flat_map(|y| (0..right.shape[1]).map(move |x| dot(y, x))).collect()
}

/// Rows, depth and columns.
pub fn sizes() -> impl Strategy<Value = [usize; 3]> {
    let size = || prop_oneof![4 => 0..20_usize, 2 => 20..140_usize, 1 => sample::select(&[1, 32, 64, 1100][..])];
    [size(), size(), size()].prop_filter("too large", |[m, k, n]| m * k.max(&8) * n < 1_000_000)
}

fn matrix(values: &[f32], rows: usize, columns: usize, transposed: bool) -> Matrix<'_> {
    if transposed {
        Matrix::row_major(values, columns, rows).transposed()
    } else {
        Matrix::row_major(values, rows, columns)
    }
}

proptest! {
    #![proptest_config(cases(300))]

    #[test]
    fn packed_products_match([rows, depth, columns] in sizes(), gap in 0..3_usize, transposed: bool, extras in extras()) {
        let (left, right) = (noise(rows * (depth + gap), 1), noise(depth * columns, 2));
        let left = Matrix { values: &left, shape: [rows, depth], strides: [depth + gap, 1] };
        let right = matrix(&right, depth, columns, transposed);
        extras.apply(&product([left, right]), columns, |epilogue, expected| {
            check(expected, tolerance(depth), |cpu| {
                let mut packed = vec![f32::NAN; packed_len(cpu, depth, columns)];
                let mut output = vec![f32::NAN; rows * columns];
                pack(cpu, right, &mut packed);
                gemm(cpu, left, FloatSlice::F32(&packed), columns, epilogue, &mut [], &mut output);
                output
            });
        });
    }

    #[test]
    fn batches_match([rows, depth, columns] in sizes(), count in 0..7_usize, transposed: bool, extras in extras()) {
        let (left, right) = (noise(count * rows * depth, 1), noise(count * depth * columns, 2));
        let operands = |index: usize| [
            matrix(&left[index * rows * depth..], rows, depth, false),
            matrix(&right[index * depth * columns..], depth, columns, transposed),
        ];
        let sums: Vec<_> = (0..count).flat_map(|index| product(operands(index))).collect();
        let batch = BatchedGemm { count, rows, depth, columns };
        extras.apply(&sums, columns, |epilogue, expected| {
            check(expected, tolerance(depth), |cpu| {
                let (mut scratch, mut output) = (vec![f32::NAN; batch.scratch_len(cpu)], vec![f32::NAN; sums.len()]);
                batch.run(cpu, &operands, epilogue, &mut scratch, &mut output);
                output
            });
        });
    }
}
