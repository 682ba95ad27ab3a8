use crate::Quantize;
use crate::support::*;

/// Takes `[x]`, and gives `[levels, scale, zero point]`, where the `uint8` levels span both zero
/// and all of `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicQuantize;

impl Operator for DynamicQuantize {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        ensure!(x.dtype == DType::F32, "takes float32, not {x}");
        Ok(vec![x.with_dtype(DType::U8), Fact::scalar(DType::F32), Fact::scalar(DType::U8)])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (least, greatest) =
            tenrun_kernels::integer::range(&context.cpu(), inputs[0].as_slice()?);
        let scale = if least == greatest { 1.0 } else { (greatest - least) / 255.0 };
        let (levels, parameters) = outputs.split_at_mut(1);
        parameters[0].as_mut_slice()?.fill(scale);
        parameters[1].as_mut_slice()?.fill((-least / scale).round_ties_even() as u8);
        if inputs[0].is_empty() {
            return Ok(());
        }
        Quantize::default().evaluate(&[inputs[0], &parameters[0], &parameters[1]], levels, context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn the_levels_span_zero_and_the_input() {
        let cases = [
            ([-10f32, 4.0, 500.0], [0u8, 7, 255], 2f32, 5u8),
            ([-255.0, -3.0, -1.0], [0, 252, 254], 1.0, 255),
            ([0.0; 3], [0; 3], 1.0, 0),
        ];
        for (x, levels, scale, zero_point) in cases {
            let expected = [levels.into(), Tensor::scalar(scale), Tensor::scalar(zero_point)];
            assert_eq!(run_all(DynamicQuantize, &[x.into()]).unwrap(), expected);
        }
    }
}
