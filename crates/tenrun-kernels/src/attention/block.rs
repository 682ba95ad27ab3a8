//! A block of queries on a tile of keys, and its two products.

use std::ops::Range;

use super::sight::within;
use super::{Attention, Sight};
use crate::epilogue::Sink;
use crate::gemm::{Operands, Product, Weights};
use crate::{Cpu, Epilogue};

/// Some keys with their values, ready to be multiplied by.
pub(super) struct Tile {
    pub range: Range<usize>,
    pub keys: Weights,
    pub values: Weights,
}

/// A few queries of one head, and the keys of one tile that they see. Each query sees some.
pub(super) struct Block<'a> {
    pub attention: &'a Attention<'a, f32>,
    pub sequence: usize,
    pub head: usize,
    pub queries: Range<usize>,
    /// They start at a panel of the tile.
    pub keys: Range<usize>,
    pub sight: Sight,
}

impl Block<'_> {
    /// The block's keys that a query sees.
    #[inline(always)]
    pub(super) fn keys_of(&self, query: usize) -> Range<usize> {
        within(self.sight.keys(query), &self.keys)
    }

    /// Where those are in the query's row of scores.
    #[inline(always)]
    pub(super) fn columns_of(&self, query: usize) -> Range<usize> {
        let keys = self.keys_of(query);
        keys.start - self.keys.start..keys.end - self.keys.start
    }

    /// Whether any query sees only some of the block's keys.
    #[inline(always)]
    pub(super) fn is_ragged(&self) -> bool {
        self.sight.keys(self.queries.end - 1).start > self.keys.start
            || self.sight.keys(self.queries.start).end < self.keys.end
    }

    /// How many queries have seen an earlier tile. They come first.
    #[inline(always)]
    pub(super) fn begun(&self) -> usize {
        within(self.sight.queries(&(0..self.keys.start)), &self.queries).len()
    }

    /// How many queries will see a later tile. They come last.
    #[inline(always)]
    pub(super) fn unfinished(&self) -> usize {
        within(self.sight.queries(&(self.keys.end..self.attention.sizes.keys)), &self.queries).len()
    }

    /// Multiplies the queries by the keys.
    pub(super) fn score(&self, cpu: &Cpu, tile: &Tile, scores: &mut [f32]) {
        let Block { attention, sequence, head, ref queries, ref keys, .. } = *self;
        let shape = [queries.len(), attention.sizes.depth];
        let left = attention.queries.matrix([sequence, head, queries.start, 0], shape);
        let weights = tile.keys.skip((keys.start - tile.range.start) * tile.keys.column_step);
        let sink = Sink::new(scores, keys.len(), &Epilogue::default());
        let operands = Operands { left: left.values, weights, sink };
        // SAFETY: `times` checks the queries, the keys are in the tile from the start of a panel, and
        // there is a score for each pair.
        unsafe { left.times(keys.len()).run(cpu, 1, &|_| operands) };
    }

    /// Multiplies the weights by the values.
    pub(super) fn mix(&self, cpu: &Cpu, tile: &Tile, weights: &[f32], mixed: &mut [f32]) {
        let values = tile.values;
        let (width, columns) = (self.keys.len(), self.attention.sizes.value_depth);
        let multiply = |left: &[f32], keys: Range<usize>, mixed: &mut [f32]| {
            let product = Product::plain(mixed.len() / columns, width, keys.len(), columns);
            let operands = Operands {
                left: &left[keys.start - self.keys.start..],
                weights: values.skip((keys.start - tile.range.start) * values.depth_step),
                sink: Sink::new(mixed, columns, &Epilogue::default()),
            };
            // SAFETY: the keys are in the tile, and `left` has a weight of each for each row mixed.
            unsafe { product.run(cpu, 1, &|_| operands) };
        };
        multiply(weights, self.keys.clone(), mixed);

        // A value outside a query's band has the weight zero, which does not hide a NaN or an infinity.
        if self.is_ragged() && mixed.iter().fold(false, |found, x| found | x.is_nan()) {
            let rows = weights.chunks_exact(width).zip(mixed.chunks_exact_mut(columns));
            for (query, (weights, mixed)) in self.queries.clone().zip(rows) {
                multiply(weights, self.keys_of(query), mixed);
            }
        }
    }
}
