//! The tokens that a folder forbids or demands, as Transformers reads its settings.

use tenrun_graph::Result;

use crate::config::Config;

pub struct Rules {
    pub stop_tokens: Vec<u32>,
    /// Sequences that may not be completed.
    forbidden: Vec<Vec<u32>>,
    forbidden_first: Vec<u32>,
    /// The token that must follow a prompt of one token.
    forced_second: Option<u32>,
    /// The length of the runs that may not occur twice, or 0.
    unique_run: usize,
    least_tokens: usize,
    least_new_tokens: usize,
}

impl Rules {
    pub fn read(config: &Config) -> Result<Self> {
        let mut forbidden: Vec<_> = config.get("bad_words_ids")?.unwrap_or_default();
        forbidden.extend(config.list("suppress_tokens")?.into_iter().map(|token: u32| vec![token]));
        Ok(Self {
            stop_tokens: config.list("eos_token_id")?,
            forbidden,
            forbidden_first: config.list("begin_suppress_tokens")?,
            forced_second: config.get("forced_bos_token_id")?,
            unique_run: config.get("no_repeat_ngram_size")?.unwrap_or(0),
            least_tokens: config.get("min_length")?.unwrap_or(0),
            least_new_tokens: config.get("min_new_tokens")?.unwrap_or(0),
        })
    }

    /// The last `new` of `tokens` are the reply so far.
    pub fn apply(&self, tokens: &[u32], new: usize, scores: &mut [f32]) {
        if let (Some(forced), [_]) = (self.forced_second, tokens) {
            return scores.iter_mut().zip(0..).for_each(|(score, token)| {
                *score = if token == forced { 0.0 } else { f32::NEG_INFINITY };
            });
        }
        let mut forbid =
            |token: &u32| _ = scores.get_mut(*token as usize).map(|it| *it = f32::NEG_INFINITY);
        let earlier_runs = (self.unique_run > 0).then(|| tokens.windows(self.unique_run));
        let runs =
            self.forbidden.iter().map(Vec::as_slice).chain(earlier_runs.into_iter().flatten());
        runs.filter_map(<[u32]>::split_last)
            .filter(|(_, start)| tokens.ends_with(start))
            .for_each(|(last, _)| forbid(last));
        if new == 0 {
            self.forbidden_first.iter().for_each(&mut forbid);
        }
        if tokens.len() < self.least_tokens || new < self.least_new_tokens {
            self.stop_tokens.iter().for_each(forbid);
        }
    }
}

/// Lowers the score of each of `tokens` once, however often it occurs.
pub fn penalize_repeats(tokens: &[u32], penalty: f32, scores: &mut [f32]) {
    let lower = |score: f32| if score < 0.0 { score * penalty } else { score / penalty };
    let lowered = tokens
        .iter()
        .filter_map(|&token| Some((token as usize, lower(*scores.get(token as usize)?))));
    Vec::from_iter(lowered).into_iter().for_each(|(token, score)| scores[token] = score);
}
