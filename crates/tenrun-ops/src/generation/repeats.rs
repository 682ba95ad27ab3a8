use super::{for_each_row, scores_beside_tokens, set_score};
use crate::support::*;

/// Takes `[scores, tokens]`, and forbids each next token that would repeat an n-gram of its row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ForbidRepeats {
    /// The number of tokens in an n-gram.
    pub size: usize,
    /// The score that a forbidden token gets.
    pub score: f32,
}

/// Sets `matches[shift]` to the length of the common end of `tokens`, and of `tokens` without its
/// last `shift`. This is the Z algorithm from the back, so its time is linear for any n-gram size.
fn match_ends(tokens: &[i64], matches: &mut [u64]) -> Result<()> {
    let from_end = |at: usize| tokens[tokens.len() - 1 - at];
    // The match that reaches furthest back so far.
    let mut known = 0..0;
    for shift in 1..tokens.len() {
        pace(2)?;
        let mut len = match known.contains(&shift) {
            true => (matches[shift - known.start] as usize).min(known.end - shift),
            false => 0,
        };
        while shift + len < tokens.len() && from_end(len) == from_end(shift + len) {
            pace(1)?;
            len += 1;
        }
        if shift + len > known.end {
            known = shift..shift + len;
        }
        matches[shift] = len as u64;
    }
    Ok(())
}

impl Operator for ForbidRepeats {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        ensure!(self.size > 0, "an n-gram needs at least one token");
        scores_beside_tokens(inputs)
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        axis.is(0).then(|| vec![Reach::Along(0); 2])
    }

    fn evaluate_in_place(
        &self,
        scores: &mut Tensor,
        inputs: &[&Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let length = inputs[0].shape()[1];
        let mut scratch = context.allocate(DType::U64, &[length + 1].into())?;
        let matches = scratch.as_mut_slice()?;
        matches[length] = 0;
        for_each_row(scores, inputs[0], |scores, tokens| {
            match_ends(tokens, matches)?;
            for shift in 1..=length {
                pace(1)?;
                if matches[shift] as usize >= self.size - 1 {
                    set_score(scores, tokens[length - shift], self.score);
                }
            }
            Ok(())
        })?;
        context.recycle(scratch);
        Ok(())
    }

    evaluated_in_place!();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn all_short_sequences_agree_with_a_plain_search() {
        for (bits, size) in (1..512u32).flat_map(|bits| (1..6).map(move |size| (bits, size))) {
            let tokens = Vec::from_iter((0..bits.ilog2()).map(|at| i64::from(bits >> at & 1)));
            let repeats = |next: usize| {
                let longer = [&tokens[..], &[next as i64]].concat();
                tokens.windows(size).any(|gram| longer.ends_with(gram))
            };
            let rows = Tensor::new([1, tokens.len()], &tokens[..]).unwrap();
            let scores =
                run(ForbidRepeats { size, score: 1.0 }, &[tensor(&[1, 2], [0f32; 2]), rows]);
            let expected = tensor(&[1, 2], [0, 1].map(|next| f32::from(repeats(next))));
            assert_eq!(scores, expected, "{tokens:?}, size {size}");
        }
    }
}
