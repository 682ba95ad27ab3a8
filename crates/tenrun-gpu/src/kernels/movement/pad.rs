//! Padding: each element of the output finds its source, axis by axis.

use tenrun_graph::{Result, unsupported};
use tenrun_ops::Pad;
use tenrun_ops::internals::integers;

use crate::kernels::layout::check_rank;
use crate::kernels::{Call, Candidate, Choice, Kernel};
use crate::shader::{Launch, source};

pub(super) fn choose(candidate: &Candidate) -> Option<Choice> {
    Some(Ok(Box::new(candidate.operator::<Pad>()?)))
}

impl Kernel for Pad {
    fn host_inputs(&self) -> &[usize] {
        &[1]
    }

    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let (x, pads, y) = (inputs[0], integers(inputs[1])?, &outputs[0]);
        check_rank(x.rank())?;
        let (strides, mut first, mut axes) = (x.shape().strides(), 0, Vec::new());
        for (axis, &size) in x.shape().iter().enumerate().rev() {
            let [front, back] =
                [pads[axis], pads[axis + x.rank()]].map(|it| it.min(0).unsigned_abs());
            let len = (size as u64).saturating_sub(front).saturating_sub(back) as usize;
            if len == 0 {
                return Err(unsupported!("nothing is left of the input"));
            }
            first += front as usize * strides[axis];
            axes.push([y.shape()[axis], strides[axis], pads[axis].max(0) as usize, len]);
        }
        let mut launch = Launch::new("pad");
        launch
            .input("x", x)
            .optional("filler", inputs.get(2).copied(), x.dtype())
            .choice("MODE", *self as usize)
            .choice("RANK", x.rank())
            .number("first", first)
            .table("axes", axes.into_iter())
            .source(source!("kernels/movement/pad.wgsl"))
            .for_each_element(y, x.rank())?;
        session.launch(&launch)
    }
}
