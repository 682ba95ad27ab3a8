//! Sums that compute their own terms, so that those never go to memory.

use std::ops::Range;

use tenrun_graph::{Context, Dim, Fact, Facts, Operator, Result, ensure, evaluate};
use tenrun_kernels::integer::{self, Encoding};
use tenrun_ops::Binary;
use tenrun_ops::internals::{AxisSplit, OnCpu, broadcast_facts, check_levels, check_same_type};
use tenrun_tensor::{DType, Tensor};

/// A `float32` sum or mean along neighbouring axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Summation {
    /// Those that are summed.
    pub axes: Range<usize>,
    /// Whether they stay, with size 1.
    pub keep_axes: bool,
    /// Whether each sum is divided by its count.
    pub is_mean: bool,
}

impl Summation {
    fn infer(&self, terms: &Fact) -> Result<Vec<Fact>> {
        let Some(mut dims) = terms.dims.clone() else {
            return Ok(vec![Fact::unranked(DType::F32)]);
        };
        ensure!(dims.get(self.axes.clone()).is_some(), "{terms} has no axes {:?}", self.axes);
        let kept = if self.keep_axes { self.axes.len() } else { 0 };
        dims.splice(self.axes.clone(), vec![Dim::Known(1); kept]);
        Ok(vec![Fact::new(DType::F32, dims)])
    }

    fn split(&self, terms: &Tensor) -> [usize; 3] {
        let AxisSplit { outer, len, inner } = AxisSplit::around(terms.shape(), self.axes.clone());
        [outer, len, inner]
    }
}

/// Takes bytes, and sums their real numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct SumOfLevels(pub Summation, pub Encoding);

impl Operator for SumOfLevels {
    fn name(&self) -> &str {
        if self.0.is_mean { "QuantizedMean" } else { "QuantizedSum" }
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        check_levels(x, self.1)?;
        self.0.infer(x)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (shape, levels) = (self.0.split(inputs[0]), (inputs[0].as_bytes()?, self.1));
        let divisor = if self.0.is_mean { shape[1] } else { 1 };
        integer::sum(&context.cpu(), shape, levels, divisor, outputs[0].as_mut_slice()?);
        Ok(())
    }
}

/// Takes `[x, centres?]`, which broadcast, and sums `(x - centres)²`.
#[derive(Clone, Debug, PartialEq)]
pub struct SumOfSquares(pub Summation);

impl Operator for SumOfSquares {
    fn name(&self) -> &str {
        if self.0.is_mean { "MeanOfSquares" } else { "SumOfSquares" }
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.leading(2)?;
        ensure!(check_same_type(inputs.iter())? == DType::F32, "takes float32, not {x}");
        self.0.infer(&broadcast_facts(DType::F32, inputs.iter())?)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let Self(sum) = self;
        let (x, centres) = (inputs[0], inputs.get(1));
        let kept = x.shape().iter().enumerate();
        let kept = kept.map(|(axis, &size)| if sum.axes.contains(&axis) { 1 } else { size });
        if centres.is_some_and(|it| !kept.eq(it.shape().iter().copied())) {
            // The kernel takes only one centre for each sum.
            let distances = evaluate(&Binary::Sub, inputs, context)?.remove(0);
            self.evaluate(&[&distances], outputs, context)?;
            context.recycle(distances);
            return Ok(());
        }
        let (centres, sums) =
            (centres.map(|it| it.as_slice()).transpose()?, outputs[0].as_mut_slice()?);
        tenrun_kernels::reduce_squares(
            &context.cpu(),
            sum.is_mean,
            sum.split(x),
            x.as_slice()?,
            centres,
            sums,
        );
        Ok(())
    }
}
