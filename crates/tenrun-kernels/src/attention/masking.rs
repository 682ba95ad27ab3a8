//! The softcap, and the masks that need a pass of their own over a block's scores.

use super::block::Block;
use super::job::MAX_TILE_KEYS;
use super::operands::Row;
use super::sight::within;
use super::{Attention, Hidden, Mask};
use crate::Cpu;
use crate::math::Math;
use crate::simd::{Lanes, dispatch, inlined};
use crate::wide::{Wide, WideLanes};

impl Block<'_> {
    /// Scales, caps and masks the scores.
    pub(super) fn adjust(&self, cpu: &Cpu, scores: &mut [f32]) {
        dispatch!(cpu, simd => self.adjust_with(simd, scores));
    }

    #[inline(always)]
    fn adjust_with<S: Lanes>(&self, simd: S, scores: &mut [f32]) {
        let Attention { scale, softcap, masks, hidden, .. } = *self.attention;
        let hides =
            hidden != Hidden::Dropped || masks.iter().any(|it| matches!(it, Mask::Flags(..)));
        let band = self.attention.in_band(self.sequence);
        let mut flags = [true; MAX_TILE_KEYS];
        for (query, row) in self.queries.clone().zip(scores.chunks_exact_mut(self.keys.len())) {
            let (keys, place) = (self.keys_of(query), [self.sequence, self.head, query]);
            let row = &mut row[self.columns_of(query)];
            match softcap {
                Some(cap) => simd.map_row(
                    None,
                    row,
                    inlined!(|x: Wide<S>, _, _| simd.tanh(x * scale / cap) * cap),
                ),
                None => simd.map_row(None, row, inlined!(|x: Wide<S>, _, _| x * scale)),
            }
            if hides {
                let (seen, in_band) = (&mut flags[..keys.len()], within(band.keys(query), &keys));
                seen.fill(false);
                seen[in_band.start - keys.start..in_band.end - keys.start].fill(true);
                for mask in masks {
                    if let Mask::Flags(mask, visible) = *mask {
                        combine(seen, mask.row(place, &keys), |seen, flag| {
                            seen & (flag == visible)
                        });
                    }
                }
                let seen = Row::Each(&*seen);
                match hidden {
                    Hidden::Dropped => {
                        combine(row, seen, |x, seen| if seen { x } else { f32::NEG_INFINITY });
                    }
                    Hidden::Replaced(by) => combine(row, seen, |x, seen| if seen { x } else { by }),
                    Hidden::Lowered(by) => {
                        combine(row, seen, |x, seen| if seen { x } else { x + by })
                    }
                }
            }
            for mask in masks {
                match mask {
                    Mask::Flags(..) => {}
                    Mask::Added(mask) => combine(row, mask.row(place, &keys), |x, bias| x + bias),
                    Mask::AddedOrHiding(mask) => combine(row, mask.row(place, &keys), |x, bias| {
                        if bias == f32::NEG_INFINITY { bias } else { x + bias }
                    }),
                }
            }
        }
    }
}

/// Changes each of `targets` by its element of a mask, in loops that the compiler vectorizes.
#[inline(always)]
fn combine<T: Copy, M: Copy>(targets: &mut [T], mask: Row<'_, M>, change: impl Fn(T, M) -> T) {
    match mask {
        Row::Each(elements) => {
            for (target, &element) in targets.iter_mut().zip(elements) {
                *target = change(*target, element);
            }
        }
        Row::All(element) => {
            for target in targets {
                *target = change(*target, element);
            }
        }
    }
}
