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

/// Runs of neighbours that share a scale of an axis, and are long enough for the kernels for bytes.
struct EncodedRuns<'a> {
    len: usize,
    scales: &'a [f32],
    zero_points: &'a [u8],
    signed: bool,
}

impl<'a> EncodedRuns<'a> {
    fn of(Granularity { axis, block_size }: Granularity, inputs: &[&'a Tensor]) -> Option<Self> {
        const LEAST: usize = 16;
        let (scales, dtype) = (inputs[1].as_slice().ok()?, inputs[2].dtype());
        let (len, zero_points) =
            (AxisSplit::new(inputs[0].shape(), axis).ok()?.inner, inputs[2].as_bytes().ok()?);
        let fits = block_size == 0 && scales.len() > 1 && is_byte(dtype) && len >= LEAST;
        fits.then_some(Self { len, scales, zero_points, signed: dtype == DType::I8 })
    }

    fn convert<X: Sync, Y: Send>(
        &self,
        cpu: &Cpu,
        (x, y): (&[X], &mut [Y]),
        kernel: fn(&Cpu, &[X], Encoding, &mut [Y]),
    ) {
        let Self { len, scales, zero_points, signed } = *self;
        for_each_part(cpu, 1, y, &|first, part| {
            for (run, columns, y) in stretches(first, part, len) {
                let (scale, zero_point) =
                    (scales[run % scales.len()], zero_points[run % zero_points.len()]);
                let encoding = Encoding { scale, zero_point, signed };
                kernel(&Cpu::serial(), &x[run * len..][columns], encoding, y);
            }
        });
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
            if let Some(runs) = EncodedRuns::of(self.granularity, inputs) {
                let cpu = &context.cpu();
                return write_bits(output, |y| runs.convert(cpu, (reals, y), integer::quantize));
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
        if inputs[0].dtype() == inputs[2].dtype() {
            if let Some(encoding) = encoding_of(inputs[1], inputs[2]) {
                let (bytes, reals) = (inputs[0].as_bytes()?, outputs[0].as_mut_slice()?);
                integer::dequantize(&context.cpu(), bytes, encoding, reals);
                return Ok(());
            }
            if let Some(runs) = EncodedRuns::of(self.granularity, inputs) {
                let slices = (inputs[0].as_bytes()?, outputs[0].as_mut_slice()?);
                runs.convert(&context.cpu(), slices, integer::dequantize);
                return Ok(());
            }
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
    fn long_runs_keep_their_own_scales_both_ways() {
        let (scales, zero_points) = ([0.5f32, -2.0, 4.0], [-128i8, 0, 100]);
        let (shape, granularity) = ([2, 3, 19], Granularity::along(1));
        let level = |at: usize| (at * 37) as i8;
        let real = |at: usize| {
            (f32::from(level(at)) - f32::from(zero_points[at / 19 % 3])) * scales[at / 19 % 3]
        };
        let (levels, reals) =
            (Tensor::from_fn(shape, level).unwrap(), Tensor::from_fn(shape, real).unwrap());
        let with_scales = |x: &Tensor| [x.clone(), scales.into(), zero_points.into()];
        assert_eq!(run(Dequantize { granularity }, &with_scales(&levels)), reals);
        assert_eq!(run(Quantize { granularity, saturate: true }, &with_scales(&reals)), levels);
    }

    #[test]
    fn a_scale_of_the_wrong_length_is_refused() {
        let inputs = [tensor(&[2, 3], [0i8; 6]), counting(&[3]), Tensor::scalar(0i8)];
        assert!(refusal(Dequantize::default(), &inputs).contains("does not match axis 0"));
    }
}
