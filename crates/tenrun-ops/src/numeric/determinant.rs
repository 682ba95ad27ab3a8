use tenrun_tensor::Interrupt;

use crate::support::*;

/// The determinant of each square matrix in the last two axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Determinant;

/// Gaussian elimination with partial pivoting, which uses the matrix up.
fn eliminate(matrix: &mut [f64], size: usize) -> Result<f64> {
    let mut determinant = 1.0;
    for column in 0..size {
        Interrupt::check()?;
        let (top, below) = matrix[column * size..].split_at_mut(size);
        let largest = below.chunks_exact_mut(size).max_by_key(|row| sort_key(row[column].abs()));
        if let Some(row) =
            largest.filter(|row| sort_key(row[column].abs()) > sort_key(top[column].abs()))
        {
            top.swap_with_slice(row);
            determinant = -determinant;
        }
        if top[column] == 0.0 {
            return Ok(0.0);
        }
        determinant *= top[column];
        for row in below.chunks_exact_mut(size) {
            let factor = row[column] / top[column];
            row[column..].iter_mut().zip(&top[column..]).for_each(|(y, x)| *y -= factor * x);
        }
    }
    Ok(determinant)
}

impl Operator for Determinant {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        let is_square = axis_size(x, -2)?.may_equal(axis_size(x, -1)?);
        ensure!(
            is_square && x.dtype.is_float(),
            "a determinant takes square matrices of floats, not {x}"
        );
        Ok(vec![replace_axis(&replace_axis(x, -1, &[])?, -1, &[])?])
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        axis.kept_if(true)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let size = inputs[0].shape()[inputs[0].rank() - 1];
        let mut matrices = inputs[0].cast(DType::F64)?;
        let mut results = context.allocate(DType::F64, outputs[0].shape())?;
        for (at, result) in results.as_mut_slice()?.iter_mut().enumerate() {
            *result =
                eliminate(&mut matrices.as_mut_slice()?[at * size * size..][..size * size], size)?;
        }
        Ok(results.cast_into(&mut outputs[0])?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn swapped_rows_change_the_sign() {
        let matrices =
            tensor(&[3, 2, 2], [0f32, 1.0, 2.0, 3.0, 4.0, 1.0, 2.0, 3.0, 0.0, 1.0, 0.0, 2.0]);
        assert_close(&run(Determinant, &[matrices]), &[-2f32, 10.0, 0.0].into());
        assert_eq!(run(Determinant, &[counting(&[0, 0])]), Tensor::scalar(1f32));
    }
}
