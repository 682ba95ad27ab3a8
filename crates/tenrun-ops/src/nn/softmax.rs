use tenrun_kernels::Cpu;

use crate::Transpose;
use crate::elementwise::formulas::exp;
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

    fn normalize_doubles(&self, x: &Tensor, y: &mut Tensor, context: &mut Context) -> Result<()> {
        let AxisSplit { outer, len, inner } = AxisSplit::new(x.shape(), self.axis)?;
        if inner == 1 {
            self.normalize_rows(&context.cpu(), len, x.as_slice()?, y.as_mut_slice()?);
            return Ok(());
        }
        let swap = Transpose { permutation: vec![0, 2, 1] };
        let rows = tenrun_graph::evaluate(&swap, &[&x.reshape([outer, len, inner])?], context)?;
        let rows = tenrun_graph::evaluate(&Self { axis: -1, ..*self }, &[&rows[0]], context)?;
        *y =
            tenrun_graph::evaluate(&swap, &[&rows[0]], context)?.remove(0).into_shape(x.shape())?;
        Ok(())
    }

    fn normalize_rows(&self, cpu: &Cpu, len: usize, x: &[f64], y: &mut [f64]) {
        const COST: usize = 24;
        /// The elements between two looks at the stop condition.
        const STINT: usize = 1 << 12;
        cpu.for_each_chunk(y, len, COST * len, |first, rows| {
            let rows = rows.chunks_exact_mut(len).zip(x[first * len..].chunks_exact(len));
            vectorized!(
                cpu,
                for (y, x) in rows {
                    let top = fold_row(cpu, x, x[0], f64::greater);
                    // The maximum's 1 is summed apart, or it would swallow the others when they are tiny.
                    let (mut fractions, mut wholes) = (0.0, 0);
                    for (y, x) in y.chunks_mut(STINT).zip(x.chunks(STINT)) {
                        if len > STINT && cpu.stop().holds() {
                            return;
                        }
                        for (y, x) in y.iter_mut().zip(x) {
                            let is_top = x - top == 0.0;
                            (*y, wholes) = (
                                if is_top { 0.0 } else { exp(x - top) },
                                wholes + u64::from(is_top),
                            );
                        }
                        fractions += fold_row(cpu, y, 0.0, f64::plus);
                    }
                    let excess = fractions + (wholes as f64 - 1.0);
                    let (share, log_sum) = ((1.0 + excess).recip(), excess.ln_1p());
                    for (y, &x) in y.iter_mut().zip(x) {
                        *y = if self.log {
                            x - top - log_sum
                        } else if x == top {
                            share
                        } else {
                            *y * share
                        };
                    }
                }
            );
        });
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
            DType::F64 => self.normalize_doubles(x, y, context),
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
