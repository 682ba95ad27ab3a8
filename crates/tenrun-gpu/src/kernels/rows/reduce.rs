//! Sums, products and extremes.

use tenrun_graph::backend::Session;
use tenrun_graph::{Result, unsupported};
use tenrun_ops::internals::{AxisSplit, axis_flags, integers};
use tenrun_ops::{Reduce, Reduction};
use tenrun_tensor::{DType, Tensor};

use super::How;
use crate::kernels::{Call, Kernel};
use crate::session::GpuSession;
use crate::shader::{Launch, source};

/// A longer line is reduced in pieces first, so that it keeps many groups busy.
const LONGEST_LINE: usize = 8192;
const PIECE_LEN: usize = 2048;

impl Kernel for Reduce {
    fn host_inputs(&self) -> &[usize] {
        &[1]
    }

    /// Each run of neighbouring axes takes one sweep, innermost first.
    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let (mut x, rank) = (inputs[0].clone(), inputs[0].rank());
        let all = || Ok((0..rank as i64).collect());
        let (reduced, mut end) =
            (axis_flags(&inputs.get(1).map_or_else(all, |it| integers(it))?, rank)?, rank);
        for run in reduced.chunk_by(|a, b| a == b).rev() {
            let axes = end - run.len()..end;
            end = axes.start;
            if run[0] {
                let (split, mut shape) =
                    (AxisSplit::around(x.shape(), axes.clone()), x.shape().clone());
                shape[axes].fill(1);
                let y = session.allocate(DType::F32, &shape)?;
                reduce(session, self.reduction, &x, split, &y)?;
                x = y;
            }
        }
        outputs[0] = x.into_shape(outputs[0].shape())?;
        Ok(())
    }
}

pub fn reduce(
    session: &mut GpuSession,
    reduction: Reduction,
    x: &Tensor,
    split: AxisSplit,
    y: &Tensor,
) -> Result<()> {
    let how = match reduction {
        Reduction::Sum | Reduction::Mean => How::Sum,
        Reduction::Product => How::Product,
        Reduction::Min => How::Least,
        Reduction::Max => How::Greatest,
    };
    sweep(session, how, x, split, if reduction == Reduction::Mean { split.len } else { 1 }, y)
}

/// Writes each line's result over `divisor`. A [range](How::Range) takes two elements.
pub(super) fn sweep(
    session: &mut GpuSession,
    how: How,
    x: &Tensor,
    split: AxisSplit,
    divisor: usize,
    y: &Tensor,
) -> Result<()> {
    if x.is_empty() {
        return Err(unsupported!("there is nothing to reduce"));
    }
    let pieces = if split.len > LONGEST_LINE { split.len.div_ceil(PIECE_LEN) } else { 1 };
    let partial = (pieces > 1)
        .then(|| session.allocate(DType::F32, &[y.len() * pieces].into()))
        .transpose()?;
    let mut launch = Launch::new("reduce");
    launch
        .choice("HOW", how as usize)
        .float("divisor", if pieces > 1 { 1.0 } else { divisor as f32 })
        .output("y", "f32", partial.as_ref().unwrap_or(y))
        .source(source!("kernels/rows/reduce.wgsl"))
        .for_each_line(&session.gpu, x, split, pieces)?;
    session.launch(&launch)?;
    let Some(partial) = &partial else { return Ok(()) };
    let len = partial.len() / (split.outer * split.inner);
    sweep(session, how, partial, AxisSplit { len, ..split }, divisor, y)
}
