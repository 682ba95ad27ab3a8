//! The passes that make a graph faster, one to a file. This crate is internal to tenrun.
//!
//! Each pass is one linear sweep. None assumes a size that is not a fact, and none fuses away a
//! value that something else reads.
#![forbid(unsafe_code)]

mod activations;
mod attention;
mod caches;
mod constants;
mod dead_code;
mod epilogue;
mod half_precision;
mod layer_norm;
mod matching;
mod pack;
mod padding;
mod quantized;
mod repeats;
mod row_updates;
mod rows;
mod separable;
mod simplify;
mod transposes;

pub use dead_code::remove_dead_code;
pub use pack::pack_weights;
pub use rows::Outline;
use tenrun_graph::{Graph, Result};

type Pass = fn(&mut Graph) -> Result<()>;

const PASSES: &[(&str, Pass)] = &[
    ("fold constants, but not quantized weights", constants::fold_early),
    ("widen half precision", half_precision::widen),
    ("recognize attention", attention::recognize),
    ("grow caches in place", caches::grow_in_place),
    ("cancel transposes", transposes::cancel),
    ("form integer operators", quantized::form),
    ("fold constants", constants::fold),
    ("simplify", simplify::simplify),
    ("recognize row updates", row_updates::recognize),
    ("recognize activations", activations::recognize),
    ("recognize layer normalization", layer_norm::recognize),
    ("absorb padding", padding::absorb),
    ("fuse epilogues", epilogue::fuse),
    ("fuse integer epilogues", quantized::fuse),
    ("join separable convolutions", separable::join),
    ("compute each size once", repeats::merge),
];

/// Runs all passes.
pub fn optimize(graph: &mut Graph) -> Result<()> {
    remove_dead_code(graph);
    for (name, pass) in PASSES {
        tracing::debug_span!("pass", name).in_scope(|| pass(graph))?;
    }
    remove_dead_code(graph);
    Ok(())
}
