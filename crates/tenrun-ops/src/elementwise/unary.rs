use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use half::slice::HalfFloatSliceExt;
use tenrun_kernels::{Cpu, Unary as Kernel};
use tenrun_tensor::f16;

use super::{formulas, integers};
use crate::support::*;

named_enum! {
    /// A function of one number. It is also the activation that convolutions and products fuse.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    #[allow(missing_docs, reason = "the names are the usual ones, and `real` defines each")]
    pub enum Unary {
        #[default]
        Identity,
        Abs,
        Neg,
        Sign,
        Square,
        Sqrt,
        Rsqrt,
        Reciprocal,
        Exp,
        Expm1,
        Log,
        Log1p,
        Erf,
        Floor,
        Ceil,
        /// Halves go to the even neighbour.
        Round,
        Sin,
        Cos,
        Tan,
        Asin,
        Acos,
        Atan,
        Sinh,
        Cosh,
        Tanh,
        Asinh,
        Acosh,
        Atanh,
        /// Logical for `bool`, and bitwise for integers.
        Not,
        Relu,
        Clamp { min: f32, max: f32 },
        LeakyRelu { alpha: f32 },
        Elu { alpha: f32 },
        Sigmoid,
        HardSigmoid { alpha: f32, beta: f32 },
        HardSwish,
        Silu,
        Softplus,
        Gelu,
        GeluTanh,
    }
}

impl Unary {
    /// The SIMD kernel for `f32`, which is also what a fused activation needs.
    pub fn kernel(self) -> Option<Kernel> {
        macro_rules! same_named {
            ($($name:ident $({ $($field:ident),* })?),*) => {
                match self {
                    $(Self::$name $({ $($field),* })? => Some(Kernel::$name $({ $($field),* })?),)*
                    _ => None,
                }
            };
        }
        same_named! {
            Identity, Abs, Neg, Square, Sqrt, Rsqrt, Reciprocal, Exp, Log, Erf, Floor, Ceil, Sin, Cos,
            Tanh, Relu, Clamp { min, max }, LeakyRelu { alpha }, Elu { alpha }, Sigmoid,
            HardSigmoid { alpha, beta }, HardSwish, Silu, Softplus, Gelu, GeluTanh
        }
    }

    /// The bounds that this holds numbers between, if that is all it does.
    pub fn bounds(self) -> Option<(f32, f32)> {
        self.kernel()?.as_clamp().filter(|(min, max)| min <= max)
    }

    /// The function in double precision.
    pub fn real(self, x: f64) -> f64 {
        match self {
            Self::Identity => x,
            Self::Abs => x.abs(),
            Self::Neg => -x,
            Self::Sign if x == 0.0 => 0.0,
            Self::Sign => x.signum(),
            Self::Square => x * x,
            Self::Sqrt => x.sqrt(),
            Self::Rsqrt => x.sqrt().recip(),
            Self::Reciprocal => x.recip(),
            Self::Exp => x.exp(),
            Self::Expm1 => x.exp_m1(),
            Self::Log => x.ln(),
            Self::Log1p => x.ln_1p(),
            Self::Erf => libm::erf(x),
            Self::Floor => x.floor(),
            Self::Ceil => x.ceil(),
            Self::Round => x.round_ties_even(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tan => x.tan(),
            Self::Asin => x.asin(),
            Self::Acos => x.acos(),
            Self::Atan => x.atan(),
            Self::Sinh => x.sinh(),
            Self::Cosh => x.cosh(),
            Self::Tanh => x.tanh(),
            Self::Asinh => libm::asinh(x),
            Self::Acosh => x.acosh(),
            Self::Atanh => x.atanh(),
            Self::Not => f64::from(x == 0.0),
            Self::Relu => x.greater(0.0),
            Self::Clamp { min, max } => x.greater(min.into()).lesser(max.into()),
            Self::LeakyRelu { .. } | Self::Elu { .. } if x >= 0.0 => x,
            Self::LeakyRelu { alpha } => x * f64::from(alpha),
            Self::Elu { alpha } => x.exp_m1() * f64::from(alpha),
            Self::Sigmoid => (1.0 + (-x).exp()).recip(),
            Self::HardSigmoid { alpha, beta } => {
                (x * f64::from(alpha) + f64::from(beta)).clamp(0.0, 1.0)
            }
            Self::HardSwish => x * (x / 6.0 + 0.5).clamp(0.0, 1.0),
            Self::Silu => x * Self::Sigmoid.real(x),
            Self::Softplus => x.greater(0.0) + (-x.abs()).exp().ln_1p(),
            Self::Gelu => 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2),
            Self::GeluTanh => {
                0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
            }
        }
    }

    /// Applies [`real`](Self::real) to one element after another.
    pub(super) fn map_slowly<T: Real>(self, cpu: &Cpu, input: &[T], output: &mut [T]) {
        /// The time of a call to the C library, in additions.
        const SLOW: usize = 64;
        for_each_part(cpu, SLOW, output, &|first, part| {
            part.iter_mut()
                .zip(&input[first..])
                .for_each(|(y, x)| *y = T::from_f64(self.real(x.to_f64())));
        });
    }

    /// For those that have no kernel.
    fn map_floats(self, cpu: &Cpu, x: &[f32], y: &mut [f32]) {
        match self {
            Self::Sign => map_elements(cpu, 1, x, y, |x| if x == 0.0 { 0.0 } else { x.signum() }),
            Self::Round => map_elements(cpu, 1, x, y, f32::round_ties_even),
            Self::Expm1 => map_elements(
                cpu,
                16,
                x,
                y,
                inlined!(|x: f32| formulas::exp_minus_one(x.into()) as f32),
            ),
            Self::Asin => map_elements(cpu, 8, x, y, formulas::asin),
            Self::Acos => map_elements(cpu, 8, x, y, formulas::acos),
            Self::Atan => map_elements(cpu, 8, x, y, formulas::atan),
            _ => self.map_slowly(cpu, x, y),
        }
    }

    /// Whether the result for a float follows from its sign and from whether it is zero or NaN.
    pub fn only_signs(self) -> bool {
        matches!(self, Self::Abs | Self::Neg | Self::Sign)
    }

    /// For those that [only sign](Self::only_signs). The slices hold the bits of `float16`.
    fn map_halves(self, cpu: &Cpu, x: &[u16], y: &mut [u16]) {
        const SIGN: u16 = 1 << 15;
        match self {
            Self::Abs => map_elements(cpu, 1, x, y, |x| x & !SIGN),
            Self::Neg => map_elements(cpu, 1, x, y, |x| x ^ SIGN),
            _ => map_elements(cpu, 1, x, y, |x| match x & !SIGN {
                0 => 0,
                size if size > f16::INFINITY.to_bits() => x,
                _ => x & SIGN | f16::ONE.to_bits(),
            }),
        }
    }

    fn map_doubles(self, cpu: &Cpu, x: &[f64], y: &mut [f64]) {
        let mut clamp =
            |min: f64, max: f64| map_elements(cpu, 1, x, y, move |x| x.greater(min).lesser(max));
        match self {
            Self::Relu => clamp(0.0, f64::INFINITY),
            Self::Clamp { min, max } => clamp(min.into(), max.into()),
            Self::Abs => map_elements(cpu, 1, x, y, f64::abs),
            Self::Neg => map_elements(cpu, 1, x, y, |x| -x),
            Self::Sign => map_elements(cpu, 1, x, y, |x| if x == 0.0 { 0.0 } else { x.signum() }),
            Self::Square => map_elements(cpu, 1, x, y, |x| x * x),
            Self::Sqrt => map_elements(cpu, 4, x, y, f64::sqrt),
            Self::Reciprocal => map_elements(cpu, 4, x, y, f64::recip),
            Self::Floor => map_elements(cpu, 1, x, y, f64::floor),
            Self::Ceil => map_elements(cpu, 1, x, y, f64::ceil),
            Self::Round => map_elements(cpu, 1, x, y, f64::round_ties_even),
            Self::Exp => map_elements(cpu, 16, x, y, formulas::exp),
            Self::Tanh => map_elements(cpu, 16, x, y, formulas::tanh),
            Self::Sin | Self::Cos => for_each_part(cpu, 16, y, &|first, part| {
                let (x, is_cosine) = (&x[first..], self == Self::Cos);
                vectorized!(
                    cpu,
                    for (y, &x) in part.iter_mut().zip(x) {
                        *y = formulas::sine(x, is_cosine);
                    }
                );
                let huge = part.iter_mut().zip(x).filter(|(_, x)| x.abs() > formulas::HUGE_ANGLE);
                huge.for_each(|(y, &x)| *y = self.real(x));
            }),
            Self::Sigmoid => {
                map_elements(cpu, 16, x, y, inlined!(|x: f64| (1.0 + formulas::exp(-x)).recip()))
            }
            _ => self.map_slowly(cpu, x, y),
        }
    }
}

impl Operator for Unary {
    has_role!(Maps);

    fn may_pass_on(&self) -> bool {
        use Unary::{Abs, Clamp, Elu, Identity, LeakyRelu, Neg, Relu};
        matches!(self, Identity | Abs | Neg | Relu | Clamp { .. } | LeakyRelu { .. } | Elu { .. })
    }

    fn name(&self) -> &str {
        self.variant_name()
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        let accepted = match self {
            Self::Not => x.dtype == DType::Bool || x.dtype.is_integer(),
            _ => x.dtype.is_float() || x.dtype.is_integer(),
        };
        ensure!(accepted, "{self:?} does not take {}", x.dtype);
        Ok(vec![x.clone()])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (cpu, x, y) = (&context.cpu(), inputs[0], &mut outputs[0]);
        match (x.dtype(), self.kernel()) {
            (DType::F32, Some(kernel)) => {
                tenrun_kernels::unary(cpu, kernel, Some(x.as_slice()?), y.as_mut_slice()?)
            }
            (DType::F32, None) => self.map_floats(cpu, x.as_slice()?, y.as_mut_slice()?),
            (DType::F64, _) => self.map_doubles(cpu, x.as_slice()?, y.as_mut_slice()?),
            (DType::F16, _) if self.only_signs() => {
                let (x, y) = (x.as_slice::<f16>()?, y.as_mut_slice::<f16>()?);
                self.map_halves(cpu, x.reinterpret_cast(), y.reinterpret_cast_mut());
            }
            (DType::Bool, _) => {
                map_elements(cpu, 1, x.as_slice()?, y.as_mut_slice()?, |x: bool| !x)
            }
            (dtype, _) if integers::has_loops(dtype) => integers::unary(cpu, *self, x, y)?,
            _ => widened(self, inputs, outputs, context)?,
        }
        Ok(())
    }

    fn memory(&self, dtype: DType) -> Memory {
        if dtype == DType::F32 && self.kernel().is_some() {
            Memory::InPlace
        } else {
            Memory::Provided
        }
    }

    fn evaluate_in_place(
        &self,
        target: &mut Tensor,
        _: &[&Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let kernel = self.kernel().ok_or_else(|| unsupported!("{self:?} cannot work in place"))?;
        tenrun_kernels::unary(&context.cpu(), kernel, None, target.as_mut_slice()?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn each_type_keeps_its_own_arithmetic() {
        let cases: [(Unary, Tensor, Tensor); 6] = [
            (Unary::Relu, [-1.0f32, 2.0].into(), [0.0f32, 2.0].into()),
            (Unary::Round, [0.5f32, 1.5, -2.5].into(), [0.0f32, 2.0, -2.0].into()),
            (Unary::Abs, [i64::MIN + 1, i64::MIN].into(), [i64::MAX, i64::MIN].into()),
            (Unary::Not, [0u8, 250].into(), [255u8, 5].into()),
            (Unary::Not, [true, false].into(), [false, true].into()),
            (Unary::Sqrt, [f16::from_f32(9.0)].into(), [f16::from_f32(3.0)].into()),
        ];
        for (function, input, expected) in cases {
            assert_eq!(run(function, &[input]), expected, "{function:?}");
        }
    }

    #[test]
    fn signs_of_every_float16_follow_the_definitions() {
        let all = Tensor::from_fn([1 << 16], |bits| f16::from_bits(bits as u16)).unwrap();
        for function in [Unary::Abs, Unary::Neg, Unary::Sign] {
            let results = run(function, std::slice::from_ref(&all)).cast_to_vec::<f64>().unwrap();
            for (x, y) in all.cast_to_vec().unwrap().into_iter().zip(results) {
                let expected = function.real(x);
                assert!(y.to_bits() == expected.to_bits() || y.is_nan() && expected.is_nan());
            }
        }
    }

    #[test]
    fn huge_angles_are_reduced_exactly() {
        let angles = [0.5f64, 1e22, -3e9];
        let sines = run(Unary::Sin, &[angles.into()]).cast_to_vec::<f64>().unwrap();
        assert!(sines.iter().zip(angles).all(|(sine, angle)| (sine - angle.sin()).abs() < 1e-15));
    }

    #[test]
    fn strings_are_refused() {
        assert_eq!(refusal(Unary::Exp, &[Tensor::from_strings(["a"])]), "Exp does not take string");
    }
}
