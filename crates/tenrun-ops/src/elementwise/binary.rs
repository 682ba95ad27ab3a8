use tenrun_kernels::{Binary as Kernel, Cpu};
use tenrun_tensor::Complex64;

use super::{formulas, integers};
use crate::support::*;

named_enum! {
    /// A function of two numbers of one type. Integers wrap, and dividing one by zero is an error.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[allow(missing_docs, reason = "the names are the usual ones")]
    pub enum Binary {
        Add,
        Sub,
        Mul,
        /// Integer quotients are rounded towards zero.
        Div,
        FloorDiv,
        /// The remainder with the sign of the dividend.
        Rem,
        /// The remainder with the sign of the divisor.
        Mod,
        Pow,
        Min,
        Max,
        SquaredDifference,
        /// The left operand, times the right one where it is negative.
        PRelu,
        Atan2,
        /// Logical for `bool`, and bitwise for integers; so are `Or` and `Xor`.
        And,
        Or,
        Xor,
        ShiftLeft,
        ShiftRight,
    }
}

impl Binary {
    fn accepts(self, dtype: DType) -> bool {
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Div if dtype.is_complex() => true,
            Self::And | Self::Or | Self::Xor | Self::Min | Self::Max if dtype == DType::Bool => {
                true
            }
            Self::And | Self::Or | Self::Xor | Self::ShiftLeft | Self::ShiftRight => {
                dtype.is_integer()
            }
            Self::Atan2 => dtype.is_float(),
            _ => dtype.is_float() || dtype.is_integer(),
        }
    }

    pub(super) fn kernel(self) -> Option<Kernel> {
        Some(match self {
            Self::Add => Kernel::Add,
            Self::Sub => Kernel::Sub,
            Self::Mul => Kernel::Mul,
            Self::Div => Kernel::Div,
            Self::Min => Kernel::Min,
            Self::Max => Kernel::Max,
            Self::PRelu => Kernel::PRelu,
            Self::SquaredDifference => Kernel::SquaredDifference,
            _ => return None,
        })
    }

    /// On bytes, since checking that they are `bool`s would take longer than this does.
    fn logic(self, cpu: &Cpu, [a, b]: [&Tensor; 2], output: &mut Tensor) -> Result<()> {
        let operands = [(a.as_bytes()?, &a.shape()[..]), (b.as_bytes()?, &b.shape()[..])];
        let shape = &output.shape().clone();
        write_bits(output, |output| {
            let pair = Pair { cpu, operands, output, shape };
            match self {
                Self::And | Self::Min => pair.zip(1, |a, b| a.min(b).min(1)),
                Self::Or | Self::Max => pair.zip(1, |a, b| a.max(b).min(1)),
                _ => pair.zip(1, |a, b| a.min(1) ^ b.min(1)),
            }
        })
    }

    fn floats(self, cpu: &Cpu, inputs: &[&Tensor], output: &mut Tensor) -> Result<()> {
        /// The time of a call to the C library, in additions.
        const SLOW: usize = 64;
        match_types!(output.dtype(), [f32, f64], T => with_pair(cpu, inputs, output, |pair: Pair<T, T>| match self {
            Self::Add => pair.zip(1, |a, b| a + b),
            Self::Sub => pair.zip(1, |a, b| a - b),
            Self::Mul => pair.zip(1, |a, b| a * b),
            Self::Div => pair.zip(4, |a, b| a / b),
            // The quotient is rounded first, as it is in the reference runtimes.
            Self::FloorDiv => pair.zip(4, |a, b| (a / b).floor()),
            Self::Rem => pair.zip(SLOW, remainder),
            Self::Mod => pair.zip(SLOW, inlined!(|a, b: T| match remainder(a, b) {
                0.0 => T::copysign(0.0, b),
                remainder if (remainder < 0.0) != (b < 0.0) => remainder + b,
                remainder => remainder,
            })),
            Self::Pow => pair.zip(SLOW, T::powf),
            Self::Min => pair.zip(1, T::lesser),
            Self::Max => pair.zip(1, T::greater),
            Self::SquaredDifference => pair.zip(1, |a, b| (a - b) * (a - b)),
            Self::PRelu => pair.zip(1, |a, b| if a < 0.0 { a * b } else { a }),
            _ => pair.zip(SLOW, |a, b| T::from_f64(a.to_f64().atan2(b.to_f64()))),
        }), _ => Err(unsupported!("{} is not supported here", output.dtype())))
    }

    fn complex(self, a: &Complex64, b: &Complex64) -> Complex64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            _ => a / b,
        }
    }
}

impl Operator for Binary {
    has_role!(Maps);

    fn may_pass_on(&self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::PRelu)
    }

    fn name(&self) -> &str {
        self.variant_name()
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let operands = inputs.exactly::<2>()?;
        let dtype = check_same_type(operands)?;
        ensure!(self.accepts(dtype), "{self:?} does not take {dtype}");
        Ok(vec![broadcast_facts(dtype, operands)?])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (left, right, output) = (inputs[0], inputs[1], &mut outputs[0]);
        match (left.dtype(), self.kernel()) {
            // A kernel takes longer to start than one number takes.
            (DType::F32, Some(kernel)) if output.len() == 1 => {
                output.as_mut_slice()?[0] = kernel.of(*left.item()?, *right.item()?);
                Ok(())
            }
            (DType::F32, Some(kernel)) => run_kernel(kernel, Some(left), right, output, context),
            (DType::F32 | DType::F64, _) => self.floats(&context.cpu(), inputs, output),
            (DType::Bool, _) => self.logic(&context.cpu(), [left, right], output),
            (DType::Complex128, _) => zip_broadcast(left, right, output, |a, b| self.complex(a, b)),
            (dtype, _) if integers::has_loops(dtype) => {
                integers::binary(&context.cpu(), *self, inputs, output)
            }
            _ => widened(self, inputs, outputs, context),
        }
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
        others: &[&Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let kernel = self.kernel().ok_or_else(|| unsupported!("{self:?} cannot work in place"))?;
        run_kernel(kernel, None, others[0], target, context)
    }
}

#[inline(always)]
fn remainder<T: Real>(a: T, b: T) -> T {
    T::from_f64(formulas::remainder(a.to_f64(), b.to_f64()))
}

fn run_kernel(
    kernel: Kernel,
    left: Option<&Tensor>,
    right: &Tensor,
    output: &mut Tensor,
    context: &Context,
) -> Result<()> {
    let (left, right, shape) =
        (left.map(shaped).transpose()?, shaped(right)?, output.shape().clone());
    tenrun_kernels::binary(&context.cpu(), kernel, left, right, output.as_mut_slice()?, &shape);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn quotients_and_remainders_follow_their_sign_rules() {
        let cases = [
            (Binary::Div, [2, -2, -2, 2]),
            (Binary::FloorDiv, [2, -3, -3, 2]),
            (Binary::Rem, [1, -1, 1, -1]),
            (Binary::Mod, [1, 2, -2, -1]),
        ];
        for (function, expected) in cases {
            let operands = [ints([7, -7, 7, -7]), ints([3, 3, -3, -3])];
            assert_eq!(run(function, &operands), ints(expected), "{function:?}");
        }
    }

    #[test]
    fn integers_wrap_in_their_own_width() {
        assert_eq!(run(Binary::Add, &[[200u8].into(), [100u8].into()]), [44u8].into());
        assert_eq!(run(Binary::Div, &[ints([i64::MIN]), ints([-1])]), ints([i64::MIN]));
        assert_eq!(
            run(Binary::Pow, &[ints([3, -1, 2]), ints([39, -3, -1])]),
            ints([3i64.pow(39), -1, 0])
        );
    }

    #[test]
    fn both_operands_broadcast() {
        let operands = [tensor(&[2, 1], [10, 20]), tensor(&[3], [1, 2, 3])];
        assert_eq!(run(Binary::Sub, &operands), tensor(&[2, 3], [9, 8, 7, 19, 18, 17]));
    }

    #[test]
    fn faults_are_named() {
        assert_eq!(refusal(Binary::Mod, &[ints([1]), ints([0])]), "integer division by zero");
        let message = refusal(Binary::Add, &[counting(&[2, 3]), counting(&[2])]);
        assert_eq!(message, "shapes [2, 3] and [2] do not broadcast");
    }
}
