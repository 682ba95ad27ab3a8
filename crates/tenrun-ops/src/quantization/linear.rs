use tenrun_kernels::Cpu;
use tenrun_kernels::integer::{self, Encoding};
use tenrun_tensor::MiniFloat;

use crate::support::*;
use crate::{Granularity, encoding_of, is_byte};

/// Takes `[x, scale, zero point]`, and gives `x / scale + zero point` in the zero point's type.
///
/// For integers, the quotient is rounded with halves to even, and the sum saturates. The quotient
/// is a `float32`, unless `x` is a `float64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantize {
    /// Which elements share a scale.
    pub granularity: Granularity,
    /// Whether too large a value becomes an 8-bit float's largest, rather than infinity or NaN.
    pub saturate: bool,
}

impl Default for Quantize {
    fn default() -> Self {
        Self { granularity: Granularity::default(), saturate: true }
    }
}

impl Quantize {
    /// How many neighbours share a scale of an axis, if the kernel for bytes can take each such run.
    fn run_len(&self, inputs: &[&Tensor]) -> Result<Option<usize>> {
        const LEAST: usize = 16;
        let Granularity { axis, block_size } = self.granularity;
        if block_size > 0
            || inputs[1].len() == 1
            || inputs[1].dtype() != DType::F32
            || !is_byte(inputs[2].dtype())
        {
            return Ok(None);
        }
        Ok(Some(AxisSplit::new(inputs[0].shape(), axis)?.inner).filter(|&len| len >= LEAST))
    }
}

impl Operator for Quantize {
    has_role!(Converts);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, scale, zero_point] = inputs.exactly()?;
        check_numbers([x])?;
        self.granularity.check(x, scale, zero_point)?;
        Ok(vec![x.with_dtype(check_numbers([zero_point])?)])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let has_one_scale = inputs[1].element_count() == 1.into();
        let Granularity { axis: scaled, block_size } = self.granularity;
        axis.kept_if(has_one_scale || (block_size == 0 && !axis.is(scaled)))
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (output, range) = (&mut outputs[0], inputs[2].dtype().integer_range());
        if let Ok(reals) = inputs[0].as_slice::<f32>() {
            if let Some(encoding) = encoding_of(inputs[1], inputs[2]) {
                let cpu = &context.cpu();
                return Ok(
                    output.write_bytes(|bytes| integer::quantize(cpu, reals, encoding, bytes))?
                );
            }
            if let Some(run_len) = self.run_len(inputs)? {
                let (cpu, scales, zero_points) =
                    (&context.cpu(), inputs[1].as_slice()?, inputs[2].as_bytes()?);
                let signed = inputs[2].dtype() == DType::I8;
                let quantize = |first: usize, part: &mut [u8]| {
                    for (run, columns, bytes) in stretches(first, part, run_len) {
                        let (scale, zero_point) =
                            (scales[run % scales.len()], zero_points[run % zero_points.len()]);
                        let (reals, encoding) = (
                            &reals[run * run_len..][columns],
                            Encoding { scale, zero_point, signed },
                        );
                        integer::quantize(&Cpu::serial(), reals, encoding, bytes);
                    }
                };
                return Ok(output.write_bytes(|bytes| for_each_part(cpu, 1, bytes, &quantize))?);
            }
            if let (Ok(&scale), Ok(&zero_point)) = (inputs[1].item(), inputs[2].item()) {
                integer::quantize_words(
                    &context.cpu(),
                    reals,
                    scale,
                    zero_point,
                    output.as_mut_slice()?,
                );
                return Ok(());
            }
        }
        let (mut levels, is_double) =
            (inputs[0].cast(DType::F64)?, inputs[0].dtype() == DType::F64);
        self.granularity.apply(
            &mut levels,
            [inputs[1], inputs[2]],
            |x: f64, scale, zero_point| {
                let steps =
                    if is_double { x / f64::from(scale) } else { f64::from(x as f32 / scale) };
                match range {
                    Some((least, greatest)) => (steps.round_ties_even() + zero_point)
                        .max(least as f64)
                        .min(greatest as f64),
                    // Adding zero would lose the sign of a negative zero.
                    None if zero_point == 0.0 => steps,
                    None => steps + zero_point,
                }
            },
        )?;
        let Some(layout) = MiniFloat::of(output.dtype()) else {
            return Ok(levels.cast_into(output)?);
        };
        let levels = levels.as_slice::<f64>()?;
        Ok(output.write_bytes(|codes| {
            in_pieces(codes, |first, codes| {
                for (code, &level) in codes.iter_mut().zip(&levels[first..]) {
                    *code = layout.encode(level, self.saturate);
                }
            })
        })??)
    }
}

/// Takes `[x, scale, zero point]`, and gives `(x - zero point) * scale` in the scale's type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dequantize {
    /// Which elements share a scale.
    pub granularity: Granularity,
}

impl Operator for Dequantize {
    has_role!(Converts);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, scale, zero_point] = inputs.exactly()?;
        check_numbers([x, zero_point])?;
        self.granularity.check(x, scale, zero_point)?;
        Ok(vec![x.with_dtype(scale.dtype)])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let has_one_scale = inputs[1].element_count() == 1.into();
        let Granularity { axis: scaled, block_size } = self.granularity;
        axis.kept_if(has_one_scale || (block_size == 0 && !axis.is(scaled)))
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let encoding = encoding_of(inputs[1], inputs[2]);
        if let Some(encoding) = encoding.filter(|_| inputs[0].dtype() == inputs[2].dtype()) {
            let (bytes, reals) = (inputs[0].as_bytes()?, outputs[0].as_mut_slice()?);
            integer::dequantize(&context.cpu(), bytes, encoding, reals);
            return Ok(());
        }
        if outputs[0].dtype() == DType::F64 {
            inputs[0].cast_into(&mut outputs[0])?;
            let change = |level: f64, scale, zero_point| (level - zero_point) * f64::from(scale);
            return self.granularity.apply(&mut outputs[0], [inputs[1], inputs[2]], change);
        }
        let dequantize = |reals: &mut Tensor| {
            inputs[0].cast_into(reals)?;
            let change = |level: f32, scale, zero_point| (level - zero_point) * scale;
            self.granularity.apply(reals, [inputs[1], inputs[2]], change)
        };
        if outputs[0].dtype() == DType::F32 {
            return dequantize(&mut outputs[0]);
        }
        let mut reals = context.allocate(DType::F32, inputs[0].shape())?;
        dequantize(&mut reals)?;
        reals.cast_into(&mut outputs[0])?;
        context.recycle(reals);
        Ok(())
    }

    /// The passes look for quantized weights.
    fn folds_early(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn halves_go_to_even_before_the_zero_point_is_added() {
        let x = Tensor::from([1f32, 3.0, -1.0, -3.0, 1e30, -1e30, f32::NAN]);
        let levels = run(Quantize::default(), &[x, Tensor::scalar(2f32), Tensor::scalar(3u8)]);
        assert_eq!(levels, Tensor::from([3u8, 5, 3, 1, 255, 0, 0]));
    }

    #[test]
    fn narrow_types_saturate_at_their_own_range() {
        let cases = [
            (DType::I4, [-8f32, 7.0]),
            (DType::U2, [0.0, 3.0]),
            (DType::F8E4M3FN, [-448.0, 448.0]),
        ];
        for (dtype, expected) in cases {
            let zero = Tensor::zeros(dtype, [1]).unwrap();
            let levels = run(Quantize::default(), &[[-1e4f32, 1e4].into(), [1f32].into(), zero]);
            assert_eq!(levels.cast(DType::F32).unwrap(), expected.into(), "{dtype}");
        }
    }

    #[test]
    fn each_element_finds_its_scale() {
        let cases = [
            (1, 0, Tensor::from([1f32, 2.0, 3.0]), [1f32, 2.0, 3.0, 1.0, 2.0, 3.0]),
            (-2, 0, Tensor::from([1f32, 2.0]), [1.0, 1.0, 1.0, 2.0, 2.0, 2.0]),
            (1, 2, counting(&[2, 2]), [0.0, 0.0, 1.0, 2.0, 2.0, 3.0]),
            (0, 5, counting(&[1, 3]), [0.0, 1.0, 2.0, 0.0, 1.0, 2.0]),
        ];
        for (axis, block_size, scale, expected) in cases {
            let dequantize = Dequantize { granularity: Granularity { axis, block_size } };
            let inputs = [tensor(&[2, 3], [-4i8; 6]), scale, Tensor::scalar(-5i8)];
            assert_eq!(run(dequantize, &inputs), tensor(&[2, 3], expected));
        }
    }

    #[test]
    fn a_scale_of_the_wrong_length_is_refused() {
        let inputs = [tensor(&[2, 3], [0i8; 6]), counting(&[3]), Tensor::scalar(0i8)];
        assert!(refusal(Dequantize::default(), &inputs).contains("does not match axis 0"));
    }
}
