use std::collections::HashSet;

use super::*;

/// Which case letters are put in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LetterCase {
    /// Small letters.
    Lower,
    /// Capitals.
    Upper,
}

/// Drops the stop words from a vector or a single row of words, and changes the others' case.
///
/// If no word is left, the result is one empty string.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NormalizeWords {
    stop_words: HashSet<String>,
    exact: bool,
    case: Option<LetterCase>,
}

impl NormalizeWords {
    /// Unless the match is `exact`, a stop word is dropped in any case.
    pub fn new(stop_words: &[&str], exact: bool, case: Option<LetterCase>) -> Self {
        let stop_words = stop_words.iter().map(|word| comparable(word, exact)).collect();
        Self { stop_words, exact, case }
    }
}

fn comparable(word: &str, exact: bool) -> String {
    if exact { word.into() } else { word.to_lowercase() }
}

impl Operator for NormalizeWords {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        check_strings(x)?;
        Ok(vec![match x.dims() {
            None | Some([_]) => Fact::ranked(x.dtype, x.rank()),
            Some([rows, _]) if rows.may_equal(1) => Fact::new(x.dtype, [Some(1), None]),
            _ => return Err(invalid!("the words must be a vector or one row, but are {x}")),
        }])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let mut words = try_with_capacity(inputs[0].len())?;
        for word in texts(inputs[0])? {
            pace_text(word)?;
            words
                .extend((!self.stop_words.contains(&comparable(word, self.exact))).then_some(word));
        }
        words.resize(words.len().max(1), "");
        let shape = &[1, words.len()][2 - inputs[0].rank()..];
        outputs[0] = Tensor::from_fn(shape, |at| match self.case {
            None => ByteString::from(words[at]),
            Some(LetterCase::Lower) => words[at].to_lowercase().into(),
            Some(LetterCase::Upper) => words[at].to_uppercase().into(),
        })?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn stop_words_go_in_any_case() {
        let normalize = || NormalizeWords::new(&["The"], false, Some(LetterCase::Upper));
        assert_eq!(run(normalize(), &[strings(&["THE", "été"])]), strings(&["ÉTÉ"]));
        assert_eq!(run(normalize(), &[strings(&["the"])]), strings(&[""]));
    }
}
