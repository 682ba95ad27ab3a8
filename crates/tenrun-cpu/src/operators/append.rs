use tenrun_graph::{Context, Fact, Facts, Memory, Operator, Result};
use tenrun_ops::{Concat, resolve_axis};
use tenrun_tensor::{DType, Shelf, Tensor};

/// Takes `[cache, tail]`, and joins them like [`Concat`]. While a runner carries outputs into the
/// next call, the result has room to grow in place.
#[derive(Debug)]
pub struct Append {
    concat: Concat,
    /// For a caller who passes each result back by hand.
    shelf: Shelf,
}

impl Append {
    /// The operator that stands for `concat`.
    pub fn new(concat: Concat) -> Self {
        Self { concat, shelf: Shelf::default() }
    }
}

impl Operator for Append {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        inputs.exactly::<2>()?;
        self.concat.infer(inputs)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (cache, tail) = (inputs[0], inputs[1]);
        let axis = resolve_axis(self.concat.axis, cache.rank())?;
        if context.is_carrying {
            outputs[0] = cache.appended(tail, axis)?;
            return Ok(());
        }
        let mut shape = cache.shape().clone();
        shape[axis] += tail.shape()[axis];
        outputs[0] = self.shelf.tensor(cache.dtype(), shape)?;
        self.concat.evaluate(inputs, outputs, context)
    }

    fn memory(&self, _: DType) -> Memory {
        Memory::Assigned
    }
}
