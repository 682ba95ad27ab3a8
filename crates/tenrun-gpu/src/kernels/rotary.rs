//! Rotary position embeddings: each thread turns four elements.

use tenrun_graph::Result;
use tenrun_ops::Rotary;
use tenrun_ops::internals::Pairing;
use tenrun_tensor::Tensor;

use super::layout::broadcast;
use super::{Call, Candidate, Choice, Kernel};
use crate::shader::{Launch, source};

pub(super) fn choose(candidate: &Candidate) -> Option<Choice> {
    let rotary = candidate.operator::<Rotary>()?;
    Some(candidate.takes_floats().map(|()| Box::new(rotary) as _))
}

impl Kernel for Rotary {
    fn host_inputs(&self) -> &[usize] {
        &[3]
    }

    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let (operands, (rows, width)) =
            ([0, 1, 2].map(|at| rows_of(inputs[at])), rows_of(&outputs[0]));
        let [len, cosines, sines] = operands.map(|(_, len)| len);
        let (pairing, cut) = match self.pairing(inputs, len)? {
            Pairing::Halves => (0, cosines),
            Pairing::Neighbours => (1, cosines),
            Pairing::Swapped { cut } => (2, cut),
        };
        let mut launch = Launch::new("rotary");
        launch
            .input("x", inputs[0])
            .input("cosines", inputs[1])
            .input("sines", inputs[2])
            .choice("PAIRING", pairing)
            .number("cut", cut)
            .numbers("widths", [len, cosines, sines, width])
            .axes(&broadcast::<3>(rows, &operands.map(|(rows, _)| rows))?)
            .source(source!("kernels/rotary.wgsl"))
            .for_each_element(&outputs[0], 4)?;
        session.launch(&launch)
    }
}

/// The sizes before the last, and the last.
fn rows_of(tensor: &Tensor) -> (&[usize], usize) {
    tensor.shape().split_last().map_or((&[], 1), |(&last, leading)| (leading, last))
}
