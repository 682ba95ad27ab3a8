//! One step of the online softmax, which turns a block's scores into weights.
//!
//! All rows pass one stage before the next, so that none waits for its own maximum, and the work on
//! one number for each row runs in loops of its own.

use fearless_simd::prelude::*;

use super::block::Block;
use super::job::MAX_BLOCK_QUERIES;
use super::{Attention, Blind, Grid, Hidden, Mask};
use crate::Cpu;
use crate::math::Math;
use crate::simd::{Lanes, dispatch, inlined};
use crate::wide::{Wide, WideLanes};

/// A number for each query of a block.
type PerQuery = [f32; MAX_BLOCK_QUERIES];

/// What a block's queries keep from one tile to the next.
pub(super) struct Running<'a> {
    /// The greatest score so far.
    pub tops: &'a mut [f32],
    /// The sum of the weights so far, where the greatest score has the weight 1.
    pub sums: &'a mut [f32],
}

/// What a query mixes from a tile goes into its output as `(output · decay + mixed) · factor`.
pub(super) struct Update {
    pub decays: PerQuery,
    /// These are 1 until the query's last tile.
    pub factors: PerQuery,
}

impl Update {
    pub(super) const NONE: Self = Self { decays: [0.0; _], factors: [1.0; _] };
}

/// Stands in for a mask where there is none.
const NO_BIAS: Grid<'static, f32> = Grid { values: &[0.0], strides: [0; 4], repeats: 1 };

impl Attention<'_, f32> {
    /// The top score and the sum that a query starts from. A sink comes before all keys.
    #[inline(always)]
    pub(super) fn initial(&self, head: usize) -> (f32, f32) {
        self.sink(head).map_or((f32::NEG_INFINITY, 0.0), |sink| (sink, 1.0))
    }

    /// What turns weights of this sum into probabilities.
    #[inline(always)]
    pub(super) fn normalizer(&self, sum: f32) -> f32 {
        let are_zero = (sum == 0.0) & (self.blind != Blind::Nan)
            | sum.is_nan() & (self.blind == Blind::ZeroIfNan);
        if are_zero { 1.0 } else { sum.recip() }
    }
}

impl Block<'_> {
    /// Turns a row of scores for each query into weights, and tells how to merge what they mix.
    pub(super) fn weigh(
        &self,
        cpu: &Cpu,
        scores: &mut [f32],
        running: Running<'_>,
        update: &mut Update,
    ) {
        let Attention { scale, softcap, masks, hidden, .. } = *self.attention;
        // The usual cases are applied while the top scores are sought.
        let (scale, bias) = match (softcap, hidden, masks) {
            (None, Hidden::Dropped, []) => (scale, &NO_BIAS),
            (None, Hidden::Dropped, [Mask::Added(bias)]) => (scale, bias),
            _ => {
                self.adjust(cpu, scores);
                (1.0, &NO_BIAS)
            }
        };
        if self.is_ragged() {
            dispatch!(cpu, simd => self.weigh_with::<_, true>(simd, scale, bias, scores, running, update));
        } else {
            dispatch!(cpu, simd => self.weigh_with::<_, false>(simd, scale, bias, scores, running, update));
        }
    }

    #[inline(always)]
    fn weigh_with<S: Lanes, const RAGGED: bool>(
        &self,
        simd: S,
        scale: f32,
        bias: &Grid<'_, f32>,
        scores: &mut [f32],
        Running { tops, sums }: Running<'_>,
        Update { decays, factors }: &mut Update,
    ) {
        let (count, width, begun) = (self.queries.len(), self.keys.len(), self.begun());
        let (tops, sums, decays) = (&mut tops[..count], &mut sums[..count], &mut decays[..count]);
        let columns = inlined!(|row: usize| match RAGGED {
            true => self.columns_of(self.queries.start + row),
            false => 0..width,
        });

        let mut shifts: PerQuery = [0.0; _];
        let shifts = &mut shifts[..count];
        let bias = bias.matrix(
            [self.sequence, self.head, self.queries.start, self.keys.start],
            [count, width],
        );
        assert!(bias.strides[1] <= 1, "a mask's rows must be contiguous");
        for (row, top) in shifts.iter_mut().enumerate() {
            let columns = columns(row);
            let addends = &bias.values[row * bias.strides[0] + columns.start * bias.strides[1]..];
            let row = &mut scores[row * width..][columns];
            *top = scale_and_add(simd, row, scale, addends, bias.strides[1] == 0);
        }

        // The weights so far shrink by as much as the top score grows.
        let (first_top, first_sum) = self.attention.initial(self.head);
        tops[begun..].fill(first_top);
        sums[begun..].fill(first_sum);
        let have_weights = if first_sum == 0.0 { begun } else { count };
        for row in 0..have_weights {
            let top = tops[row].max(shifts[row]);
            decays[row] = if tops[row] == top { 1.0 } else { (tops[row] - top).exp() };
            (sums[row], shifts[row]) = (sums[row] * decays[row], top);
        }
        for (top, shift) in tops.iter_mut().zip(&mut *shifts) {
            *top = *shift;
            // While all scores are minus infinity, the weights are zero and not NaN.
            *shift = if *top == f32::NEG_INFINITY { 0.0 } else { *top };
        }

        for (row, (sum, &shift)) in sums.iter_mut().zip(&*shifts).enumerate() {
            let (columns, row) = (columns(row), &mut scores[row * width..][..width]);
            if RAGGED {
                row[..columns.start].fill(0.0);
                row[columns.end..].fill(0.0);
            }
            // A NaN that the maximum misses still reaches the sum.
            *sum += exponentiate(simd, &mut row[columns], shift);
        }

        if self.attention.blind == Blind::ZeroIfNan {
            for row in (0..count).filter(|&row| sums[row].is_nan()) {
                scores[row * width..][..width].fill(0.0);
                decays[row] = 0.0;
            }
        }
        let finished = count - self.unfinished();
        for (factor, &sum) in factors.iter_mut().zip(&sums[..finished]) {
            *factor = self.attention.normalizer(sum);
        }
        factors[finished..count].fill(1.0);
    }
}

/// Turns finished scores into weights that take no account of other keys, and gives the top score
/// and the sum of the weights.
pub(super) fn weigh_alone(cpu: &Cpu, scores: &mut [f32]) -> (f32, f32) {
    dispatch!(cpu, simd => {
        let top = scale_and_add(simd, scores, 1.0, &[0.0], true);
        (top, exponentiate(simd, scores, if top == f32::NEG_INFINITY { 0.0 } else { top }))
    })
}

/// Turns each score into `score · scale + addend`, and gives the greatest.
#[inline(always)]
fn scale_and_add<S: Lanes>(
    simd: S,
    scores: &mut [f32],
    scale: f32,
    addends: &[f32],
    is_uniform: bool,
) -> f32 {
    let (scale, lowest) = (simd.wide(scale), simd.wide(f32::NEG_INFINITY));
    let mut top = lowest;
    let mut step = inlined!(|x: Wide<S>, addend: Wide<S>, count: usize| {
        let x = x.mul_add(scale, addend);
        top = top.max(simd.first_lanes(x, count, lowest));
        x
    });
    if is_uniform {
        let addend = simd.wide(addends[0]);
        simd.map_row(None, scores, inlined!(|x, _, count| step(x, addend, count)));
    } else {
        let addends = addends[..scores.len()].as_ptr();
        // SAFETY: there are as many addends as scores, and `map_row` stays inside those.
        let addend = inlined!(|at: usize, count| unsafe { simd.load_wide(addends.add(at), count) });
        simd.map_row(None, scores, inlined!(|x, at, count| step(x, addend(at, count), count)));
    }
    top.reduce_max()
}

/// Turns each score into `exp(score - shift)`, and gives their sum.
#[inline(always)]
fn exponentiate<S: Lanes>(simd: S, scores: &mut [f32], shift: f32) -> f32 {
    let mut sum = simd.wide(0.0);
    simd.map_row(
        None,
        scores,
        inlined!(|x: Wide<S>, _, count| {
            let weight = simd.exp_flushed(x - shift);
            sum += simd.first_lanes(weight, count, simd.wide(0.0));
            weight
        }),
    );
    sum.reduce_sum()
}
