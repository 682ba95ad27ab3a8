//! The kernels, and which operator each serves.
//!
//! A kernel has two sides. When a model is loaded, its `choose` says whether it takes a node, or why
//! not. When the node runs, it describes the tensors to its shader and records a dispatch.

mod attention;
mod elementwise;
mod layout;
mod movement;
mod pool;
mod product;
mod resize;
mod rotary;
mod rows;
mod window;

use std::ops::Range;
use std::sync::Arc;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::ir::{Node, Values};
use tenrun_graph::{Constant, Fact, Operator, Result, unsupported};
use tenrun_tensor::{DType, Tensor};

use crate::device::Gpu;
use crate::session::GpuSession;
use crate::shader::{Launch, source};

const MOST_OPERANDS: usize = 64;
/// The turns of one thread's loops. More would hold a deadline up, and some drivers stop at 2¹⁶.
const MOST_TURNS: usize = 1 << 15;

pub trait Kernel: Send + Sync {
    /// The inputs that the host reads to set the dispatch up.
    fn host_inputs(&self) -> &[usize] {
        &[]
    }

    /// The constant inputs that [`absorb`](Self::absorb) takes. Calls then come without them.
    fn weights(&self) -> Range<usize> {
        0..0
    }

    /// Packs the weights and uploads them.
    fn absorb(&mut self, _: &Arc<Gpu>, _: &WeightStore) -> Result<()> {
        Ok(())
    }

    /// Records the work. If it finds the shapes unsupported, the host computes the outputs.
    fn record(&self, call: Call) -> Result<()>;

    /// The floating-point operations of a call, if the operator cannot tell without the weights.
    fn flops(&self, _inputs: &[&Tensor], _outputs: &[Tensor]) -> Option<u64> {
        None
    }
}

pub struct Call<'a> {
    pub session: &'a mut GpuSession,
    pub inputs: &'a [&'a Tensor],
    pub outputs: &'a mut [Tensor],
}

/// Why a node stays on the CPU.
pub struct Refusal(pub String);

type Choice = Result<Box<dyn Kernel>, Refusal>;

/// A node, as a kernel sees it when the model is loaded.
struct Candidate<'a> {
    gpu: &'a Gpu,
    node: &'a Node,
    values: &'a Values,
}

impl Candidate<'_> {
    fn operator<O: Operator + Clone>(&self) -> Option<O> {
        self.node.downcast().cloned()
    }

    fn fact(&self, input: usize) -> &Fact {
        &self.values[self.node.inputs[input]].fact
    }

    fn constant(&self, input: usize) -> Option<&Constant> {
        self.values[self.node.inputs[input]].constant.as_ref()
    }

    fn takes_floats(&self) -> Result<(), Refusal> {
        let dtype = self.fact(0).dtype;
        require(dtype == DType::F32, format_args!("it computes in {dtype}"))
    }
}

fn require(condition: bool, otherwise: impl ToString) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(Refusal(otherwise.to_string())) }
}

pub fn choose(gpu: &Gpu, node: &Node, values: &Values) -> Choice {
    let families = [
        attention::choose,
        elementwise::choose,
        movement::choose,
        pool::choose,
        product::choose,
        resize::choose,
        rotary::choose,
        rows::choose,
    ];
    let (count, candidate) =
        (node.inputs.len().max(node.outputs.len()), Candidate { gpu, node, values });
    require(count <= MOST_OPERANDS, "it has too many operands")?;
    let found =
        families.iter().filter(|_| !node.inputs.is_empty()).find_map(|choose| choose(&candidate));
    let kernel = found.unwrap_or_else(|| Err(Refusal("it has no GPU kernel".into())))?;
    let bound = node.inputs.iter().enumerate().filter(|(at, _)| !kernel.weights().contains(at));
    for fact in bound.map(|(_, input)| input).chain(&node.outputs).map(|&it| &values[it].fact) {
        let size = fact.dtype.size().filter(|&size| size <= 8);
        let size = size.ok_or_else(|| Refusal(format!("it has elements of {}", fact.dtype)))?;
        let bytes = (fact.element_count() * size).known().unwrap_or(0);
        require(
            bytes <= gpu.most_bound_bytes(),
            format_args!("{fact} is more than one buffer holds"),
        )?;
    }
    Ok(kernel)
}

impl<'a> Launch<'a> {
    /// Has one thread store each quad of `y`, which the shader's `four(quad)` gives. `turns` is
    /// how often a thread loops for one element.
    fn for_each_quad(&mut self, y: &'a Tensor, turns: usize) -> Result<&mut Self> {
        const THREADS: usize = 128;
        check_turns(turns.saturating_mul(4))?;
        self.choice("THREADS", THREADS).number("count", y.len()).quad_output(y);
        Ok(self
            .source(source!("kernels/quads.wgsl"))
            .groups(y.len().div_ceil(4 * THREADS), 4 * THREADS * (turns + 4)))
    }

    /// [`for_each_quad`](Self::for_each_quad), where the shader's `element(at)` gives one at a time.
    fn for_each_element(&mut self, y: &'a Tensor, turns: usize) -> Result<&mut Self> {
        self.source(source!("kernels/each.wgsl")).for_each_quad(y, turns)
    }
}

fn check_turns(turns: usize) -> Result<()> {
    if turns <= MOST_TURNS {
        Ok(())
    } else {
        Err(unsupported!("one thread would loop {turns} times"))
    }
}
