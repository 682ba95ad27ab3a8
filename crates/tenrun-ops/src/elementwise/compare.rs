use tenrun_tensor::{ByteString, Complex64};

use crate::support::*;

named_enum! {
    /// Compares two tensors of one type. NaN is unequal to everything, and in no order.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[allow(missing_docs, reason = "the names are the usual ones")]
    pub enum Compare {
        Equal,
        NotEqual,
        Less,
        LessOrEqual,
        Greater,
        GreaterOrEqual,
    }
}

impl Compare {
    /// Whether it holds for a left operand that is less, equal and greater, before `NotEqual` negates.
    fn outcomes(self) -> (bool, bool, bool) {
        match self {
            Self::Equal | Self::NotEqual => (false, true, false),
            Self::Less => (true, false, false),
            Self::LessOrEqual => (true, true, false),
            Self::Greater => (false, false, true),
            Self::GreaterOrEqual => (false, true, true),
        }
    }

    /// Broadcasting can repeat a long string any number of times, so the pace is by length.
    fn apply_to_strings(self, a: &Tensor, b: &Tensor, y: &mut Tensor) -> Result<()> {
        let runs = Runs::new(y.shape(), [a.shape(), b.shape()]);
        let (a, b) = (a.as_slice::<ByteString>()?, b.as_slice::<ByteString>()?);
        let (less, equal, greater) = self.outcomes();
        for (at, y) in y.as_mut_slice::<bool>()?.iter_mut().enumerate() {
            let [left, right] = runs.positions(at);
            pace(1 + a[left].len() / 16)?;
            let order = a[left].cmp(&b[right]);
            *y = (self == Self::NotEqual)
                ^ (less & order.is_lt() | equal & order.is_eq() | greater & order.is_gt());
        }
        Ok(())
    }

    fn apply<T: Real>(self, mut pair: Pair<T, bool>) {
        if matches!(self, Self::Greater | Self::GreaterOrEqual) {
            pair.operands.reverse();
        }
        match self {
            Self::Equal => pair.zip(1, |a, b| a == b),
            Self::NotEqual => pair.zip(1, |a, b| a != b),
            Self::Less | Self::Greater => pair.zip(1, |a, b| a < b),
            Self::LessOrEqual | Self::GreaterOrEqual => pair.zip(1, |a, b| a <= b),
        }
    }
}

impl Operator for Compare {
    has_role!(Decides);

    fn name(&self) -> &str {
        self.variant_name()
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let operands = inputs.exactly::<2>()?;
        let dtype = check_same_type(operands)?;
        let is_comparable = match self {
            Self::Equal | Self::NotEqual => dtype != DType::Variant,
            _ => dtype != DType::Variant && !dtype.is_complex(),
        };
        ensure!(is_comparable, "{self:?} does not take {dtype}");
        Ok(vec![broadcast_facts(DType::Bool, operands)?])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (a, b, y) = (inputs[0], inputs[1], &mut outputs[0]);
        match a.dtype() {
            DType::String => self.apply_to_strings(a, b, y),
            DType::Complex128 => {
                zip_broadcast(a, b, y, |a: &Complex64, b| (a == b) == (*self == Self::Equal))
            }
            dtype => match_types!(dtype, [f32, f64, i8, u8, i32, i64, u64],
                T => with_pair(&context.cpu(), inputs, y, |pair| self.apply::<T>(pair)),
                _ => widened(self, inputs, outputs, context)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn nan_is_only_ever_unequal() {
        let cases = [
            (Compare::Equal, [false, true, false, false]),
            (Compare::NotEqual, [true, false, true, true]),
            (Compare::Less, [true, false, false, false]),
            (Compare::LessOrEqual, [true, true, false, false]),
            (Compare::Greater, [false, false, true, false]),
            (Compare::GreaterOrEqual, [false, true, true, false]),
        ];
        for (comparison, expected) in cases {
            let operands = [[0.0, 1.0, 2.0, f32::NAN].into(), Tensor::scalar(1f32)];
            assert_eq!(run(comparison, &operands), expected.into(), "{comparison:?}");
        }
    }
}
