use crate::support::*;

named_enum! {
    /// Tells the special floats from the others.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[allow(missing_docs, reason = "the names are the usual ones")]
    pub enum Classify {
        IsNan,
        IsInfinite,
        IsFinite,
    }
}

impl Operator for Classify {
    has_role!(Decides);

    fn name(&self) -> &str {
        self.variant_name()
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        check_numbers([x])?;
        Ok(vec![x.with_dtype(DType::Bool)])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let test = |x: f64| match self {
            Self::IsNan => x.is_nan(),
            Self::IsInfinite => x.is_infinite(),
            Self::IsFinite => x.is_finite(),
        };
        match_number!(inputs[0].dtype(), T => {
            let x = inputs[0].as_slice::<T>()?;
            Ok(in_pieces(outputs[0].as_mut_slice()?, |first, piece| {
                piece.iter_mut().zip(&x[first..]).for_each(|(y, x)| *y = test(x.to_f64()));
            })?)
        }, _ => widened(self, inputs, outputs, context))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn each_float_is_in_one_class() {
        let x = [Tensor::from([f32::NAN, f32::NEG_INFINITY, f32::MAX])];
        assert_eq!(run(Classify::IsNan, &x), [true, false, false].into());
        assert_eq!(run(Classify::IsInfinite, &x), [false, true, false].into());
        assert_eq!(run(Classify::IsFinite, &x), [false, false, true].into());
    }
}
