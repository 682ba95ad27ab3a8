//! Gathering by indices. One that is out of range is reported, and fails the call.

use tenrun_graph::{Result, unsupported};
use tenrun_ops::internals::AxisSplit;
use tenrun_ops::{Gather, GatherElements, GatherNd, resolve_axis};
use tenrun_tensor::DType;

use crate::kernels::layout::{Axis, check_rank, collapsed};
use crate::kernels::{Call, Candidate, Choice, Kernel};
use crate::shader::{Launch, source};

enum Gathering {
    Slices(Gather),
    Tuples(GatherNd),
    Elements(GatherElements),
}

pub(super) fn choose(candidate: &Candidate) -> Option<Choice> {
    let gathering = (candidate.operator().map(Gathering::Slices))
        .or(candidate.operator().map(Gathering::Tuples))
        .or(candidate.operator().map(Gathering::Elements))?;
    Some(Ok(Box::new(gathering)))
}

impl Kernel for Gathering {
    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let (x, indices, y) = (inputs[0], inputs[1], &outputs[0]);
        if x.is_empty() {
            return Err(unsupported!("there is nothing to gather from"));
        }
        // Each axis of the output steps through `x` and through the indices, which then pick along others.
        let (shape, strides) = (x.shape(), x.shape().strides());
        let axis = |size, in_x, in_indices| Axis { size, strides: [in_x, in_indices] };
        let (axes, picked) = match *self {
            Self::Slices(Gather { axis: picked, batch_axes }) => {
                let picked = resolve_axis(picked, x.rank())?;
                let AxisSplit { outer, len, inner } = AxisSplit::around(shape, picked..picked + 1);
                let batches: usize = shape[..batch_axes].iter().product();
                let picks = indices.len() / batches;
                let shared = axis(batches, x.len() / batches, picks);
                (
                    vec![
                        shared,
                        axis(outer / batches, len * inner, 0),
                        axis(picks, 0, 1),
                        axis(inner, 1, 0),
                    ],
                    picked..picked + 1,
                )
            }
            Self::Tuples(GatherNd { batch_axes }) => {
                let AxisSplit { outer: count, len: depth, .. } =
                    AxisSplit::new(indices.shape(), -1)?;
                let picked = batch_axes..batch_axes + depth;
                let AxisSplit { outer: batches, inner, .. } =
                    AxisSplit::around(shape, picked.clone());
                let shared = axis(batches, x.len() / batches, indices.len() / batches);
                (vec![shared, axis(count / batches, 0, depth), axis(inner, 1, 0)], picked)
            }
            Self::Elements(GatherElements { axis: picked }) => {
                let (picked, steps) = (resolve_axis(picked, x.rank())?, indices.shape().strides());
                let along = |at: usize| {
                    axis(y.shape()[at], if at == picked { 0 } else { strides[at] }, steps[at])
                };
                ((0..x.rank()).map(along).collect(), picked..picked + 1)
            }
        };
        check_rank(picked.len())?;
        let mut launch = Launch::new("gather");
        launch
            .input("x", x)
            .input("indices", indices)
            .flag("ARE_LONG", indices.dtype() == DType::I64)
            .choice("PICKED", picked.len())
            .table("picked", picked.map(|at| [shape[at], strides[at], 0, 0]))
            .axes(&collapsed(axes.into_iter())?)
            .source(source!("kernels/movement/gather.wgsl"))
            .for_each_element(y, 4)?
            .may_fail();
        session.launch(&launch)
    }
}
