//! Ensembles of decision trees.
//!
//! Features become ordered integers, and each test becomes comparisons with them. So one step
//! without a branch serves every kind of test, and several walks advance side by side.

mod compile;
#[cfg(test)]
mod tests;
mod trees;

use std::{array, fmt};

use tenrun_kernels::Cpu;
pub use trees::{Aggregate, Branch, BranchTest, Link, Trees, Vote};

use super::ordinal;
use crate::support::*;

/// Walks that advance together, which hides the latency of each one's loads.
const LANES: usize = 8;
/// Rows that pass through a tree while it is in the cache.
const BLOCK_ROWS: usize = 128;
/// Above the ordinal of any number.
const ABOVE_ALL: i64 = f64::INFINITY.to_bits() as i64 + 1;

/// Takes rows of features, `float32` or `float64`, and gives each row's scores in the same type.
pub struct Forest {
    nodes: Vec<Node>,
    roots: Vec<u32>,
    columns: Vec<Column>,
    /// The votes of each leaf, one leaf after another, and where each leaf's begin.
    votes: Vec<(usize, f64)>,
    vote_starts: Vec<usize>,
    targets: usize,
    aggregate: Aggregate,
    /// The number of features that a row must have.
    width: usize,
}

/// Leads to `next`, or to the node after that if the column's ordinal exceeds `cut`.
///
/// A leaf leads to itself, and its `cut` is `ABOVE_ALL` plus its index.
#[derive(Clone, Copy)]
struct Node {
    cut: i64,
    column: u32,
    next: u32,
}

/// A feature, and the ordinal that stands for it when it is NaN.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Column {
    feature: usize,
    missing: i64,
}

impl Column {
    #[inline(always)]
    fn ordinal<T: Real>(self, row: &[T]) -> i64 {
        let value = row[self.feature].to_f64();
        if value.is_nan() { self.missing } else { ordinal(value) }
    }
}

/// Takes where a row starts and a column, and gives the ordinal there.
trait Ordinals: Fn(usize, usize) -> i64 + Copy + Sync {}

impl<F: Fn(usize, usize) -> i64 + Copy + Sync> Ordinals for F {}

impl Forest {
    /// A few trees ask for fewer ordinals than a row has, so those are worked out on the way.
    fn ranks_ahead(&self) -> bool {
        const COLUMNS_PER_TREE: usize = 6;
        self.columns.len() <= COLUMNS_PER_TREE * self.roots.len()
    }

    fn score<T: Real>(&self, x: &Tensor, scores: &mut [f64], context: &mut Context) -> Result<()> {
        let (features, rows, width) = (x.as_slice::<T>()?, x.shape()[0], x.shape()[1]);
        let (columns, count) = (&self.columns[..], self.columns.len());
        if !self.ranks_ahead() {
            let ordinal = |start: usize, column: usize| columns[column].ordinal(&features[start..]);
            self.score_rows(&context.cpu(), (width, ordinal), scores);
            return Ok(());
        }
        let mut ranked = context.allocate(DType::I64, &[rows, count].into())?;
        let (cpu, ordinals) = (&context.cpu(), ranked.as_mut_slice::<i64>()?);
        cpu.for_each_chunk(ordinals, count, 4 * count, |first, chunk| {
            for (ordinals, row) in
                chunk.chunks_mut(count).zip(features[first * width..].chunks(width))
            {
                ordinals
                    .iter_mut()
                    .zip(columns)
                    .for_each(|(slot, column)| *slot = column.ordinal(row));
            }
        });
        self.score_rows(
            cpu,
            (count, |start: usize, column: usize| ordinals[start + column]),
            scores,
        );
        context.recycle(ranked);
        Ok(())
    }

    fn score_rows(&self, cpu: &Cpu, rows: (usize, impl Ordinals), scores: &mut [f64]) {
        const COST_PER_WALK: usize = 32;
        // Small batches are cut finer, so that all threads get a share.
        let (targets, (width, ordinals)) = (self.targets, rows);
        let unit = (scores.len() / targets / cpu.threads())
            .next_multiple_of(LANES)
            .clamp(LANES, BLOCK_ROWS);
        let cost = unit * self.roots.len() * COST_PER_WALK;
        let is_extreme = matches!(self.aggregate, Aggregate::Min | Aggregate::Max);
        cpu.for_each_chunk(scores, unit * targets, cost, |first, chunk| {
            for (block, scores) in (first..).zip(chunk.chunks_mut(unit * targets)) {
                scores.fill(if is_extreme { f64::NAN } else { 0.0 });
                self.gather_votes(cpu, ordinals, |row| (block * unit + row) * width, scores);
                if is_extreme {
                    scores.iter_mut().filter(|score| score.is_nan()).for_each(|unset| *unset = 0.0);
                } else if self.aggregate == Aggregate::Mean {
                    scores.iter_mut().for_each(|score| *score /= self.roots.len().max(1) as f64);
                }
            }
        });
    }

    /// The leaf that each walk reaches, from a node and with the row that starts at an offset.
    #[inline]
    fn descend(
        &self,
        ordinals: impl Ordinals,
        offsets: [usize; LANES],
        mut at: [u32; LANES],
    ) -> [usize; LANES] {
        loop {
            let mut lowest_cut = i64::MAX;
            for (at, offset) in at.iter_mut().zip(offsets) {
                let Node { cut, column, next } = self.nodes[*at as usize];
                *at = next + u32::from(ordinals(offset, column as usize) > cut);
                lowest_cut = lowest_cut.min(cut);
            }
            if lowest_cut >= ABOVE_ALL {
                return at.map(|at| (self.nodes[at as usize].cut - ABOVE_ALL) as usize);
            }
        }
    }

    #[inline]
    fn cast_votes(&self, leaf: usize, scores: &mut [f64]) {
        for &(target, weight) in &self.votes[self.vote_starts[leaf]..self.vote_starts[leaf + 1]] {
            let score = &mut scores[target];
            *score = match self.aggregate {
                Aggregate::Sum | Aggregate::Mean => *score + weight,
                Aggregate::Min => score.min(weight),
                Aggregate::Max => score.max(weight),
            };
        }
    }

    /// The lanes take a row each while there are enough rows, and then a tree each.
    fn gather_votes(
        &self,
        cpu: &Cpu,
        ordinals: impl Ordinals,
        start_of: impl Fn(usize) -> usize,
        scores: &mut [f64],
    ) {
        let targets = self.targets;
        let rows = scores.len() / targets;
        let grouped = rows - rows % LANES;
        for roots in self.roots.chunks(LANES).take_while(|_| !cpu.stop().holds()) {
            for &root in roots {
                for first in (0..grouped).step_by(LANES) {
                    let offsets = array::from_fn(|lane| start_of(first + lane));
                    for (row, leaf) in (first..).zip(self.descend(ordinals, offsets, [root; LANES]))
                    {
                        self.cast_votes(leaf, &mut scores[row * targets..]);
                    }
                }
            }
            for row in grouped..rows {
                let starts = array::from_fn(|lane| roots[lane.min(roots.len() - 1)]);
                for &leaf in &self.descend(ordinals, [start_of(row); LANES], starts)[..roots.len()]
                {
                    self.cast_votes(leaf, &mut scores[row * targets..]);
                }
            }
        }
    }
}

impl Operator for Forest {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        let [rows, features] = x.dims_of_rank("the input")?;
        ensure!(matches!(x.dtype, DType::F32 | DType::F64), "takes float32 or float64, not {x}");
        let fits = features.known().is_none_or(|features| features >= self.width);
        ensure!(fits, "the trees need {} features in each row, but the input is {x}", self.width);
        Ok(vec![Fact::new(x.dtype, [rows, self.targets.into()])])
    }

    keeps_apart!(the first axis);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let mut scores = context.allocate(DType::F64, outputs[0].shape())?;
        match inputs[0].dtype() {
            DType::F32 => self.score::<f32>(inputs[0], scores.as_mut_slice()?, context)?,
            _ => self.score::<f64>(inputs[0], scores.as_mut_slice()?, context)?,
        }
        convert(&context.cpu(), &scores, &mut outputs[0])?;
        context.recycle(scores);
        Ok(())
    }
}

impl fmt::Debug for Forest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Forest({} trees at {:p})", self.roots.len(), self.nodes.as_ptr())
    }
}
