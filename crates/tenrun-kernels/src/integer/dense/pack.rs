//! Lays dense weights out in panels of sixteen columns, in the order that the tile loop reads them.
//!
//! ```text
//! packed:  panel, panel, .., extra block, extra block, ..
//! panel:   the sum of each column | its crossing | the range of its extra blocks | block, block, ..
//! block:   column 0's next 4 bytes | column 1's | .. | column 15's
//! ```
//!
//! Four bytes are four weights, or two with [`Method::Words`]. With [`Method::NarrowWords`], those
//! two take two bytes, so a block is half as long. For crossings, see [`crossing`].
//!
//! # Extra blocks
//!
//! [`Method::BytePairs`] adds products in 16-bit lanes. With levels of up to 255, that is exact as
//! long as the positive weights that meet in a lane add up to at most 128, and the negative ones
//! likewise. So weights of 100 and 50 are packed as 100 and 28, and an extra block holds 0 and 22.
//! It is multiplied afterwards, by the same levels. Trained weights are mostly small, so extra
//! blocks are few. With [`Method::Quads`], they hold only what does not fit an `i8`.

use std::array;

use fearless_simd::i16x32;
use fearless_simd::prelude::*;

use super::crossing;
use crate::integer::lanes::{BLOCK_BYTES, Sums};
use crate::integer::panel::column_sums;
use crate::integer::plan::{ConvPlan, Method};
use crate::simd::{Portable, portable};
use crate::walk::volume;
use crate::wide::WIDE;

/// What the weights of one sign may add up to in a lane.
const ALLOWANCE: i16 = 128;
/// The columns' sums and crossings, then the first extra block and the one past the last.
const HEAD_BYTES: usize = 3 * BLOCK_BYTES;
/// An extra block, then the run and the depth within it of the levels that it multiplies.
pub(super) const EXTRA_BYTES: usize = BLOCK_BYTES + size_of::<[usize; 2]>();
/// Blocks of words in one iteration of the tile loop.
pub(super) const WORD_BLOCKS: usize = 2;
/// The bytes after the last panel of quads, since the matrix unit reads sixteen blocks at a time.
pub(super) const QUADS_SLACK: usize = 16 * BLOCK_BYTES;

/// Four weights of each column, not yet narrowed to bytes.
type WideBlock = [i16; BLOCK_BYTES];

/// The sizes of a convolution's packed weights.
#[derive(Clone, Copy)]
pub(in crate::integer) struct Packing {
    plan: ConvPlan,
    depth: usize,
    /// The depth comes in runs that are contiguous in the input. Zeros pad each to whole
    /// iterations.
    pub run_len: usize,
    runs: usize,
    /// The depth in each iteration of the tile loop.
    iteration_depth: usize,
    /// The iterations in a run.
    pub iterations: usize,
    pub panels_per_group: usize,
    pub panel_bytes: usize,
}

/// The weights of sixteen columns.
#[derive(Clone, Copy)]
pub(super) struct Panel<'a> {
    pub head: &'a [[u8; BLOCK_BYTES]; 3],
    pub blocks: &'a [u8],
    pub extras: &'a [[u8; EXTRA_BYTES]],
}

impl Panel<'_> {
    /// The sum of each column.
    #[inline(always)]
    pub(super) fn totals<S: Simd>(&self, simd: S) -> Sums<S> {
        Sums::from_bytes(self.head[0].simd_into(simd))
    }

    /// The crossing of each column.
    #[inline(always)]
    pub(super) fn crossings<S: Simd>(&self, simd: S) -> Sums<S> {
        Sums::from_bytes(self.head[1].simd_into(simd))
    }
}

impl Packing {
    pub(in crate::integer) fn new(plan: &ConvPlan) -> Self {
        let (blocks, iteration_depth) = match plan.method {
            Method::BytePairs { blocks } => (blocks, 4 * blocks),
            Method::Quads => (1, 4),
            Method::Octets => (2, 8),
            Method::NarrowWords => (WORD_BLOCKS / 2, 2 * WORD_BLOCKS),
            _ => (WORD_BLOCKS, 2 * WORD_BLOCKS),
        };
        let run_len = plan.joined_taps * plan.filter.inputs;
        let iterations = run_len.div_ceil(iteration_depth);
        let runs = plan.depth() / run_len;
        let panel_bytes = HEAD_BYTES + runs * iterations * blocks * BLOCK_BYTES;
        let panels_per_group = plan.filter.outputs.div_ceil(WIDE);
        Self {
            plan: *plan,
            depth: plan.depth(),
            run_len,
            runs,
            iteration_depth,
            iterations,
            panels_per_group,
            panel_bytes,
        }
    }

    pub(super) fn panels(&self) -> usize {
        self.plan.filter.groups * self.panels_per_group
    }

    pub(super) fn has_whole_iterations(&self) -> bool {
        self.run_len.is_multiple_of(self.iteration_depth)
    }

    pub(in crate::integer) fn len(&self) -> usize {
        let slack = if self.plan.method == Method::Quads { QUADS_SLACK } else { 0 };
        let after = self.plan.extras * EXTRA_BYTES + slack;
        volume(&[self.panels(), self.panel_bytes]).saturating_add(after)
    }

    /// The levels in a run, with what fills it up to whole iterations.
    pub(super) fn padded_run_len(&self) -> usize {
        self.iterations * self.iteration_depth
    }

    pub(super) fn padded_depth(&self) -> usize {
        self.runs * self.padded_run_len()
    }

    #[inline]
    pub(super) fn panel<'a>(&self, packed: &'a [u8], index: usize) -> Panel<'a> {
        let (panels, extras) = packed.split_at(self.panels() * self.panel_bytes);
        let (head, blocks) =
            panels[index * self.panel_bytes..][..self.panel_bytes].split_at(HEAD_BYTES);
        let head: &[[u8; BLOCK_BYTES]; 3] = bytemuck::from_bytes(head);
        let [first, end]: [usize; 2] =
            bytemuck::pod_read_unaligned(&head[2][..size_of::<[usize; 2]>()]);
        let extras = &extras.as_chunks::<EXTRA_BYTES>().0[first..end];
        let is_inside = |[run, at]: [usize; 2]| run < self.runs && at <= self.padded_run_len() - 4;
        assert!(extras.iter().map(place_of).all(is_inside));
        Panel { head, blocks, extras }
    }

    /// Counts the extra blocks of every `step`th panel.
    pub(in crate::integer) fn count_extras(&self, weights: &[i16], step: usize) -> usize {
        let mut count = 0;
        for columns in self.columns_by_panel(weights).step_by(step) {
            self.split(columns, |_| {}, |_, _| count += 1);
        }
        count
    }

    pub(in crate::integer) fn pack(&self, weights: &[i16], packed: &mut [u8]) {
        let (panels, extras) = packed.split_at_mut(self.panels() * self.panel_bytes);
        let (extras, mut used) = (extras.as_chunks_mut::<EXTRA_BYTES>().0, 0);
        let depth = self.depth;
        for (columns, panel) in
            self.columns_by_panel(weights).zip(panels.chunks_mut(self.panel_bytes))
        {
            let (head, blocks) = panel.split_at_mut(HEAD_BYTES);
            let (blocks, first_extra) = (blocks.as_chunks_mut::<BLOCK_BYTES>().0, used);
            let mut crossings = [0; WIDE];
            if self.plan.method.takes_words() {
                crossings = self.pack_words(columns, blocks);
            } else {
                let mut blocks = blocks.iter_mut();
                let put = |block| blocks.next().into_iter().for_each(|slot| *slot = block);
                self.split(columns, put, |block, at| {
                    extras[used][..BLOCK_BYTES].copy_from_slice(&block);
                    extras[used][BLOCK_BYTES..].copy_from_slice(bytemuck::bytes_of(&at));
                    used += 1;
                });
            }
            let (sums, extent) = ([column_sums(columns, depth), crossings], [first_extra, used]);
            let (for_sums, for_extent) = head.split_at_mut(size_of_val(&sums));
            for_sums.copy_from_slice(bytemuck::bytes_of(&sums));
            for_extent[..size_of_val(&extent)].copy_from_slice(bytemuck::bytes_of(&extent));
        }
    }

    fn columns_by_panel<'a>(&self, weights: &'a [i16]) -> impl Iterator<Item = &'a [i16]> {
        let depth = self.depth;
        let groups = weights.chunks(self.plan.filter.outputs * depth);
        groups.flat_map(move |group| group.chunks(WIDE * depth))
    }

    /// The run of each iteration, and its depth in that.
    fn iteration_places(&self) -> impl Iterator<Item = [usize; 2]> {
        let Self { iterations, iteration_depth, .. } = *self;
        (0..self.runs).flat_map(move |run| {
            (0..iterations).map(move |iteration| [run, iteration * iteration_depth])
        })
    }

    /// The weights of each column from a depth in a run, and zeros where there are none.
    #[inline(always)]
    fn quads(&self, columns: &[i16], [run, at]: [usize; 2]) -> WideBlock {
        let mut quads = [0; BLOCK_BYTES];
        for (index, quad) in quads.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let start = index * self.depth + run * self.run_len;
            let rest = columns.get(start + at..start + self.run_len).unwrap_or(&[]);
            match rest.first_chunk() {
                Some(whole) => *quad = *whole,
                None => quad[..rest.len()].copy_from_slice(rest),
            }
        }
        quads
    }

    /// Gives the crossing of each column.
    fn pack_words(&self, columns: &[i16], blocks: &mut [[u8; BLOCK_BYTES]]) -> [i32; WIDE] {
        let is_narrow = self.plan.method == Method::NarrowWords;
        let iterations = blocks.chunks_mut(if is_narrow { 1 } else { WORD_BLOCKS });
        let mut crossings = [0i32; WIDE];
        for (blocks, at) in iterations.zip(self.iteration_places()) {
            let quads = self.quads(columns, at);
            for (sum, quad) in crossings.iter_mut().zip(quads.as_chunks().0) {
                *sum = sum.wrapping_add(crossing::of_quad(*quad));
            }
            let pairs: [u32; 2 * WIDE] = bytemuck::cast(quads);
            let half = |half| array::from_fn::<_, WIDE, _>(|column| pairs[2 * column + half]);
            let words: WideBlock = bytemuck::cast([half(0), half(1)]);
            match blocks {
                [bytes] => *bytes = words.map(|word| word as u8),
                _ => blocks.copy_from_slice(bytemuck::cast_slice(&words)),
            }
        }
        crossings
    }

    /// Cuts a panel into its blocks of bytes, and extra ones with their places.
    fn split(
        &self,
        columns: &[i16],
        mut block: impl FnMut([u8; BLOCK_BYTES]),
        mut extra: impl FnMut([u8; BLOCK_BYTES], [usize; 2]),
    ) {
        let full = Allowances::full(matches!(self.plan.method, Method::BytePairs { .. }));
        for [run, start] in self.iteration_places() {
            let mut allowances = full;
            for at in (start..start + self.iteration_depth).step_by(4).map(|depth| [run, depth]) {
                let mut rest = self.quads(columns, at);
                block(allowances.take(&mut rest));
                while rest.iter().fold(0, |bits, weight| bits | weight) != 0 {
                    extra({ full }.take(&mut rest), at);
                }
            }
        }
    }
}

/// The run that an extra block belongs to, and its depth within that.
#[inline(always)]
pub(super) fn place_of(extra: &[u8; EXTRA_BYTES]) -> [usize; 2] {
    bytemuck::pod_read_unaligned(&extra[BLOCK_BYTES..])
}

/// The bounds on the next weight of each 16-bit lane.
#[derive(Clone, Copy)]
struct Allowances {
    /// Whether a weight leaves less for the next.
    are_shared: bool,
    least: i16x32<Portable>,
    most: i16x32<Portable>,
}

impl Allowances {
    fn full(are_shared: bool) -> Self {
        let most = i16x32::splat(portable(), ALLOWANCE);
        Self { are_shared, least: -most, most }
    }

    /// Moves as much of each weight as is allowed into a block.
    #[inline(always)]
    fn take(&mut self, rest: &mut WideBlock) -> [u8; BLOCK_BYTES] {
        let halves: [[i16; 2 * WIDE]; 2] = bytemuck::cast(*rest);
        let [low, high] = halves.map(|half| i16x32::simd_from(portable(), half));
        let mut take = |weights: i16x32<Portable>| {
            let taken = weights.max(self.least).min(self.most).min(i16::from(i8::MAX));
            if self.are_shared {
                self.least -= taken.min(0);
                self.most -= taken.max(0);
            }
            taken
        };
        let (first, second) = low.deinterleave(high);
        let taken = take(first).interleave(take(second));
        *rest = bytemuck::cast([(low - taken.0).to_array(), (high - taken.1).to_array()]);
        taken.0.saturating_narrow(taken.1).to_bytes().to_array()
    }
}

/// The method that needs the fewest instructions for a sample of the panels.
pub(in crate::integer) fn cheapest_method(plan: ConvPlan, weights: &[i16]) -> Method {
    const SAMPLES: usize = 4;
    let cost = |&method: &Method| {
        let packing = Packing::new(&ConvPlan { method, ..plan });
        let step = packing.panels().div_ceil(SAMPLES);
        let iterations = packing.iteration_places().count() * packing.panels().div_ceil(step);
        // For each row, a block takes a broadcast, two products and two additions. An iteration of
        // byte pairs also takes two instructions to widen.
        match method {
            Method::BytePairs { blocks } => {
                iterations * (5 * blocks + 3) + 10 * packing.count_extras(weights, step)
            }
            _ => iterations * 5 * WORD_BLOCKS,
        }
    };
    let byte_pairs = [4, 2, 1].map(|blocks| Method::BytePairs { blocks });
    byte_pairs.into_iter().chain([Method::Words]).min_by_key(cost).unwrap_or(Method::Words)
}
