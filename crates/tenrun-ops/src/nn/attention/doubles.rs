//! Attention in `float64`, one query at a time.

use tenrun_kernels::attention::{Attention as Call, Blind, Cache, Grid, Hidden, Mask, Sizes};
use tenrun_tensor::try_vec;

use crate::support::*;

/// A sequence, a head and a query.
type Query = [usize; 3];

pub(super) fn attend(call: &Call<'_, f64>, output: &mut [f64]) -> Result<()> {
    let Sizes { heads, queries, keys, value_depth, .. } = call.sizes;
    let Cache::Plain([all_keys, values]) = &call.cache else {
        return Err(invalid!("float64 queries need float64 keys"));
    };
    let mut weights = try_vec(0.0, keys)?;
    for (row, mixed) in output.chunks_exact_mut(value_depth).enumerate() {
        let place @ [sequence, head, query] =
            [row / heads / queries, row % heads, row / heads % queries];
        let seen = call.scored(sequence).keys(query);
        let weights = &mut weights[seen.clone()];
        for (key, weight) in seen.clone().zip(&mut *weights) {
            *weight = score(call, all_keys, place, key)?;
        }
        let total = exponentiate(weights, call.sink(head), call.blind)?;
        for (column, result) in mixed.iter_mut().enumerate() {
            pace(1 + seen.len())?;
            let term =
                |(key, weight): (usize, &f64)| weight * values.at([sequence, head, key, column]);
            *result = seen.clone().zip(&*weights).map(term).sum::<f64>() / total;
        }
    }
    Ok(())
}

fn score(
    call: &Call<'_, f64>,
    keys: &Grid<'_, f64>,
    [sequence, head, query]: Query,
    key: usize,
) -> Result<f64> {
    pace(8 + call.sizes.depth)?;
    let term =
        |at| call.queries.at([sequence, head, query, at]) * keys.at([sequence, head, at, key]);
    let scaled = (0..call.sizes.depth).map(term).sum::<f64>() * call.scale;
    let capped = call.softcap.map(f64::from).map_or(scaled, |cap| (scaled / cap).tanh() * cap);

    let place = [sequence, head, query, key];
    let shows = |mask: &Mask<'_, f64>| match mask {
        Mask::Flags(flags, visible) => flags.at(place) == *visible,
        _ => true,
    };
    let is_seen = call.in_band(sequence).keys(query).contains(&key) && call.masks.iter().all(shows);
    let score = match call.hidden {
        _ if is_seen => capped,
        Hidden::Dropped => f64::NEG_INFINITY,
        Hidden::Replaced(by) => by.into(),
        Hidden::Lowered(by) => capped + f64::from(by),
    };
    Ok(call.masks.iter().fold(score, |score, mask| match mask {
        Mask::Flags(..) => score,
        Mask::AddedOrHiding(bias) if bias.at(place) == f64::NEG_INFINITY => f64::NEG_INFINITY,
        Mask::Added(bias) | Mask::AddedOrHiding(bias) => score + bias.at(place),
    }))
}

/// Turns scores into weights, and gives what they must be divided by.
fn exponentiate(scores: &mut [f64], sink: Option<f64>, blind: Blind) -> Result<f64> {
    let top = scores.iter().copied().chain(sink).fold(f64::MIN, f64::max);
    let mut total = sink.map_or(0.0, |sink| (sink - top).exp());
    for score in &mut *scores {
        pace(8)?;
        *score = (*score - top).exp();
        total += *score;
    }
    if total == 0.0 && blind != Blind::Nan || total.is_nan() && blind == Blind::ZeroIfNan {
        scores.fill(0.0);
        return Ok(1.0);
    }
    Ok(total)
}
