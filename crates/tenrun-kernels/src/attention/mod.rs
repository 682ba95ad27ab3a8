//! Attention: `softmax(scale · queries · keys + masks) · values`, without a matrix of all scores.
//!
//! A *group* is the heads that share their keys and values. Those are taken a *tile* at a time,
//! which stays in the L2 cache while every *block* of queries of every head in the group passes it.
//! A block's scores never leave the L1 cache. Each query keeps its greatest score and its sum of
//! weights so far, and what it has mixed is scaled down when a later tile has a greater score (the
//! online softmax). Keys outside a block's band are skipped. A single query goes its own way, which is
//! in `decoding`.

mod block;
mod decoding;
mod job;
mod lone;
mod masking;
mod operands;
mod sight;
mod softmax;

pub use operands::{Cache, Grid, Mask};
pub use sight::{Band, Sight};

use self::decoding::Decoding;
use self::job::{Job, Tiling};
use crate::Cpu;
use crate::gemm::Product;
use crate::shared_slice::SharedSlice;
use crate::walk::volume;

/// What happens to the score of a key that a flag or the band hides.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Hidden {
    /// It becomes minus infinity, even if it is NaN. Outside the band, the value is left out too.
    #[default]
    Dropped,
    /// It becomes this number.
    Replaced(f32),
    /// This number is added to it, once.
    Lowered(f32),
}

/// What a query gives if all its scores are minus infinity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Blind {
    /// NaN, as from a plain softmax.
    #[default]
    Nan,
    /// Its weights are zero.
    Zero,
    /// Its weights are zero, and so are those of any query whose weights would be NaN.
    ZeroIfNan,
}

/// The sizes of an [`Attention`].
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// How many sequences there are.
    pub batch: usize,
    /// How many heads of queries each has.
    pub heads: usize,
    /// Queries in a head.
    pub queries: usize,
    /// Keys in a head, at least one, and as many values.
    pub keys: usize,
    /// The length of a query or key.
    pub depth: usize,
    /// The length of a value.
    pub value_depth: usize,
}

/// One call. The scores are scaled, capped, hidden by the flags and the band, and then added to.
///
/// `starts`, `lengths` and `sinks` may have one entry for all, or none.
#[derive(Clone, Copy, Debug)]
pub struct Attention<'a, T> {
    /// What the grids must fit.
    pub sizes: Sizes,
    /// A contiguous row for each query.
    pub queries: Grid<'a, T>,
    /// The keys and the values.
    pub cache: Cache<'a, T>,
    /// Multiplies the scores.
    pub scale: T,
    /// Turns a score `x` into `softcap · tanh(x / softcap)`.
    pub softcap: Option<f32>,
    /// Each has a row for each query, which is contiguous or all one element.
    pub masks: &'a [Mask<'a, T>],
    /// Which keys a query sees around its own position.
    pub band: Band,
    /// For each sequence, the position of its first query among the keys.
    pub starts: &'a [i64],
    /// For each sequence, how many of the keys exist.
    pub lengths: &'a [i64],
    /// For each head, a score that takes part in the softmax and has no value.
    pub sinks: &'a [T],
    /// What hiding does.
    pub hidden: Hidden,
    /// What a query gives that sees nothing.
    pub blind: Blind,
}

impl<T: Copy> Attention<'_, T> {
    /// The keys that are in the band of each query of a sequence.
    pub fn in_band(&self, sequence: usize) -> Sight {
        self.sight(sequence, self.band)
    }

    /// The keys that each query of a sequence has a score for.
    pub fn scored(&self, sequence: usize) -> Sight {
        self.sight(sequence, if self.hidden == Hidden::Dropped { self.band } else { Band::ALL })
    }

    /// The sink of a head.
    pub fn sink(&self, head: usize) -> Option<T> {
        own_or_only(self.sinks, head)
    }

    fn sight(&self, sequence: usize, band: Band) -> Sight {
        let Sizes { queries, keys, .. } = self.sizes;
        let len = own_or_only(self.lengths, sequence)
            .map_or(keys, |len| usize::try_from(len.max(0)).map_or(keys, |len| len.min(keys)));
        Sight::new(band, own_or_only(self.starts, sequence).unwrap_or(0), queries, len)
    }
}

impl Attention<'_, f32> {
    /// How many values of scratch [`Attention::run`] needs. Saturates on overflow.
    pub fn scratch_len(&self, cpu: &Cpu) -> usize {
        if let Some(decoding) = Decoding::of(self) {
            return decoding.scratch_len(cpu);
        }
        let tiling = Tiling::new(cpu, self);
        tiling.room().saturating_mul(if self.parts(cpu, &tiling).is_some() {
            cpu.threads()
        } else {
            1
        })
    }

    /// Writes `[batch, queries, heads, value_depth]`.
    ///
    /// # Panics
    /// If a grid or slice does not fit the sizes.
    pub fn run(&self, cpu: &Cpu, scratch: &mut [f32], output: &mut [f32]) {
        let Sizes { batch, heads, queries, keys, value_depth, .. } = self.sizes;
        assert!(keys > 0 && output.len() == volume(&[batch, queries, heads, value_depth]));
        if output.is_empty() {
            return;
        }
        if let Some(decoding) = Decoding::of(self) {
            return decoding.run(cpu, scratch, output);
        }
        let (tiling, output) = (Tiling::new(cpu, self), SharedSlice::new(output));
        let (shared_out, groups) = (self.parts(cpu, &tiling), heads / tiling.group);
        let parts = shared_out.unwrap_or(1);
        let run_job = |cpu: &Cpu, index: usize, scratch: &mut [f32]| {
            let (group, part) = (index / parts, index % parts);
            let (sequence, first_head) = (group / groups, group % groups * tiling.group);
            let (attention, sight) = (self, self.scored(sequence));
            let job = Job { attention, tiling, sequence, first_head, part, parts, sight, output };
            // SAFETY: no two jobs have the same sequence, group and part.
            unsafe { job.run(cpu, scratch) };
        };
        let jobs = batch * groups * parts;
        if shared_out.is_some() {
            cpu.for_each_lone_job(
                jobs,
                self.cost().div_ceil(jobs),
                scratch,
                tiling.room(),
                &run_job,
            );
        } else {
            (0..jobs).for_each(|index| run_job(cpu, index, scratch));
        }
    }

    /// The heads in a group.
    fn group(&self) -> usize {
        let (heads, sharing) = (self.sizes.heads, self.cache.sharing(self.sizes.heads));
        let least = sharing[0].min(sharing[1]).max(1);
        let divides = sharing.into_iter().chain([heads]).all(|it| it.is_multiple_of(least));
        if divides { least } else { 1 }
    }

    fn cost(&self) -> usize {
        let Sizes { batch, heads, queries, keys, depth, value_depth } = self.sizes;
        volume(&[batch, heads, Product::plain(queries, depth, depth + value_depth, keys).cost()])
    }

    /// Into how many jobs each group is cut, so that the threads get even shares. The fewer the
    /// better, as each reads the keys anew. `None` if the work stays on one thread.
    fn parts(&self, cpu: &Cpu, tiling: &Tiling) -> Option<usize> {
        let (threads, Sizes { batch, heads, .. }) = (cpu.threads(), self.sizes);
        let (groups, most) = (batch * heads / tiling.group, tiling.group * tiling.blocks);
        if threads == 1 || groups * most < 2 || cpu.task_count(self.cost()) < 2 {
            return None;
        }
        let is_even = |jobs: usize| jobs.is_multiple_of(threads) || jobs > 4 * threads;
        Some((1..most).find(|parts| is_even(groups * parts)).unwrap_or(most))
    }
}

fn own_or_only<T: Copy>(entries: &[T], index: usize) -> Option<T> {
    entries.get(index).or(entries.first()).copied()
}
