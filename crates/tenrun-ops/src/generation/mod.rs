//! Rules that forbid some next tokens, given the tokens so far.
//!
//! Each takes `[scores, tokens]`: `float32[rows, vocabulary]`, and integers as `[rows, length]`.

mod repeats;
mod timestamps;

pub use repeats::ForbidRepeats;
pub use timestamps::PairTimestamps;

use crate::support::*;

fn scores_beside_tokens(inputs: &Facts) -> Result<Vec<Fact>> {
    let [scores, tokens] = inputs.exactly()?;
    check_indices(tokens)?;
    ensure!(scores.dtype == DType::F32, "the scores must be float32, but are {scores}");
    let ([rows, _], [sequences, _]) =
        (scores.dims_of_rank("the scores")?, tokens.dims_of_rank("the tokens")?);
    ensure!(rows.may_equal(sequences), "{scores} and {tokens} differ in their numbers of rows");
    Ok(vec![scores.clone()])
}

/// Calls `change` with each row's scores and tokens.
fn for_each_row(
    scores: &mut Tensor,
    tokens: &Tensor,
    mut change: impl FnMut(&mut [f32], &[i64]) -> Result<()>,
) -> Result<()> {
    let (vocabulary, length) = (scores.shape()[1], tokens.shape()[1]);
    let tokens = tokens.cast(DType::I64)?;
    let tokens = tokens.as_slice::<i64>()?;
    for (row, scores) in scores.as_mut_slice()?.chunks_exact_mut(vocabulary).enumerate() {
        pace(1)?;
        change(scores, &tokens[row * length..][..length])?;
    }
    Ok(())
}

/// Does nothing for a token outside the vocabulary, which cannot be chosen anyway.
fn set_score(scores: &mut [f32], token: i64, score: f32) {
    if let Some(slot) = usize::try_from(token).ok().and_then(|at| scores.get_mut(at)) {
        *slot = score;
    }
}
