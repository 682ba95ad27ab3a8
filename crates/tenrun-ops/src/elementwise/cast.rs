use crate::support::*;

/// Converts numbers to another type, as [`Tensor::cast`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cast(pub DType);

impl Operator for Cast {
    has_role!(Converts);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let ([x], Self(to)) = (inputs.exactly()?, *self);
        ensure!(x.dtype.size().is_some() && to.size().is_some(), "cannot cast {} to {to}", x.dtype);
        Ok(vec![x.with_dtype(to)])
    }

    keeps_apart!(elements);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        convert(&context.cpu(), inputs[0], &mut outputs[0])
    }
}

/// A [`Cast`] between `float32` and a 16-bit float that the model does not ask for: a lowering puts
/// one on each side of a formula. Between two formulas, a pass may leave both out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Adapt(pub DType);

impl Operator for Adapt {
    has_role!(Converts);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        Cast(self.0).infer(inputs)
    }

    keeps_apart!(elements);

    fn may_pass_on(&self) -> bool {
        false
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        convert(&context.cpu(), inputs[0], &mut outputs[0])
    }
}
