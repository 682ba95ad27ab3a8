//! Operators on strings.

#[cfg(feature = "regex")]
mod automata;
mod budget;
mod fingerprint;
mod hash;
mod join;
mod murmur;
mod ngrams;
mod normalize;
mod numbers;
#[cfg(feature = "regex")]
mod pattern;
#[cfg(feature = "regex")]
mod replace;
mod split;
#[cfg(feature = "regex")]
mod tokenize;
mod tokens;

pub use hash::HashToBucket;
pub use join::JoinStrings;
pub use murmur::MurmurHash;
pub use ngrams::CountNgrams;
pub use normalize::{LetterCase, NormalizeWords};
pub use numbers::{FormatNumbers, ParseNumbers};
#[cfg(feature = "regex")]
pub use pattern::MatchPattern;
#[cfg(feature = "regex")]
pub use replace::ReplacePattern;
pub use split::SplitIntoColumns;
use tenrun_tensor::{ByteString, try_with_capacity};
#[cfg(feature = "regex")]
pub use tokenize::{Tokenize, Tokens};
pub use tokens::{JoinNgrams, SplitIntoTokens};

use self::budget::TextBudget;
use crate::support::*;

fn check_strings(fact: &Fact) -> Result<()> {
    ensure!(fact.dtype == DType::String, "expected strings, but found {fact}");
    Ok(())
}

/// The elements of a string tensor, which must be UTF-8.
fn texts(tensor: &Tensor) -> Result<Vec<&str>> {
    let mut texts = try_with_capacity(tensor.len())?;
    for string in tensor.as_slice::<ByteString>()? {
        pace_text(&string[..])?;
        texts.push(string.to_str().map_err(|_| invalid!("{string:?} is not UTF-8"))?);
    }
    Ok(texts)
}

/// Reports one pass over `text`. A tensor can hold one long string any number of times, so the
/// number of its elements says little about the work.
fn pace_text(text: impl AsRef<[u8]>) -> Result<()> {
    Ok(pace(1 + text.as_ref().len())?)
}

#[cfg(test)]
fn strings(texts: &[&str]) -> Tensor {
    texts.iter().map(|&text| ByteString::from(text)).collect()
}
