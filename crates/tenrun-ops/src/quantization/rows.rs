use tenrun_kernels::integer::round_rows;

use crate::support::*;

/// Takes `[x]` in `float32`, and rounds each row to the nearest of 256 levels that span it and
/// zero. A layer with 8-bit weights after it can then multiply bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RoundRows;

impl Operator for RoundRows {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        ensure!(x.dtype == DType::F32 && x.rank() != Some(0), "takes rows of float32, not {x}");
        Ok(vec![x.clone()])
    }

    keeps_apart!(all but the last axis);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let len = inputs[0].shape()[inputs[0].rank() - 1];
        round_rows(&context.cpu(), len, inputs[0].as_slice()?, outputs[0].as_mut_slice()?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn each_row_has_its_own_levels() {
        let x = tensor(&[3, 3], [-10f32, 4.9, 500.0, 0.0, 0.0, 0.0, 255.0, 1.4, 2.6]);
        assert_eq!(
            run(RoundRows, &[x]),
            tensor(&[3, 3], [-10f32, 4.0, 500.0, 0.0, 0.0, 0.0, 255.0, 1.0, 3.0])
        );
    }
}
