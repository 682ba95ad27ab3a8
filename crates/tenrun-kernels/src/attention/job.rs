//! One thread's work on a group of heads: the loops over tiles and blocks.

use std::ops::Range;
use std::slice;

use fearless_simd::prelude::*;

use super::block::{Block, Tile};
use super::operands::widened;
use super::sight::within;
use super::softmax::{Running, Update};
use super::{Attention, Cache, Grid, Sight, Sizes};
use crate::gemm::{Packing, TILE_ROWS, Weights};
use crate::shared_slice::SharedSlice;
use crate::simd::{Lanes, MAX_LANES, dispatch, inlined};
use crate::walk::volume;
use crate::wide::{WIDE, Wide, WideLanes};
use crate::{Cpu, Matrix};

/// Floats in a tile's keys and values: half of a small L2 cache.
const TILE_LEN: usize = 64 * 1024;
/// The fewest keys in a full tile, however long they are.
const MIN_TILE_KEYS: usize = 128;
pub(super) const MAX_TILE_KEYS: usize = 512;
/// Keys that make whole panels, with any instruction set.
const PANEL_KEYS: usize = 2 * MAX_LANES;
/// Scores in a block: half of an L1 cache.
const BLOCK_LEN: usize = 4096;
pub(super) const MAX_BLOCK_QUERIES: usize = 8 * TILE_ROWS;

/// How a call is cut up. None of it depends on the threads, so neither do the results.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    /// Heads in a group.
    pub group: usize,
    /// Blocks in a head.
    pub blocks: usize,
    block_queries: usize,
    tile_keys: usize,
    /// Floats for widened keys and values, packed keys, packed values, scores, mixed values, top scores and sums.
    rooms: [usize; 7],
}

impl Tiling {
    pub(super) fn new(cpu: &Cpu, attention: &Attention<'_, f32>) -> Self {
        let Sizes { queries, keys, depth, value_depth, .. } = attention.sizes;
        let (group, is_half) = (attention.group(), matches!(attention.cache, Cache::Halves(_)));
        let fitting = (TILE_LEN / (depth + value_depth).max(1)).clamp(MIN_TILE_KEYS, MAX_TILE_KEYS);
        let tile_keys = (fitting - fitting % PANEL_KEYS).min(keys).max(1);
        let block_queries = ((BLOCK_LEN / tile_keys / TILE_ROWS).max(2) * TILE_ROWS)
            .min(MAX_BLOCK_QUERIES)
            .min(queries.max(1));
        let rooms = [
            volume(&[usize::from(is_half), tile_keys, depth + value_depth]),
            Packing::in_panels(cpu, depth, tile_keys).len(),
            Packing::in_panels(cpu, tile_keys, value_depth).len(),
            block_queries * tile_keys,
            volume(&[block_queries, value_depth]),
            volume(&[group, queries]),
            volume(&[group, queries]),
        ];
        // Each starts on a cache line.
        let rooms = rooms.map(|len| len.div_ceil(WIDE).saturating_mul(WIDE));
        Self { group, blocks: queries.div_ceil(block_queries), block_queries, tile_keys, rooms }
    }

    /// The scratch of one job.
    pub(super) fn room(&self) -> usize {
        self.rooms.into_iter().fold(0, usize::saturating_add)
    }

    /// Cuts `keys` into tiles of about one length.
    fn tiles(&self, keys: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let count = keys.len().div_ceil(self.tile_keys).max(1);
        let len = keys.len().div_ceil(count).max(1).next_multiple_of(PANEL_KEYS);
        keys.clone().step_by(len).map(move |first| first..keys.end.min(first + len))
    }
}

/// Every `parts`th block of a group. Taking turns evens out the blocks of causal attention.
pub(super) struct Job<'a> {
    pub attention: &'a Attention<'a, f32>,
    pub tiling: Tiling,
    pub sequence: usize,
    pub first_head: usize,
    pub part: usize,
    pub parts: usize,
    pub sight: Sight,
    pub output: SharedSlice<'a, f32>,
}

impl Job<'_> {
    /// # Safety
    /// Nothing else may use the rows of the output that belong to this job's blocks.
    pub(super) unsafe fn run(&self, cpu: &Cpu, mut scratch: &mut [f32]) {
        let Self { attention, tiling, sequence, sight, .. } = *self;
        let queries = attention.sizes.queries;
        let [wide_room, key_room, value_room, scores, mixed, tops, sums] =
            tiling.rooms.map(|len| scratch.split_off_mut(..len).expect("the scratch is too short"));
        let mut update = Update::NONE;

        let seen = sight.keys_of_any(&(0..queries));
        // No tile will reach a query that sees no key. Such queries come first or last.
        if sight.keys(0).is_empty() || sight.keys(queries - 1).is_empty() {
            for (head, block) in self.blocks(0..queries) {
                let nothing = 0.0 * attention.normalizer(attention.initial(head).1);
                let ((first, step), len) =
                    (self.output_rows(head, &block), attention.sizes.value_depth);
                for (row, _) in block.enumerate().filter(|&(_, query)| sight.keys(query).is_empty())
                {
                    // SAFETY: the row is in the output, and belongs to one of this job's blocks.
                    unsafe { slice::from_raw_parts_mut(first.add(row * step), len) }.fill(nothing);
                }
            }
        }

        for range in tiling.tiles(seen).take_while(|_| !cpu.stop().holds()) {
            let tile = self.tile(cpu, range, wide_room, [key_room, value_room]);
            for (head, block) in self.blocks(sight.queries(&tile.range)) {
                let keys = within(sight.keys_of_any(&block), &tile.range);
                // A product can start only at a panel.
                let keys = keys.start - (keys.start - tile.range.start) % PANEL_KEYS..keys.end;
                let first = (head - self.first_head) * queries + block.start;
                let running = Running { tops: &mut tops[first..], sums: &mut sums[first..] };
                let scores = &mut scores[..block.len() * keys.len()];
                let mixed = &mut mixed[..block.len() * attention.sizes.value_depth];
                let block = Block { attention, sequence, head, queries: block, keys, sight };

                block.score(cpu, &tile, scores);
                block.weigh(cpu, scores, running, &mut update);
                block.mix(cpu, &tile, scores, mixed);
                // SAFETY: the block is one of this job's.
                unsafe { dispatch!(cpu, simd => self.merge(simd, &block, &update, mixed)) };
                if cpu.stop().holds() {
                    return;
                }
            }
        }
    }

    /// This job's blocks that have any of these queries, each with its head.
    fn blocks(&self, queries: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let Tiling { group, blocks, block_queries, .. } = self.tiling;
        let indices = queries.start / block_queries..queries.end.div_ceil(block_queries);
        (0..group)
            .flat_map(move |head| indices.clone().map(move |index| (head, index)))
            .filter(move |(head, index)| {
                self.parts == 1 || (head * blocks + index) % self.parts == self.part
            })
            .map(move |(head, index)| {
                let block = index * block_queries..(index + 1) * block_queries;
                (self.first_head + head, within(block, &queries))
            })
    }

    /// The result may point into any of the rooms.
    fn tile(
        &self,
        cpu: &Cpu,
        range: Range<usize>,
        wide_room: &mut [f32],
        [key_room, value_room]: [&mut [f32]; 2],
    ) -> Tile {
        let (keys, values) = match &self.attention.cache {
            Cache::Plain(cache) => self.matrices(cache, &range),
            Cache::Halves(cache) => {
                let (keys, values) = self.matrices(cache, &range);
                let rooms = wide_room.split_at_mut(keys.shape[0] * range.len());
                (widened(cpu, keys, rooms.0), widened(cpu, values, rooms.1))
            }
        };
        let queries = self.attention.sizes.queries;
        let [keys, values] = [(keys, key_room), (values, value_room)].map(|(matrix, room)| {
            let [depth, columns] = matrix.shape;
            let packing = Packing::new(cpu, depth, columns, depth);
            Weights::for_one_use(cpu, &matrix, queries, packing, &mut room[..packing.len()])
        });
        Tile { range, keys, values }
    }

    fn matrices<'a, T: Copy>(
        &self,
        [keys, values]: &[Grid<'a, T>; 2],
        range: &Range<usize>,
    ) -> (Matrix<'a, T>, Matrix<'a, T>) {
        let Self { attention, sequence, first_head: head, .. } = *self;
        let Sizes { depth, value_depth, .. } = attention.sizes;
        (
            keys.matrix([sequence, head, 0, range.start], [depth, range.len()]),
            values.matrix([sequence, head, range.start, 0], [range.len(), value_depth]),
        )
    }

    /// Adds what a block has mixed from one tile to what it had from the earlier ones.
    ///
    /// # Safety
    /// The block must be one of this job's.
    #[inline(always)]
    unsafe fn merge<S: Lanes>(&self, simd: S, block: &Block<'_>, update: &Update, mixed: &[f32]) {
        let (len, begun) = (self.attention.sizes.value_depth, block.begun());
        let (first, step) = self.output_rows(block.head, &block.queries);
        for (row, &factor) in update.factors[..block.queries.len()].iter().enumerate() {
            // SAFETY: the row is in the output, and each row belongs to one block.
            let output = unsafe { slice::from_raw_parts_mut(first.add(row * step), len) };
            let mixed = &mixed[row * len..][..len];
            if row < begun {
                let decay = update.decays[row];
                let add = inlined!(|x: Wide<S>, at: usize, count: usize| {
                    x.mul_add(decay, simd.read(&mixed[at..at + count])) * factor
                });
                simd.map_row(None, output, add);
            } else {
                simd.map_row(Some(mixed), output, inlined!(|x: Wide<S>, _, _| x * factor));
            }
        }
    }

    /// Where the first of some queries has its row in the output, and the step to the next.
    #[inline(always)]
    fn output_rows(&self, head: usize, block: &Range<usize>) -> (*mut f32, usize) {
        let Sizes { heads, queries, value_depth, .. } = self.attention.sizes;
        let start = ((self.sequence * queries + block.start) * heads + head) * value_depth;
        (self.output.start().wrapping_add(start), heads * value_depth)
    }
}
