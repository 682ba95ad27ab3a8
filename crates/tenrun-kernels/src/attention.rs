//! Attention, a few queries at a time, so that their scores never leave the cache.

use fearless_simd::prelude::*;

use crate::epilogue::Sink;
use crate::gemm::{Operands, Packing, Product, TILE_ROWS, Weights};
use crate::math::Math;
use crate::simd::{Lanes, dispatch, inlined};
use crate::walk::volume;
use crate::wide::{Wide, WideLanes};
use crate::{Cpu, Epilogue, Matrix};

/// Scores in a block: half of an L1 cache.
const BLOCK_LEN: usize = 4096;
/// The most queries in a block.
const BLOCK_ROWS: usize = 8 * TILE_ROWS;

/// `softmax(scale · queries · keys + mask) · values`, for each head of each sequence.
#[derive(Clone, Copy, Debug)]
pub struct Attention {
    /// How many sequences there are.
    pub batch: usize,
    /// How many heads each has.
    pub heads: usize,
    /// Queries in a head.
    pub queries: usize,
    /// Keys in a head, at least one, and as many values.
    pub keys: usize,
    /// The length of a query or key.
    pub depth: usize,
    /// The length of a value.
    pub value_depth: usize,
    /// Multiplies the scores.
    pub scale: f32,
    /// Whether probabilities that are NaN, as those of a fully masked query are, become zero.
    pub zero_nan: bool,
}

/// The operands of one head.
#[derive(Clone, Copy, Debug)]
pub struct Head<'a> {
    /// One contiguous row for each query.
    pub queries: Matrix<'a>,
    /// One column for each key.
    pub keys: Matrix<'a>,
    /// One row for each value.
    pub values: Matrix<'a>,
    /// One row for each query, contiguous or all one value.
    pub mask: Option<Matrix<'a>>,
    /// Laid out like the mask. A number here takes the place of its scaled score, whatever that
    /// is, before the mask is added. NaN leaves the score as it is.
    pub replacements: Option<Matrix<'a>>,
}

impl Attention {
    /// How many values of scratch [`Attention::run`] needs. Saturates on overflow.
    pub fn scratch_len(&self, cpu: &Cpu) -> usize {
        self.room(cpu).saturating_mul(volume(&[self.batch, self.heads]).min(cpu.threads()))
    }

    /// Writes `[batch, queries, heads, value_depth]`. `operands` takes a sequence and a head.
    ///
    /// # Panics
    /// If a matrix or slice does not fit the sizes.
    pub fn run<'a>(
        &self,
        cpu: &Cpu,
        operands: &(dyn Fn(usize, usize) -> Head<'a> + Sync),
        scratch: &mut [f32],
        output: &mut [f32],
    ) {
        let Self { batch, heads, queries, keys, depth, value_depth, .. } = *self;
        assert!(keys > 0 && output.len() == volume(&[batch, queries, heads, value_depth]));
        if output.is_empty() {
            return;
        }
        let sink = Sink::new(output, heads * value_depth, &Epilogue::default());
        let cost = Product::plain(queries, depth, depth + value_depth, keys).cost();
        cpu.for_each_job(batch * heads, cost, scratch, self.room(cpu), &|cpu, index, scratch| {
            let (sequence, head) = (index / heads, index % heads);
            let sink = sink.at(sequence * queries, head * value_depth);
            // SAFETY: each head has its own rows and columns of the output.
            unsafe { self.attend(cpu, operands(sequence, head), scratch, sink) };
        });
    }

    fn packings(&self, cpu: &Cpu) -> [Packing; 2] {
        let Self { keys, depth, value_depth, .. } = *self;
        [Packing::new(cpu, depth, keys, depth), Packing::new(cpu, keys, value_depth, keys)]
    }

    fn block_rows(&self) -> usize {
        ((BLOCK_LEN / self.keys.max(1) / TILE_ROWS).max(2) * TILE_ROWS)
            .min(BLOCK_ROWS)
            .min(self.queries)
    }

    fn room(&self, cpu: &Cpu) -> usize {
        let lens = self.packings(cpu).map(|packing| packing.len());
        let scores = volume(&[self.block_rows(), self.keys]);
        lens.into_iter().fold(scores | 15, usize::saturating_add).saturating_add(1)
    }

    /// # Safety
    /// `sink` must have a row for each query, of `value_depth` columns that belong to this thread.
    unsafe fn attend(&self, cpu: &Cpu, head: Head<'_>, scratch: &mut [f32], sink: Sink) {
        let Self { queries, keys, depth, value_depth, .. } = *self;
        let shapes = [head.queries, head.keys, head.values].map(|matrix| matrix.shape);
        assert_eq!(shapes, [[queries, depth], [depth, keys], [keys, value_depth]]);
        let [key_packing, value_packing] = self.packings(cpu);
        let (key_room, scratch) = scratch.split_at_mut(key_packing.len());
        let (value_room, scratch) = scratch.split_at_mut(value_packing.len());
        let key_weights = Weights::for_one_use(cpu, &head.keys, queries, key_packing, key_room);
        let value_weights =
            Weights::for_one_use(cpu, &head.values, queries, value_packing, value_room);

        let blocks = (0..queries).step_by(self.block_rows());
        for first in blocks.take_while(|_| !cpu.stop().holds()) {
            let rows = self.block_rows().min(queries - first);
            let (block, scores) = (head.queries.rows(first, rows), &mut scratch[..rows * keys]);
            let score_sink = Sink::new(scores, keys, &Epilogue::default());
            let scoring = Operands { left: block.values, weights: key_weights, sink: score_sink };
            // SAFETY: the sizes of all three were checked.
            unsafe { block.times(keys).run(cpu, 1, &|_| scoring) };

            let (mask, mut scale) = (head.mask.map(|mask| mask.rows(first, rows)), self.scale);
            if let Some(replacements) = head.replacements.map(|it| it.rows(first, rows)) {
                dispatch!(cpu, simd => self.scale_or_replace(simd, replacements, scores));
                scale = 1.0;
            }
            let factors = dispatch!(cpu, simd => self.exponentiate(simd, scale, mask, scores));

            let mixing = Operands { left: scores, weights: value_weights, sink: sink.at(first, 0) };
            // SAFETY: as above, and by this function's contract.
            unsafe {
                Product::plain(rows, keys, keys, value_depth).run(cpu, 1, &|_| mixing);
                dispatch!(cpu, simd => for (row, &factor) in (first..).zip(&factors[..rows]) {
                    simd.map_row(None, sink.row(row, value_depth), inlined!(|x: Wide<_>, _, _| x * factor));
                });
            }
        }
    }

    #[inline(always)]
    fn scale_or_replace<S: Lanes>(&self, simd: S, replacements: Matrix<'_>, scores: &mut [f32]) {
        let [row_step, step] = replacements.strides;
        for (index, row) in scores.chunks_exact_mut(self.keys).enumerate() {
            let numbers = &replacements.values[index * row_step..];
            let uniform = simd.wide(numbers[0]);
            simd.map_row(
                None,
                row,
                inlined!(|x: Wide<S>, at: usize, count: usize| {
                    let number =
                        if step == 1 { simd.read(&numbers[at..at + count]) } else { uniform };
                    number.is_nan().select(x * self.scale, number)
                }),
            );
        }
    }

    /// Turns rows of scores into weights, and gives the factors that would make them probabilities.
    ///
    /// All rows pass one stage before the next, so that none waits for its own maximum.
    #[inline(always)]
    fn exponentiate<S: Lanes>(
        &self,
        simd: S,
        scale: f32,
        mask: Option<Matrix<'_>>,
        scores: &mut [f32],
    ) -> [f32; BLOCK_ROWS] {
        let (scale, lowest) = (simd.wide(scale), simd.wide(f32::NEG_INFINITY));
        let mut numbers = [0.0; BLOCK_ROWS];
        for (index, row) in scores.chunks_exact_mut(self.keys).enumerate() {
            let (addends, step) = mask.map_or((&[0.0][..], 0), |mask| {
                (&mask.values[index * mask.strides[0]..], mask.strides[1])
            });
            let (uniform, mut max) = (simd.wide(addends[0]), lowest);
            simd.map_row(
                None,
                row,
                inlined!(|x: Wide<S>, at: usize, count: usize| {
                    let x = x.mul_add(
                        scale,
                        if step == 1 { simd.read(&addends[at..at + count]) } else { uniform },
                    );
                    max = max.max(simd.first_lanes(x, count, lowest));
                    x
                }),
            );
            numbers[index] = max.reduce_max();
        }
        for (row, number) in scores.chunks_exact_mut(self.keys).zip(&mut numbers) {
            let (max, mut sum) = (*number, simd.wide(0.0));
            simd.map_row(
                None,
                row,
                inlined!(|x: Wide<S>, _, count| {
                    let weight = simd.exp_flushed(x - max);
                    sum += simd.first_lanes(weight, count, simd.wide(0.0));
                    weight
                }),
            );
            *number = sum.reduce_sum().recip();
            // A NaN that the maximum misses still reaches the sum.
            if self.zero_nan && number.is_nan() {
                row.fill(0.0);
                *number = 1.0;
            }
        }
        numbers
    }
}
