//! Random numbers. A seed repeats tenrun's own sequence, which is no other runtime's.

use std::f64::consts::TAU;
use std::hash::{BuildHasher, RandomState};

use tenrun_graph::StateId;
use tenrun_kernels::Cpu;
use tenrun_tensor::{Variant, VariantValue};

use crate::elementwise::formulas;
use crate::support::*;

/// A generator, and where it starts. It goes on from one run to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seed {
    /// The generator.
    pub state: StateId,
    /// Without one, each interpreter starts somewhere else.
    pub value: Option<u64>,
}

/// Steele, Lea and Flood's SplitMix64.
#[derive(Clone, Copy)]
struct Generator(u64);

impl VariantValue for Generator {}

impl Generator {
    #[inline(always)]
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// A number in `[0, 1)` with so many binary digits.
    #[inline(always)]
    fn fraction(&mut self, digits: u32) -> f64 {
        (self.bits() >> (64 - digits)).cast_signed() as f64 / (1u64 << digits) as f64
    }

    /// Box and Muller's method. Drawing comes first, so that the rest vectorizes.
    #[inline(always)]
    fn fill_normal(&mut self, numbers: &mut [f64]) {
        const BATCH: usize = 256;
        for numbers in numbers.chunks_mut(BATCH) {
            let mut turns = [0.0; BATCH];
            for (number, turn) in numbers.iter_mut().zip(&mut turns) {
                *number = 1.0 - self.fraction(f64::MANTISSA_DIGITS);
                *turn = self.fraction(f64::MANTISSA_DIGITS);
            }
            for (number, turn) in numbers.iter_mut().zip(&turns) {
                *number = (-2.0 * formulas::ln(*number)).sqrt() * formulas::sine(TAU * turn, true);
            }
        }
    }

    /// Draws again for each number beyond `bound`.
    fn fill_within(&mut self, bound: f64, mut numbers: &mut [f64]) {
        while !numbers.is_empty() {
            vectorized!(Cpu::serial(), self.fill_normal(numbers));
            let mut kept = 0;
            for at in 0..numbers.len() {
                numbers[kept] = numbers[at];
                kept += usize::from(numbers[at].abs() <= bound);
            }
            numbers = &mut numbers[kept..];
        }
    }
}

impl Seed {
    fn generator(self, context: &mut Context) -> Result<&mut Generator> {
        let state = context.state(self.state);
        if state.is_empty() {
            *state = Variant::new(Generator(
                self.value.unwrap_or_else(|| RandomState::new().hash_one(0)),
            ));
        }
        state.get_mut().ok_or_else(|| invalid!("the state is not a random generator"))
    }

    /// Has `draw` fill `output`, a piece at a time.
    fn fill<T: Real>(
        self,
        output: &mut Tensor,
        context: &mut Context,
        draw: impl Fn(&mut Generator, &mut [T]),
    ) -> Result<()> {
        let mut drawn = context.allocate(T::DTYPE, output.shape())?;
        let generator = self.generator(context)?;
        in_pieces(drawn.as_mut_slice()?, |_, piece| draw(generator, piece))?;
        convert(&context.cpu(), &drawn, output)?;
        context.recycle(drawn);
        Ok(())
    }
}

/// A tensor whose shape is the first input.
fn shaped(dtype: DType, inputs: &Facts) -> Result<Vec<Fact>> {
    Ok(vec![match inputs.integers(0)? {
        Some(sizes) => {
            Fact::new(dtype, sizes.into_iter().map(to_size).collect::<Result<Vec<_>>>()?)
        }
        None => ranked_by_length(dtype, &inputs[0])?,
    }])
}

/// What [`Random`] draws from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// From 0 up to, but without, 1.
    Uniform,
    /// With mean 0 and deviation 1.
    Normal,
    /// The same, drawn again if it is beyond ±2.
    TruncatedNormal,
}

/// Takes a shape, and fills it with random floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Random {
    /// The generator.
    pub seed: Seed,
    /// What to draw from.
    pub distribution: Distribution,
    /// The type of the result.
    pub dtype: DType,
}

impl Random {
    /// With more digits than the type has, a uniform number could be rounded up to 1.
    fn digits(&self) -> Result<u32> {
        match self.dtype {
            DType::F64 => Ok(f64::MANTISSA_DIGITS),
            DType::F32 => Ok(f32::MANTISSA_DIGITS),
            DType::F16 => Ok(tenrun_tensor::f16::MANTISSA_DIGITS),
            DType::BF16 => Ok(tenrun_tensor::bf16::MANTISSA_DIGITS),
            other => Err(unsupported!("cannot draw {other} from a continuous distribution")),
        }
    }
}

impl Operator for Random {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        inputs.exactly::<1>()?;
        self.digits()?;
        shaped(self.dtype, inputs)
    }

    fn evaluate(&self, _: &[&Tensor], outputs: &mut [Tensor], context: &mut Context) -> Result<()> {
        let digits = self.digits()?;
        self.seed.fill(&mut outputs[0], context, |generator, piece| match self.distribution {
            Distribution::Uniform => piece.fill_with(|| generator.fraction(digits)),
            Distribution::Normal => generator.fill_within(f64::INFINITY, piece),
            Distribution::TruncatedNormal => generator.fill_within(2.0, piece),
        })
    }

    stateful!();
}

/// Takes `[shape, start, end]`, and fills the shape with integers from `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RandomInteger {
    /// The generator.
    pub seed: Seed,
}

impl Operator for RandomInteger {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [_, bounds @ ..] = inputs.exactly::<3>()?;
        bounds.iter().try_for_each(|bound| check_integer(bound, "a bound"))?;
        shaped(check_same_type(bounds)?, inputs)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (start, end) = (integer(inputs[1])?, integer(inputs[2])?);
        ensure!(start < end, "there is no integer in {start}..{end}");
        let count = u128::from(end.abs_diff(start));
        self.seed.fill(&mut outputs[0], context, |generator, piece| {
            piece.fill_with(|| {
                start.wrapping_add_unsigned(((u128::from(generator.bits()) * count) >> 64) as u64)
            });
        })
    }

    stateful!();
}

/// Takes `[logits, count]`, and draws that many `int64` classes for each row of the logits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Multinomial {
    /// The generator.
    pub seed: Seed,
}

impl Operator for Multinomial {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [logits, _] = inputs.exactly()?;
        let [rows, classes] = logits.dims_of_rank("the logits")?;
        ensure!(
            logits.dtype.is_float() && classes != Dim::Known(0),
            "cannot draw classes from {logits}"
        );
        let count = known_integer(inputs, 1, "the number of samples")?.map(to_size).transpose()?;
        Ok(vec![Fact::new(DType::I64, [rows, count.into()])])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (classes, count) = (inputs[0].shape()[1], outputs[0].shape()[1]);
        let mut totals = context.allocate(DType::F64, inputs[0].shape())?;
        inputs[0].cast_into(&mut totals)?;
        let generator = self.seed.generator(context)?;
        let rows = totals.as_mut_slice::<f64>()?.chunks_mut(classes);
        for (row, samples) in rows.zip(outputs[0].as_mut_slice::<i64>()?.chunks_mut(count.max(1))) {
            let mut greatest = f64::NEG_INFINITY;
            in_pieces(row, |_, logits| {
                greatest = logits.iter().copied().fold(greatest, f64::greater)
            })?;
            ensure!(greatest.is_finite(), "cannot draw from logits whose greatest is {greatest}");
            let mut sum = 0.0;
            for logit in row.iter_mut() {
                pace(8)?;
                sum += (*logit - greatest).exp();
                *logit = sum;
            }
            for sample in samples {
                pace(16)?;
                let point = generator.fraction(f64::MANTISSA_DIGITS) * sum;
                *sample = row.partition_point(|&total| total <= point).min(classes - 1) as i64;
            }
        }
        context.recycle(totals);
        Ok(())
    }

    stateful!();
}

#[cfg(test)]
mod tests {
    use tenrun_graph::{Builder, evaluate};

    use super::*;
    use crate::support::testing::*;

    fn seed() -> Seed {
        Seed { state: Builder::new().new_state(), value: Some(1) }
    }

    #[track_caller]
    fn assert_moments(drawn: &Tensor, mean: f64, variance: f64) {
        let values = drawn.cast_to_vec::<f64>().unwrap();
        let moment = |power| {
            values.iter().map(|x| (x - mean).powi(power)).sum::<f64>() / values.len() as f64
        };
        assert!(
            moment(1).abs() < 0.05 * variance.sqrt() && (moment(2) / variance - 1.0).abs() < 0.07
        );
    }

    #[test]
    fn draws_have_their_distributions_moments() {
        let (seed, count) = (seed(), ints([10_000]));
        for (distribution, mean, variance) in [
            (Distribution::Uniform, 0.5, 1.0 / 12.0),
            (Distribution::Normal, 0.0, 1.0),
            (Distribution::TruncatedNormal, 0.0, 0.774),
        ] {
            assert_moments(
                &run(
                    Random { seed, distribution, dtype: DType::F32 },
                    std::slice::from_ref(&count),
                ),
                mean,
                variance,
            );
        }
        assert_moments(
            &run(RandomInteger { seed }, &[count.clone(), ints([-1]), ints([2])]),
            0.0,
            2.0 / 3.0,
        );
        let logits = tensor(&[1, 3], [0.0, f32::NEG_INFINITY, 3f32.ln()]);
        assert_moments(&run(Multinomial { seed }, &[logits, count]), 1.5, 0.75);
    }

    #[test]
    fn a_seed_repeats_a_sequence_that_goes_on() {
        let random =
            Random { seed: seed(), distribution: Distribution::Uniform, dtype: DType::F64 };
        let (context, shape) = (&mut Context::serial(), ints([2]));
        let [first, second] = [(); 2].map(|()| evaluate(&random, &[&shape], context).unwrap());
        assert_ne!(first, second);
        assert_eq!(first, run_all(random, &[shape]).unwrap());
    }
}
