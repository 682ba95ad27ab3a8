use tenrun_graph::{Context, Fact, Facts, Memory, Operator, Result};
use tenrun_ops::{Concat, resolve_axis};
use tenrun_tensor::{DType, Tensor};

/// Takes `[cache, tail]`, and joins them like [`Concat`]. While a runner carries outputs into the
/// next call, the result has room to grow in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Append(pub Concat);

impl Operator for Append {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        inputs.exactly::<2>()?;
        self.0.infer(inputs)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (cache, tail) = (inputs[0], inputs[1]);
        let axis = resolve_axis(self.0.axis, cache.rank())?;
        if context.is_carrying {
            outputs[0] = cache.appended(tail, axis)?;
            return Ok(());
        }
        let mut shape = cache.shape().clone();
        shape[axis] += tail.shape()[axis];
        outputs[0] = context.allocate(cache.dtype(), &shape)?;
        self.0.evaluate(inputs, outputs, context)
    }

    fn memory(&self, _: DType) -> Memory {
        Memory::Assigned
    }
}
