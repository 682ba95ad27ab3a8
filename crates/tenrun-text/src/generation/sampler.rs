//! Chooses a token by its score.
//!
//! A vocabulary is long, and a small model's token takes a few milliseconds, so only one pass goes
//! over all scores. It finds the best of each block, which shows the few blocks that matter.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use tenrun_graph::{Result, ensure};

use super::options::GenerateOptions;

const BLOCK: usize = 64;

pub struct Sampler {
    temperature: f32,
    /// 0 for all.
    top_k: usize,
    top_p: f32,
    /// The least chance of a token, as a share of the best one's.
    min_p: f32,
    random: fastrand::Rng,
}

#[derive(Clone, Copy)]
struct Candidate {
    token: u32,
    /// Its chance over the best one's.
    weight: f32,
}

impl Sampler {
    pub fn new(options: &GenerateOptions, min_p: f32) -> Self {
        let seed = options.seed.unwrap_or_else(|| RandomState::new().hash_one(SystemTime::now()));
        Self {
            temperature: options.temperature.unwrap_or(0.0),
            top_k: options.top_k.unwrap_or(0),
            top_p: options.top_p.unwrap_or(1.0),
            min_p: min_p.min(1.0),
            random: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn choose(&mut self, scores: &[f32]) -> Result<u32> {
        let block_bests = Vec::from_iter(scores.chunks(BLOCK).map(best_or_nan));
        let best = best_or_nan(&block_bests);
        ensure!(!best.is_nan(), "the model gave NaN for a token's score");
        ensure!(best > f32::NEG_INFINITY, "every token is forbidden");
        let at_least = |least: f32| {
            let blocks = scores.chunks(BLOCK).zip(&block_bests).zip((0..).step_by(BLOCK));
            let blocks = blocks.filter(move |((_, best), _)| **best >= least);
            blocks
                .flat_map(|((block, _), first)| (first..).zip(block))
                .filter(move |(_, it)| **it >= least)
        };
        if self.temperature == 0.0 || best == f32::INFINITY {
            return Ok(at_least(best).next().map_or(0, |(token, _)| token));
        }
        // As many tokens reach the k-th best of the blocks, so the k-th best token does too.
        let near = Vec::from_iter(at_least(self.kth_best(block_bests.clone())));
        let least = self.kth_best(near.iter().map(|(_, score)| **score).collect());
        let candidate = |(token, score): (u32, &f32)| Candidate {
            token,
            weight: ((score - best) / self.temperature).exp(),
        };
        let mut candidates =
            Vec::from_iter(near.into_iter().filter(|(_, it)| **it >= least).map(candidate));
        if self.top_p < 1.0 {
            keep_likeliest(&mut candidates, self.top_p);
        }
        candidates.retain(|it| it.weight >= self.min_p && it.weight > 0.0);
        let mut left = self.random.f64() * total(&candidates);
        let drawn = candidates.iter().find(|candidate| {
            left -= f64::from(candidate.weight);
            left < 0.0
        });
        Ok(drawn.or(candidates.last()).map_or(0, |it| it.token))
    }

    fn kth_best(&self, mut scores: Vec<f32>) -> f32 {
        match self.top_k.checked_sub(1).filter(|&at| at < scores.len()) {
            Some(at) => *scores.select_nth_unstable_by(at, |a, b| b.total_cmp(a)).1,
            None => f32::NEG_INFINITY,
        }
    }
}

/// Keeps the fewest of the best candidates that together have `share` of the chances.
fn keep_likeliest(candidates: &mut Vec<Candidate>, share: f32) {
    let all = total(candidates);
    // Those below this have less than the rest of the chances among them, and need no sorting.
    let negligible = all * f64::from(1.0 - share) / candidates.len() as f64;
    candidates.retain(|it| f64::from(it.weight) >= negligible.min(1.0));
    candidates.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let mut sum = 0.0;
    let last = candidates.iter().position(|candidate| {
        sum += f64::from(candidate.weight);
        sum >= all * f64::from(share)
    });
    candidates.truncate(last.map_or(usize::MAX, |at| at + 1));
}

fn total(candidates: &[Candidate]) -> f64 {
    candidates.iter().map(|it| f64::from(it.weight)).sum()
}

/// Separate lanes, and no branches, let the compiler use vector instructions.
fn best_or_nan(scores: &[f32]) -> f32 {
    const LANES: usize = 16;
    let larger = |best: f32, score: f32| if score > best { score } else { best };
    let (rows, rest) = scores.as_chunks::<LANES>();
    let bests = rows.iter().fold([f32::NEG_INFINITY; LANES], |bests, row| {
        std::array::from_fn(|at| larger(bests[at], row[at]))
    });
    let has_nan = scores.iter().fold(false, |found, score| found | score.is_nan());
    if has_nan {
        f32::NAN
    } else {
        bests.iter().chain(rest).copied().fold(f32::NEG_INFINITY, larger)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Four likely tokens, far apart among many unlikely ones.
    const LIKELY: [(usize, f32); 4] = [(700, 0.4), (3, 0.3), (5, 0.2), (998, 0.1)];

    fn shares(temperature: f32, top_k: usize, top_p: f32, min_p: f32) -> [f32; 4] {
        const DRAWS: usize = 4000;
        let mut scores = [-60.0; 1000];
        LIKELY.iter().for_each(|&(token, chance)| scores[token] = chance.ln() + 7.0);
        let (temperature, top_k, top_p) = (Some(temperature), Some(top_k), Some(top_p));
        let options =
            GenerateOptions { temperature, top_k, top_p, seed: Some(1), ..Default::default() };
        let mut sampler = Sampler::new(&options, min_p);
        let draws = Vec::from_iter((0..DRAWS).map(|_| sampler.choose(&scores).unwrap() as usize));
        LIKELY
            .map(|(token, _)| draws.iter().filter(|&&it| it == token).count() as f32 / DRAWS as f32)
    }

    #[test]
    fn tokens_are_drawn_with_the_chances_that_the_options_leave_them() {
        for (found, weights) in [
            (shares(0.0, 0, 1.0, 0.0), [1.0, 0.0, 0.0, 0.0]),
            (shares(1.0, 0, 1.0, 0.0), [4.0, 3.0, 2.0, 1.0]),
            (shares(0.5, 50, 1.0, 0.0), [16.0, 9.0, 4.0, 1.0]),
            (shares(1.0, 3, 1.0, 0.0), [4.0, 3.0, 2.0, 0.0]),
            (shares(1.0, 0, 0.65, 0.0), [4.0, 3.0, 0.0, 0.0]),
            (shares(1.0, 0, 0.75, 0.0), [4.0, 3.0, 2.0, 0.0]),
            (shares(1.0, 3, 0.75, 0.0), [4.0, 3.0, 0.0, 0.0]),
            (shares(1.0, 0, 0.0, 0.0), [1.0, 0.0, 0.0, 0.0]),
            (shares(1.0, 0, 1.0, 0.6), [4.0, 3.0, 0.0, 0.0]),
        ] {
            let expected = weights.map(|weight: f32| weight / weights.iter().sum::<f32>());
            let is_near =
                |(found, expected): (&f32, f32)| (found - expected).abs() <= 0.06 * expected.sqrt();
            assert!(found.iter().zip(expected).all(is_near), "{found:?} for {expected:?}");
        }
    }

    #[test]
    fn scores_that_leave_no_choice_are_an_error() {
        let mut sampler = Sampler::new(&GenerateOptions::default(), 0.0);
        assert!(sampler.choose(&[1.0, f32::NAN, 2.0]).unwrap_err().to_string().contains("NaN"));
        assert!(
            sampler.choose(&[f32::NEG_INFINITY; 3]).unwrap_err().to_string().contains("forbidden")
        );
        assert_eq!(sampler.choose(&[1.0, 2.0, 2.0]).unwrap(), 1);
    }
}
