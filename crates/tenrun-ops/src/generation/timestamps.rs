use std::ops::Range;

use super::{for_each_row, scores_beside_tokens, set_score};
use crate::support::*;

/// Takes `[scores, tokens]`, and applies Whisper's grammar: timestamps come in pairs and never go
/// back, and one is forced when they are together more likely than any other token.
///
/// The scores are logarithms of probabilities, and a forbidden token gets the lowest finite one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PairTimestamps {
    /// The token that ends the text. Those below it are words.
    pub end: usize,
    /// The token for time 0. Those above it are later times.
    pub first: usize,
    /// Tokens that may never come.
    pub forbidden: [i64; 2],
    /// Tokens of the prompt, which may not come once the text has begun.
    pub opening: [i64; 3],
}

/// The first timestamp lies in the first second, and they are 20 ms apart.
const OPENING_TIMESTAMPS: usize = 51;

fn forbid(scores: &mut [f32], tokens: Range<usize>) -> Result<()> {
    let (start, end) = (tokens.start.min(scores.len()), tokens.end.min(scores.len()));
    Ok(in_pieces(&mut scores[start..end], |_, piece| piece.fill(f32::MIN))?)
}

fn greatest(scores: &mut [f32]) -> Result<f32> {
    let mut most = f32::NEG_INFINITY;
    in_pieces(scores, |_, piece| most = piece.iter().copied().fold(most, f32::max))?;
    Ok(most)
}

impl PairTimestamps {
    fn follow_grammar(&self, scores: &mut [f32], tokens: &[i64]) -> Result<()> {
        let time = |token: i64| usize::try_from(token).ok().filter(|&token| token >= self.first);
        let (mut has_begun, mut latest) = (false, None);
        for &token in tokens {
            pace(1)?;
            has_begun = latest.is_some();
            latest = time(token).or(latest);
        }
        let opening = self.opening.iter().filter(|_| has_begun);
        opening.chain(&self.forbidden).for_each(|&token| set_score(scores, token, f32::MIN));
        if !has_begun {
            forbid(scores, self.first + OPENING_TIMESTAMPS..usize::MAX)?;
        }
        let Some(latest) = latest else { return Ok(()) };
        let is_time = |from_end: usize| time(tokens[tokens.len() - from_end]).is_some();
        if !is_time(1) {
            forbid(scores, self.first..latest.saturating_add(1))
        } else if !has_begun || is_time(2) {
            forbid(scores, self.first..usize::MAX)
        } else {
            // A segment has ended, and the next may start at the same time.
            forbid(scores, 0..self.end)?;
            forbid(scores, self.first..latest)
        }
    }

    fn prefer_timestamps(&self, scores: &mut [f32]) -> Result<()> {
        let (others, times) = scores.split_at_mut(self.first);
        let (best_time, mut sum) = (greatest(times)?, 0.0);
        for &score in times.iter().filter(|&&score| score > f32::MIN) {
            pace(8)?;
            sum += (score - best_time).exp();
        }
        if f32::ln(sum) + best_time > greatest(others)? {
            forbid(others, 0..usize::MAX)?;
        }
        Ok(())
    }
}

impl Operator for PairTimestamps {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let scores = scores_beside_tokens(inputs)?;
        let vocabulary = axis_size(&scores[0], 1)?.known();
        let fits = vocabulary.is_none_or(|size| self.first < size);
        ensure!(fits, "the first timestamp, {}, is outside {}", self.first, scores[0]);
        Ok(scores)
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        axis.is(0).then(|| vec![Reach::Along(0); 2])
    }

    fn evaluate_in_place(
        &self,
        scores: &mut Tensor,
        inputs: &[&Tensor],
        _: &mut Context,
    ) -> Result<()> {
        for_each_row(scores, inputs[0], |scores, tokens| {
            self.follow_grammar(scores, tokens)?;
            self.prefer_timestamps(scores)
        })
    }

    evaluated_in_place!();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    const RULES: PairTimestamps =
        PairTimestamps { end: 1, first: 2, forbidden: [-1; 2], opening: [-1; 3] };

    #[test]
    fn the_first_timestamp_is_within_a_second() {
        let inputs = [Tensor::zeros(DType::F32, [1, 60]).unwrap(), tensor(&[1, 1], [0])];
        let allowed = |token| if (2..=52).contains(&token) { 0.0 } else { f32::MIN };
        assert_eq!(run(RULES, &inputs), Tensor::from_fn([1, 60], allowed).unwrap());
    }

    #[test]
    fn a_vocabulary_without_timestamps_is_refused() {
        let message = refusal(RULES, &[counting(&[1, 2]), tensor(&[1, 1], [0])]);
        assert_eq!(message, "the first timestamp, 2, is outside float32[1, 2]");
    }
}
