//! Attention with one query in each head, as when text is generated.
//!
//! All the time goes to reading the cache, so it is read once. A job takes a *span* of one group's
//! keys for all the heads in the group, and leaves a *partial* result for each. So a long context
//! keeps many threads busy, however few the groups are. The partial results are then weighed against
//! each other. The spans do not depend on the threads, so neither do the results.

use std::ops::Range;

use super::block::Block;
use super::job::MAX_TILE_KEYS;
use super::operands::Cache;
use super::softmax::weigh_alone;
use super::{Attention, Blind, Grid, Sizes, lone};
use crate::Cpu;
use crate::cpu::share;
use crate::registers::{F16, F32, Stored};
use crate::shared_slice::SharedSlice;
use crate::walk::volume;

const SPAN_KEYS: usize = MAX_TILE_KEYS / 2;
/// The numbers that a partial result has beside the mixed values: its top score, and its sum of weights.
const SUMMARY: usize = 2;

pub(super) struct Decoding<'a> {
    attention: &'a Attention<'a, f32>,
    /// Heads in a group.
    group: usize,
    /// The most spans that a sequence has.
    spans: usize,
}

impl<'a> Decoding<'a> {
    /// `None` unless there is one query, and each key and each value is contiguous.
    pub(super) fn of(attention: &'a Attention<'a, f32>) -> Option<Self> {
        let Sizes { batch, queries, value_depth, .. } = attention.sizes;
        let [keys, values] = attention.cache.strides();
        (queries == 1 && value_depth > 0 && keys[2] == 1 && values[3] == 1).then(|| {
            let longest = (0..batch).map(|sequence| attention.scored(sequence).keys(0).len()).max();
            let spans = longest.unwrap_or(0).div_ceil(SPAN_KEYS).max(1);
            Self { attention, group: attention.group(), spans }
        })
    }

    pub(super) fn scratch_len(&self, cpu: &Cpu) -> usize {
        volume(&[self.jobs(), self.partials_len()])
            .saturating_add(volume(&[cpu.threads(), self.scores_len()]))
    }

    pub(super) fn run(&self, cpu: &Cpu, scratch: &mut [f32], output: &mut [f32]) {
        let Sizes { heads, keys, depth, value_depth, .. } = self.attention.sizes;
        let (jobs, len, groups) = (self.jobs(), self.partials_len(), heads / self.group);
        let (partials, scores) = scratch.split_at_mut(jobs * len);
        let shared = SharedSlice::new(partials);
        let cost = keys.div_ceil(self.spans) * (depth + value_depth) * (self.group + 4) / 8;
        cpu.for_each_lone_job(jobs, cost, scores, self.scores_len(), &|cpu, job, scores| {
            let (group, span) = (job / self.spans, job % self.spans);
            let place = [group / groups, group % groups * self.group];
            // SAFETY: each job has its own partial results.
            let partials = unsafe { shared.part(job * len..(job + 1) * len) };
            let keys = self.span(place[0], span);
            match &self.attention.cache {
                Cache::Plain(cache) => {
                    self.attend::<F32>(cpu, cache, place, keys, scores, partials)
                }
                Cache::Halves(cache) => {
                    self.attend::<F16>(cpu, cache, place, keys, scores, partials)
                }
            }
        });
        cpu.for_each_chunk(output, value_depth, self.spans * value_depth, |first, rows| {
            for (row, output) in (first..).zip(rows.chunks_exact_mut(value_depth)) {
                let own = &partials[row / self.group * self.spans * len..][..self.spans * len];
                self.merge(row % heads, own, output);
            }
        });
    }

    fn jobs(&self) -> usize {
        let Sizes { batch, heads, .. } = self.attention.sizes;
        volume(&[batch, heads / self.group, self.spans])
    }

    /// A job leaves the summary of each head, and then what each has mixed.
    fn partials_len(&self) -> usize {
        volume(&[self.group, self.attention.sizes.value_depth.saturating_add(SUMMARY)])
    }

    fn scores_len(&self) -> usize {
        volume(&[self.group, SPAN_KEYS])
    }

    /// A sequence is cut by its own length, so that its neighbours do not change its result.
    fn span(&self, sequence: usize, index: usize) -> Range<usize> {
        let seen = self.attention.scored(sequence).keys(0);
        let count = seen.len().div_ceil(SPAN_KEYS);
        let own = if index < count { share(seen.len(), count, index) } else { 0..0 };
        seen.start + own.start..seen.start + own.end
    }

    fn attend<T: Stored>(
        &self,
        cpu: &Cpu,
        [all_keys, all_values]: &[Grid<'_, T::Bits>; 2],
        [sequence, first_head]: [usize; 2],
        keys: Range<usize>,
        scores: &mut [f32],
        partials: &mut [f32],
    ) {
        let (attention, count) = (self.attention, keys.len());
        let Sizes { depth, value_depth, .. } = attention.sizes;
        let (summaries, mixed) = partials.split_at_mut(self.group * SUMMARY);
        let summaries = summaries.as_chunks_mut().0;
        if count == 0 {
            summaries.fill([f32::NEG_INFINITY, 0.0]);
            return mixed.fill(0.0);
        }
        let (scores, sight) = (&mut scores[..self.group * count], attention.scored(sequence));
        let queries = attention.queries.across_heads([sequence, first_head], [self.group, depth]);
        let rows = all_keys.matrix([sequence, first_head, 0, keys.start], [depth, count]);
        lone::score::<T>(cpu, queries, rows.transposed(), scores);
        for ((head, scores), summary) in (first_head..).zip(scores.chunks_mut(count)).zip(summaries)
        {
            let block =
                Block { attention, sequence, head, queries: 0..1, keys: keys.clone(), sight };
            block.adjust(cpu, scores);
            let (top, sum) = weigh_alone(cpu, scores);
            if sum.is_nan() && attention.blind == Blind::ZeroIfNan {
                scores.fill(0.0);
            }
            *summary = [top, sum];
        }
        let rows = all_values.matrix([sequence, first_head, keys.start, 0], [count, value_depth]);
        lone::mix::<T>(cpu, scores, rows, mixed);
    }

    /// Writes a head's result, from the partial results of all the spans of its group.
    fn merge(&self, head: usize, partials: &[f32], output: &mut [f32]) {
        let (attention, member, len) = (self.attention, head % self.group, output.len());
        let spans = partials.chunks_exact(self.partials_len()).map(|partial| {
            let (summaries, mixed) = partial.split_at(self.group * SUMMARY);
            (summaries.as_chunks::<SUMMARY>().0[member], &mixed[member * len..][..len])
        });
        let (first_top, first_sum) = attention.initial(head);
        let top = spans.clone().fold(first_top, |top, ([own, _], _)| top.max(own));
        let decay = |own: f32| if own == top { 1.0 } else { (own - top).exp() };
        let sums = spans.clone().map(|([own, sum], _)| sum * decay(own));
        let sum = first_sum * decay(first_top) + sums.sum::<f32>();
        let is_cleared = sum.is_nan() && attention.blind == Blind::ZeroIfNan;
        let normalizer = attention.normalizer(sum);
        output.fill(0.0);
        for ([own, _], mixed) in spans {
            let factor = if is_cleared { 0.0 } else { decay(own) * normalizer };
            output.iter_mut().zip(mixed).for_each(|(total, value)| *total += value * factor);
        }
    }
}
