//! Pooling: each thread combines the window of four channels. A window that covers the whole image is
//! a reduction, which many threads share.

use tenrun_graph::Result;
use tenrun_ops::internals::{AxisSplit, Slide};
use tenrun_ops::{Pool, Pooling, Reduction};

use super::{Call, Candidate, Choice, Kernel, rows, window};
use crate::shader::{Launch, source};

pub(super) fn choose(candidate: &Candidate) -> Option<Choice> {
    let pool = candidate.operator::<Pool>()?;
    Some(candidate.takes_floats().and(window::check(&pool.window)).map(|()| Box::new(pool) as _))
}

impl Kernel for Pool {
    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let (x, y) = (inputs[0], &outputs[0]);
        let slides = self.window.slides(x.shape(), &self.taps, self.overhang)?;
        let is_global =
            |it: &Slide| (it.taps, it.output, it.before, it.dilation) == (it.input, 1, 0, 1);
        if slides.iter().all(is_global) {
            let reduction =
                if self.pooling == Pooling::Max { Reduction::Max } else { Reduction::Mean };
            return rows::reduce(
                session,
                reduction,
                x,
                AxisSplit::around(x.shape(), 1..x.rank() - 1),
                y,
            );
        }
        let padded =
            |axis| slides.iter().rev().nth(axis).map_or(1, |it| it.before + it.input + it.after);
        let channels = x.shape()[x.rank() - 1];
        let mut launch = Launch::new("pool");
        launch
            .input("x", x)
            .flag("IS_MAX", self.pooling == Pooling::Max)
            .flag("COUNTS_PADDING", self.pooling == Pooling::PaddedAverage)
            .flag("IN_QUADS", channels.is_multiple_of(4))
            .number("channels", channels)
            .numbers("padded", [0, 1, 2, 3].map(padded))
            .window(&slides, false)?
            .source(source!("kernels/pool.wgsl"))
            .for_each_quad(y, self.taps.iter().fold(2, |all, &it| it.saturating_mul(all)))?;
        session.launch(&launch)
    }
}
