use crate::support::*;

/// The inverse of each square matrix in the last two axes. That of a singular one is not finite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inverse;

/// Gauss-Jordan elimination with partial pivoting. It turns `matrix` into the identity, and does
/// the same to `result`, which starts as zeros.
fn invert(matrix: &mut [f64], result: &mut [f64], size: usize) -> Result<()> {
    result.iter_mut().step_by(size + 1).for_each(|one| *one = 1.0);
    for column in 0..size {
        let pivot = (column..size).max_by_key(|row| sort_key(matrix[row * size + column].abs()));
        let (own, pivot) = (column * size, pivot.unwrap_or(column) * size);
        let divisor = matrix[pivot + column];
        for at in 0..size {
            for side in [&mut *matrix, &mut *result] {
                side.swap(own + at, pivot + at);
                side[own + at] /= divisor;
            }
        }
        for row in (0..size * size).step_by(size).filter(|&row| row != own) {
            let factor = matrix[row + column];
            for side in [&mut *matrix, &mut *result] {
                (0..size).for_each(|at| side[row + at] -= factor * side[own + at]);
            }
            pace(2 * size)?;
        }
        pace(size)?;
    }
    Ok(())
}

impl Operator for Inverse {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        let is_square = axis_size(x, -2)?.may_equal(axis_size(x, -1)?);
        ensure!(
            is_square && x.dtype.is_float(),
            "an inverse takes square matrices of floats, not {x}"
        );
        Ok(vec![x.clone()])
    }

    keeps_apart!(|_, axis| axis.kept_if(!axis.is(-1) && !axis.is(-2)));

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let size = inputs[0].shape()[inputs[0].rank() - 1];
        let mut matrices = inputs[0].cast(DType::F64)?;
        let mut results = Tensor::zeros(DType::F64, inputs[0].shape())?;
        let matrices = matrices.as_mut_slice()?.chunks_mut(size * size);
        for (matrix, result) in matrices.zip(results.as_mut_slice()?.chunks_mut(size * size)) {
            invert(matrix, result, size)?;
        }
        Ok(results.cast_into(&mut outputs[0])?)
    }
}
