use tenrun_kernels::{Cpu, Normalization};

use crate::support::*;

/// Takes `[x, scale?, bias?]`, and normalizes along the last axis.
///
/// The scale and the bias are vectors as long as that axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LayerNorm {
    /// Added to the variance.
    pub epsilon: f32,
    /// Whether the mean is subtracted first. Without that, this is RMS normalization.
    pub centred: bool,
}

impl LayerNorm {
    /// In place if there is no `x`.
    fn normalize_floats(
        &self,
        x: Option<&[f32]>,
        vectors: &[&Tensor],
        y: &mut Tensor,
        cpu: &Cpu,
    ) -> Result<()> {
        let vector = |index: usize| vectors.get(index).map(|it| it.as_slice()).transpose();
        let (len, scale, bias) = (y.shape()[y.rank() - 1], vector(0)?, vector(1)?);
        let Self { epsilon, centred } = *self;
        Normalization { len, centred, epsilon, scale, bias }.run(cpu, x, y.as_mut_slice()?);
        Ok(())
    }

    fn normalize_doubles(&self, inputs: &[&Tensor], y: &mut [f64], cpu: &Cpu) -> Result<()> {
        let (x, len) = (inputs[0].as_slice::<f64>()?, inputs[0].shape()[inputs[0].rank() - 1]);
        let vector = |input: usize| inputs.get(input).map(|it| it.as_slice::<f64>()).transpose();
        let (scale, bias) = (vector(1)?, vector(2)?);
        let mean_of = inlined!(|row: &[f64]| fold_row(cpu, row, 0.0, |a, b| a + b) / len as f64);
        cpu.for_each_chunk(y, len, len.saturating_mul(8), |first, results| {
            for (row, y) in x[first * len..].chunks(len).zip(results.chunks_mut(len)) {
                vectorized!(cpu, {
                    let mean = if self.centred { mean_of(row) } else { 0.0 };
                    y.iter_mut().zip(row).for_each(|(y, x)| *y = (x - mean) * (x - mean));
                    let factor = (mean_of(y) + f64::from(self.epsilon)).sqrt().recip();
                    y.iter_mut().zip(row).for_each(|(y, x)| *y = (x - mean) * factor);
                    y.iter_mut().zip(scale.unwrap_or_default()).for_each(|(y, scale)| *y *= scale);
                    y.iter_mut().zip(bias.unwrap_or_default()).for_each(|(y, bias)| *y += bias);
                });
            }
        });
        Ok(())
    }
}

impl Operator for LayerNorm {
    has_role!(Combines);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.leading(3)?;
        ensure!(check_same_type(inputs.iter())?.is_float(), "takes floats, not {}", x.dtype);
        let len = axis_size(x, -1)?;
        for vector in &inputs[1..] {
            let [own_len] = vector.dims_of_rank("a scale or bias")?;
            ensure!(own_len.may_equal(len), "{vector} does not match the last axis of {x}");
        }
        Ok(vec![x.clone()])
    }

    keeps_apart!(all but the last axis);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (x, y) = (inputs[0], &mut outputs[0]);
        match x.dtype() {
            DType::F32 => {
                self.normalize_floats(Some(x.as_slice()?), &inputs[1..], y, &context.cpu())
            }
            DType::F64 => self.normalize_doubles(inputs, y.as_mut_slice()?, &context.cpu()),
            _ => widened(self, inputs, outputs, context),
        }
    }

    fn memory(&self, dtype: DType) -> Memory {
        if dtype == DType::F32 { Memory::InPlace } else { Memory::Provided }
    }

    fn evaluate_in_place(
        &self,
        target: &mut Tensor,
        vectors: &[&Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.normalize_floats(None, vectors, target, &context.cpu())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn only_the_centred_form_subtracts_the_mean() {
        let inputs = [[1f32, 7.0].into(), [2f32, 1.0].into(), [0f32, 10.0].into()];
        assert_close(
            &run(LayerNorm { epsilon: 0.0, centred: true }, &inputs),
            &[-2f32, 11.0].into(),
        );
        assert_close(
            &run(LayerNorm { epsilon: 0.0, centred: false }, &inputs),
            &[0.4f32, 11.4].into(),
        );
    }
}
