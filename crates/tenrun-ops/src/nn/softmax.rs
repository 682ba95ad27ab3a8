use tenrun_kernels::Cpu;

use crate::support::*;

/// Turns scores into probabilities along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Softmax {
    /// The axis that sums to 1.
    pub axis: i64,
    /// Whether to give the probabilities' logarithms.
    pub log: bool,
}

impl Softmax {
    /// In place if there is no `x`.
    fn normalize_floats(&self, x: Option<&[f32]>, y: &mut Tensor, cpu: &Cpu) -> Result<()> {
        let AxisSplit { outer, len, inner } = AxisSplit::new(y.shape(), self.axis)?;
        tenrun_kernels::softmax(cpu, self.log, [outer, len, inner], x, y.as_mut_slice()?);
        Ok(())
    }

    fn normalize_doubles(&self, x: &[f64], y: &mut Tensor) -> Result<()> {
        let (split, y) = (AxisSplit::new(y.shape(), self.axis)?, y.as_mut_slice::<f64>()?);
        for line in split.lines() {
            let mut top = f64::NEG_INFINITY;
            for at in line.clone() {
                pace(1)?;
                top = top.max(x[at]);
            }
            let shifted = |at: usize| x[at] - top;
            // The maximum's 1 is summed apart, or it would swallow the others when they are tiny.
            let (mut fractions, mut wholes) = (0.0, 0.0);
            for term in line.clone().map(|at| shifted(at).exp()) {
                pace(8)?;
                (fractions, wholes) = (fractions + term.fract(), wholes + term.trunc());
            }
            let excess = fractions + (wholes - 1.0);
            let (sum, log_sum) = (1.0 + excess, excess.ln_1p());
            for at in line {
                pace(8)?;
                y[at] = if self.log { shifted(at) - log_sum } else { shifted(at).exp() / sum };
            }
        }
        Ok(())
    }
}

impl Operator for Softmax {
    has_role!(Combines);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        ensure!(x.dtype.is_float(), "takes floats, not {}", x.dtype);
        axis_size(x, self.axis)?;
        Ok(vec![x.clone()])
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        axis.kept_if(!axis.is(self.axis))
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (x, y) = (inputs[0], &mut outputs[0]);
        match x.dtype() {
            DType::F32 => self.normalize_floats(Some(x.as_slice()?), y, &context.cpu()),
            DType::F64 => self.normalize_doubles(x.as_slice()?, y),
            _ => widened(self, inputs, outputs, context),
        }
    }

    fn memory(&self, dtype: DType) -> Memory {
        if dtype == DType::F32 { Memory::InPlace } else { Memory::Provided }
    }

    fn evaluate_in_place(
        &self,
        target: &mut Tensor,
        _: &[&Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.normalize_floats(None, target, &context.cpu())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn large_scores_do_not_overflow() {
        let scores = [tensor(&[2, 2], [1e4f32, 0.0, 1e4, 3f32.ln()])];
        let expected = tensor(&[2, 2], [0.5f32, 0.25, 0.5, 0.75]);
        assert_close(&run(Softmax { axis: 0, log: false }, &scores), &expected);
    }
}
