//! The operators that combine the elements along an axis. Each *line* along it is shared by a few
//! *lanes*, which are threads of one group, and then pool what they have found.

mod dynamic;
mod reduce;

pub(super) use reduce::reduce;
use tenrun_graph::{Result, unsupported};
use tenrun_ops::internals::{AxisSplit, integer};
use tenrun_ops::{ArgReduce, DynamicQuantize, Extreme, LayerNorm, Reduce, RoundRows, Softmax};
use tenrun_tensor::{DType, Tensor};

use super::{Call, Candidate, Choice, Kernel, check_turns};
use crate::device::Gpu;
use crate::shader::{Launch, source};

pub(super) fn choose(candidate: &Candidate) -> Option<Choice> {
    fn boxed<K: Kernel + 'static>(kernel: K) -> Box<dyn Kernel> {
        Box::new(kernel)
    }
    let kernel = (candidate.operator::<LayerNorm>().map(boxed))
        .or_else(|| candidate.operator::<Softmax>().map(boxed))
        .or_else(|| candidate.operator::<Reduce>().map(boxed))
        .or_else(|| candidate.operator::<ArgReduce>().map(boxed))
        .or_else(|| candidate.operator::<RoundRows>().map(boxed))
        .or_else(|| candidate.operator::<DynamicQuantize>().map(boxed))?;
    Some(candidate.takes_floats().map(|()| kernel))
}

/// How two lanes' findings are pooled. `pooling.wgsl` has the same list.
#[derive(Clone, Copy)]
enum How {
    Sum,
    Product,
    Least,
    Greatest,
    Range,
}

impl<'a> Launch<'a> {
    /// Declares `pooled(thread, own, how)`, for groups of `threads` of which `lanes` share a line.
    /// Those are neighbours, or else as far apart as can be.
    pub(super) fn lanes(
        &mut self,
        gpu: &Gpu,
        threads: usize,
        lanes: usize,
        are_neighbours: bool,
    ) -> &mut Self {
        let pooling = match gpu.has_subgroups && lanes == threads {
            true => source!("kernels/rows/in_subgroups.wgsl"),
            false => source!("kernels/rows/in_memory.wgsl"),
        };
        self.choice("THREADS", threads)
            .choice("LANES", lanes)
            .flag("ARE_NEIGHBOURS", are_neighbours);
        self.source(source!("kernels/rows/pooling.wgsl")).source(pooling)
    }

    /// Has the shader's `work(thread, line)` do each line of `x`. Lines are cut into `pieces`.
    fn for_each_line(
        &mut self,
        gpu: &Gpu,
        x: &'a Tensor,
        split: AxisSplit,
        pieces: usize,
    ) -> Result<&mut Self> {
        let (len, lines) = (split.len.div_ceil(pieces), split.outer * pieces * split.inner);
        // Neighbouring threads should read neighbouring elements.
        let (threads, lanes) = match (split.inner, len) {
            (1, ..=8) | (2.., ..=16) => (64, 1),
            (1, ..=128) => (64, 8),
            (1, ..=2048) => (64, 64),
            (1, _) => (256, 256),
            (..=8, _) => (256, 64),
            _ => (256, 8),
        };
        check_turns(3 * len.div_ceil(lanes))?;
        self.input("x", x).lanes(gpu, threads, lanes, split.inner == 1);
        self.numbers("split", [split.len, split.inner, pieces, len]).number("lines", lines);
        let per_group = threads / lanes;
        Ok(self
            .source(source!("kernels/rows/lines.wgsl"))
            .groups(lines.div_ceil(per_group), 8 * per_group * len))
    }
}

impl Kernel for LayerNorm {
    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let mut launch = Launch::new("layer norm");
        launch
            .flag("IS_CENTRED", self.centred)
            .flag("HAS_SCALE", inputs.len() > 1)
            .float("epsilon", self.epsilon)
            .optional("scale", inputs.get(1).copied(), DType::F32)
            .optional("bias", inputs.get(2).copied(), DType::F32)
            .output("y", "f32", &outputs[0])
            .source(source!("kernels/rows/layer_norm.wgsl"))
            .for_each_line(&session.gpu, inputs[0], AxisSplit::new(inputs[0].shape(), -1)?, 1)?;
        session.launch(&launch)
    }
}

impl Kernel for Softmax {
    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let mut launch = Launch::new("softmax");
        launch
            .flag("IS_LOG", self.log)
            .output("y", "f32", &outputs[0])
            .source(source!("kernels/math.wgsl"))
            .source(source!("kernels/rows/softmax.wgsl"))
            .for_each_line(
                &session.gpu,
                inputs[0],
                AxisSplit::new(inputs[0].shape(), self.axis)?,
                1,
            )?;
        session.launch(&launch)
    }
}

impl Kernel for ArgReduce {
    fn host_inputs(&self) -> &[usize] {
        &[1]
    }

    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let split = AxisSplit::new(inputs[0].shape(), integer(inputs[1])?)?;
        if split.len == 0 {
            return Err(unsupported!("there is no element to choose"));
        }
        let mut launch = Launch::new("arg reduce");
        launch
            .flag("IS_MAX", self.extreme == Extreme::Max)
            .flag("LAST_WINS", self.last_wins)
            .output("y", "Long", &outputs[0])
            .source(source!("kernels/rows/arg_reduce.wgsl"))
            .for_each_line(&session.gpu, inputs[0], split, 1)?;
        session.launch(&launch)
    }
}

impl Kernel for RoundRows {
    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let mut launch = Launch::new("round rows");
        launch
            .output("y", "f32", &outputs[0])
            .source(source!("kernels/rows/round_rows.wgsl"))
            .for_each_line(&session.gpu, inputs[0], AxisSplit::new(inputs[0].shape(), -1)?, 1)?;
        session.launch(&launch)
    }
}
