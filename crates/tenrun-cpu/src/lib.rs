//! The CPU as a back end: the operators that only it has, the passes that form them, and the
//! packing of weights. This crate is internal to tenrun.

mod operators;
mod packing;
mod passes;
mod precision;

pub use operators::{
    Append, BlockedSiblings, Chainable, ChainedConv, ConvChain, LookUp, QuantizedBinary,
    QuantizedPool, QuantizedResidual, SeparableConv, Sibling, SumOfLevels, SumOfSquares, Summation,
    TiedGather,
};
pub use precision::Precision;
use tenrun_graph::Result;
use tenrun_graph::backend::{Backend, Bound, Pass, Session, Stage, WeightStore};
use tenrun_graph::ir::{Node, Place, Values};
use tenrun_kernels::Bf16Unit;

/// The host's back end. It runs any node, by the operator's own evaluation if it has no better way.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuBackend {
    /// How exactly it multiplies.
    pub precision: Precision,
}

impl Backend for CpuBackend {
    fn name(&self) -> &str {
        "CPU"
    }

    fn refusal(&self, _: &Node, _: &Values) -> Option<String> {
        None
    }

    fn place_of_input(&self, _: &Node, _: usize, _: &Values) -> Option<Place> {
        Some(Place::Host)
    }

    fn passes(&self, stage: Stage) -> &[(&'static str, Pass)] {
        const LAST: &[(&str, Pass)] = &[
            ("fuse integer epilogues", passes::quantized::fuse),
            ("fuse quantized residuals", passes::quantized::fuse_residuals),
            ("join separable convolutions", passes::separable::join),
            ("join sibling products", passes::siblings::join),
            ("join squares to their sums", passes::sums::join_squares),
            ("read float16 caches as they are", tenrun_optimize::keep_caches_narrow),
            ("share tied embeddings", passes::tied_embeddings::share),
            ("chain convolutions", passes::conv_chains::join),
        ];
        match stage {
            Stage::BeforeFolding => &[
                ("grow caches in place", passes::caches::grow_in_place),
                ("form integer operators", passes::quantized::form),
            ],
            // A chain would keep its layers from the `bfloat16` unit.
            Stage::AfterFusion if self.precision == Precision::Bf16 => &LAST[..LAST.len() - 1],
            Stage::AfterFusion => LAST,
        }
    }

    fn bind(&self, node: &Node, values: &Values, weights: &WeightStore) -> Result<Option<Bound>> {
        tenrun_kernels::warn_if_unoptimized();
        if self.precision == Precision::Bf16
            && let Some(bound) =
                packing::bf16::bind(Bf16Unit::available().next(), node, values, weights)?
        {
            return Ok(Some(bound));
        }
        packing::bind(node, values, weights)
    }

    fn session(&self) -> Option<Box<dyn Session>> {
        None
    }
}
