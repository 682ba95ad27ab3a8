use std::ops::Range;

use tenrun_graph::{Context, Dim, Fact, Facts, Operator, Result, ensure};
use tenrun_kernels::integer::{self, Encoding};
use tenrun_ops::internals::{AxisSplit, OnCpu, check_levels};
use tenrun_tensor::{DType, Tensor};

/// Takes bytes, and gives the `float32` sum or mean of their real numbers along neighbouring axes.
#[derive(Clone, Debug, PartialEq)]
pub struct LevelSum {
    /// Of the input.
    pub from: Encoding,
    /// Those that are summed.
    pub axes: Range<usize>,
    /// Whether they stay, with size 1.
    pub keep_axes: bool,
    /// Whether each sum is divided by its count.
    pub is_mean: bool,
}

impl Operator for LevelSum {
    fn name(&self) -> &str {
        if self.is_mean { "QuantizedMean" } else { "QuantizedSum" }
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let ([x], axes) = (inputs.exactly()?, &self.axes);
        check_levels(x, self.from)?;
        let Some(mut dims) = x.dims.clone() else { return Ok(vec![Fact::unranked(DType::F32)]) };
        ensure!(dims.get(axes.clone()).is_some(), "{x} has no axes {axes:?}");
        let kept = if self.keep_axes { axes.len() } else { 0 };
        dims.splice(axes.clone(), vec![Dim::Known(1); kept]);
        Ok(vec![Fact::new(DType::F32, dims)])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let AxisSplit { outer, len, inner } =
            AxisSplit::around(inputs[0].shape(), self.axes.clone());
        let (levels, divisor) = (inputs[0].as_bytes()?, if self.is_mean { len } else { 1 });
        let sums = outputs[0].as_mut_slice()?;
        integer::sum(&context.cpu(), [outer, len, inner], (levels, self.from), divisor, sums);
        Ok(())
    }
}
