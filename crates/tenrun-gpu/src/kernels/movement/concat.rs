//! Joins up to six tensors in one dispatch, and more in several.

use tenrun_graph::Result;
use tenrun_graph::backend::Session;
use tenrun_ops::{Concat, resolve_axis};
use tenrun_tensor::Tensor;

use crate::kernels::{Call, Candidate, Choice, Kernel};
use crate::session::GpuSession;
use crate::shader::{Launch, source};

const PARTS: [&str; 6] = ["x0", "x1", "x2", "x3", "x4", "x5"];

pub(super) fn choose(candidate: &Candidate) -> Option<Choice> {
    Some(Ok(Box::new(candidate.operator::<Concat>()?)))
}

impl Kernel for Concat {
    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let (y, parts) = (&mut outputs[0], inputs.iter().filter(|part| !part.is_empty()));
        let (axis, mut parts) =
            (resolve_axis(self.axis, y.rank())?, Vec::from_iter(parts.copied().cloned()));
        while parts.len() > PARTS.len() {
            let join_some = |parts: &[Tensor]| {
                let mut shape = y.shape().clone();
                shape[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
                let mut joined = session.allocate(y.dtype(), &shape)?;
                join(session, axis, parts, &mut joined).map(|()| joined)
            };
            parts = parts.chunks(PARTS.len()).map(join_some).collect::<Result<_>>()?;
        }
        join(session, axis, &parts, y)
    }
}

fn join(session: &mut GpuSession, axis: usize, parts: &[Tensor], y: &mut Tensor) -> Result<()> {
    if let [only] = parts {
        *y = only.clone();
        return Ok(());
    }
    let row_len = |tensor: &Tensor| tensor.shape()[axis..].iter().product::<usize>();
    let spans = parts.iter().scan(0, |end, part| {
        *end += row_len(part);
        Some([*end - row_len(part), row_len(part), 0, 0])
    });
    let mut launch = Launch::new("concat");
    for (at, name) in PARTS.into_iter().enumerate() {
        launch.optional(name, parts.get(at), y.dtype());
    }
    launch
        .choice("PARTS", parts.len())
        .flag("IN_QUADS", parts.iter().all(|part| row_len(part).is_multiple_of(4)))
        .number("row_len", row_len(y))
        .table("spans", spans)
        .source(source!("kernels/movement/concat.wgsl"))
        .for_each_quad(y, 2)?;
    session.launch(&launch)
}
