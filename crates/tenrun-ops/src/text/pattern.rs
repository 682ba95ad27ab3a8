use std::sync::Arc;

use super::automata::Automata;
use super::*;

/// Tells which strings match a regular expression from start to end.
#[derive(Clone, Debug)]
pub struct MatchPattern(Arc<Automata>);

impl MatchPattern {
    /// The pattern is in RE2's syntax.
    pub fn new(pattern: &str) -> Result<Self> {
        Ok(Self(Automata::new(pattern, |source| format!(r"\A(?:{source})\z"))?.into()))
    }
}

impl Operator for MatchPattern {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        check_strings(x)?;
        Ok(vec![x.with_dtype(DType::Bool)])
    }

    keeps_apart!(elements);

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let mut searcher = self.0.searcher();
        for (matches, text) in outputs[0].as_mut_slice()?.iter_mut().zip(texts(inputs[0])?) {
            *matches = searcher.find_end(text, 0)?.is_some();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn all_of_a_string_must_match_and_classes_are_ascii() {
        let pattern = MatchPattern::new(r"a|[\w.]+@.").unwrap();
        let found = run(pattern, &[strings(&["a", "ab", "x.y@é", "é@x"])]);
        assert_eq!(found, Tensor::from([true, false, true, false]));
        assert!(MatchPattern::new("a)(b").is_err());
    }
}
