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
        match_types!(inputs[0].dtype(), [f32, f64], T => {
            let (cpu, x, y) = (&context.cpu(), inputs[0].as_slice()?, outputs[0].as_mut_slice()?);
            match self {
                Self::IsNan => map_elements(cpu, 1, x, y, T::is_nan),
                Self::IsInfinite => map_elements(cpu, 1, x, y, T::is_infinite),
                Self::IsFinite => map_elements(cpu, 1, x, y, T::is_finite),
            }
            Ok(())
        }, _ => if inputs[0].dtype().is_float() {
            widened(self, inputs, outputs, context)
        } else {
            Ok(in_pieces(outputs[0].as_mut_slice()?, |_, piece| piece.fill(*self == Self::IsFinite))?)
        })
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
