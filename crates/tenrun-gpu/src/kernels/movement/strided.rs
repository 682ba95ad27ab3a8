//! Copies of a view: a first element, and a stride for each axis.

use tenrun_graph::Result;
use tenrun_ops::internals::View;
use tenrun_ops::{Expand, Slice, SliceBySize, Split, Tile, Transpose, resolve_axis};
use tenrun_tensor::{Shape, Tensor};

use crate::kernels::layout::{Axis, collapsed};
use crate::kernels::{Call, Candidate, Choice, Kernel};
use crate::session::GpuSession;
use crate::shader::{Launch, source};

enum Strided {
    Transpose(Transpose),
    Slice,
    SliceBySize,
    Expand,
    Tile,
    Split(Split),
}

pub(super) fn choose(candidate: &Candidate) -> Option<Choice> {
    let strided = (candidate.operator().map(Strided::Transpose))
        .or(candidate.operator().map(Strided::Split))
        .or(candidate.operator().map(|Slice| Strided::Slice))
        .or(candidate.operator().map(|SliceBySize| Strided::SliceBySize))
        .or(candidate.operator().map(|Expand| Strided::Expand))
        .or(candidate.operator().map(|Tile| Strided::Tile))?;
    Some(Ok(Box::new(strided)))
}

impl Kernel for Strided {
    fn host_inputs(&self) -> &[usize] {
        &[1, 2, 3, 4]
    }

    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let (x, shape) = (inputs[0], outputs[0].shape());
        let whole = View::whole(x.shape());
        let view = match self {
            Self::Slice => Slice::view(inputs)?,
            Self::SliceBySize => SliceBySize::view(inputs)?,
            Self::Expand => View::broadcast(x.shape(), shape),
            Self::Transpose(Transpose { permutation }) => {
                let strides = permutation.iter().map(|&axis| whole.strides[axis]).collect();
                View { strides, ..View::whole(shape) }
            }
            Self::Tile => {
                // Each axis becomes two, and the outer one repeats the inner.
                let source: Shape = x.shape().iter().flat_map(|&size| [1, size]).collect();
                let pairs =
                    x.shape().iter().zip(shape.iter()).flat_map(|(&own, all)| [all / own, own]);
                View::broadcast(&source, &pairs.collect())
            }
            Self::Split(split) => {
                let (axis, mut start) = (resolve_axis(split.axis, x.rank())?, 0);
                return outputs.iter_mut().filter(|part| !part.is_empty()).try_for_each(|part| {
                    let len = part.shape()[axis];
                    start += len;
                    copy(session, x, &whole.clone().narrowed(axis, start - len, len, 1), part)
                });
            }
        };
        copy(session, x, &view, &mut outputs[0])
    }
}

fn copy(session: &mut GpuSession, x: &Tensor, view: &View, y: &mut Tensor) -> Result<()> {
    let axes = view
        .shape
        .iter()
        .zip(&view.strides)
        .map(|(&size, &it)| Axis { size, strides: [it as usize] });
    let axes = collapsed(axes)?;
    // A decoder's transposes move only axes of size 1, and its slices often take all.
    if y.len() == x.len() && matches!(axes[..], [] | [Axis { strides: [1], .. }]) {
        *y = x.reshape(y.shape())?;
        return Ok(());
    }
    let is_aligned = |it: &Axis<1>| it.strides[0].is_multiple_of(4);
    let in_quads = axes.split_first().is_some_and(|(inner, outer)| {
        inner.strides == [1]
            && (inner.size | view.offset).is_multiple_of(4)
            && outer.iter().all(is_aligned)
    });
    let mut launch = Launch::new("copy");
    launch
        .input("x", x)
        .flag("IN_QUADS", in_quads)
        .number("first", view.offset)
        .axes(&axes)
        .source(source!("kernels/movement/strided.wgsl"))
        .for_each_quad(y, axes.len())?;
    session.launch(&launch)
}
