//! The passes that suit any back end, one to a file, and the placing of nodes. This crate is
//! internal to tenrun.
//!
//! Each pass is one linear sweep. None assumes a size that is not a fact, and none fuses away a
//! value that something else reads.
#![forbid(unsafe_code)]

mod activations;
mod attention;
mod binding;
mod chains;
mod channel_norm;
mod constants;
mod dead_code;
mod epilogue;
mod half_precision;
mod last_position;
mod layer_norm;
pub mod matching;
mod narrow;
mod narrow_caches;
mod padding;
mod placement;
pub mod quantized;
mod repeated_heads;
mod repeats;
mod resizing;
mod rotary;
mod row_updates;
mod rows;
mod simplify;
mod sizes;
mod transfers;
mod transposes;

pub use binding::bind;
use constants::fold_early;
pub use dead_code::remove_dead_code;
pub use last_position::keep_last_position;
pub use narrow::narrow_form;
pub use narrow_caches::keep_caches_narrow;
pub use placement::{CpuStep, is_host_work, place};
pub use rows::Outline;
use tenrun_graph::backend::{Backend, Pass, Stage};
use tenrun_graph::ir::Place;
use tenrun_graph::{Graph, Result};

/// What a model runs on.
#[derive(Clone, Copy, Debug)]
pub struct Backends<'a> {
    /// Takes every node that the device does not.
    pub host: &'a dyn Backend,
    /// Has memory of its own.
    pub device: Option<&'a dyn Backend>,
}

impl<'a> Backends<'a> {
    fn all(self) -> impl Iterator<Item = (Place, &'a dyn Backend)> {
        self.device
            .map(|device| (Place::Device, device))
            .into_iter()
            .chain([(Place::Host, self.host)])
    }

    fn run_passes(self, stage: Stage, graph: &mut Graph) -> Result<()> {
        self.all().try_for_each(|(place, backend)| {
            graph.focusing_on(place, |graph| run(backend.passes(stage), graph))
        })
    }
}

/// These decide which operators there are to place.
const BEFORE_PLACING: &[(&str, Pass)] = &[
    ("fold constants, but not quantized weights", constants::fold_early),
    ("spell out the normalization of channels", channel_norm::spell_out),
    ("trace sizes", sizes::trace),
    ("measure repeated heads", repeated_heads::measure),
    ("widen half precision", half_precision::widen),
    ("recognize attention", attention::recognize),
    ("recognize rotary embeddings", rotary::recognize),
    ("cancel transposes", transposes::cancel),
    ("transpose before resizing", resizing::transpose_first),
    ("let attention read through transposes", attention::read_in_place),
    ("join transposes", transposes::join),
];

const FUSION: &[(&str, Pass)] = &[
    ("fold constants", constants::fold),
    ("simplify", simplify::simplify),
    ("recognize row updates", row_updates::recognize),
    ("recognize activations", activations::recognize),
    ("recognize layer normalization", layer_norm::recognize),
    ("absorb padding", padding::absorb),
    ("fuse epilogues", epilogue::fuse),
];

/// These take what the back ends have left.
const LAST: &[(&str, Pass)] =
    &[("join elementwise chains", chains::join), ("compute each size once", repeats::merge)];

/// Runs all passes, the back ends' too, and gives each node its [`place`].
pub fn optimize(graph: &mut Graph, backends: Backends) -> Result<()> {
    remove_dead_code(graph);
    run(BEFORE_PLACING, graph)?;
    place(graph, backends);
    backends.run_passes(Stage::BeforeFolding, graph)?;
    run(FUSION, graph)?;
    backends.run_passes(Stage::AfterFusion, graph)?;
    run(LAST, graph)?;
    remove_dead_code(graph);
    Ok(())
}

fn run(passes: &[(&str, Pass)], graph: &mut Graph) -> Result<()> {
    passes
        .iter()
        .try_for_each(|(name, pass)| tracing::debug_span!("pass", name).in_scope(|| pass(graph)))
}
