use regex::Regex;

use super::*;

/// Tells which strings match a regular expression from start to end.
#[derive(Clone, Debug)]
pub struct MatchPattern(Regex);

impl MatchPattern {
    /// The pattern is in RE2's syntax.
    pub fn new(pattern: &str) -> Result<Self> {
        let compile = |source: &str| {
            Regex::new(source)
                .map_err(|error| invalid!("cannot use the pattern {pattern:?}: {error}"))
        };
        let source = with_ascii_classes(pattern);
        // Alone first, because brackets around it could pair with stray ones inside.
        compile(&source)?;
        compile(&format!(r"\A(?:{source})\z")).map(Self)
    }
}

/// In RE2, `\d`, `\s`, `\w` and `\b` know only ASCII.
pub(super) fn with_ascii_classes(pattern: &str) -> String {
    let (mut source, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            None => source.push(character),
            Some('d') => source.push_str("[0-9]"),
            Some('D') => source.push_str("[^0-9]"),
            Some('s') => source.push_str(r"[\t\n\f\r ]"),
            Some('S') => source.push_str(r"[^\t\n\f\r ]"),
            Some('w') => source.push_str("[[:word:]]"),
            Some('W') => source.push_str("[[:^word:]]"),
            Some('b') => source.push_str(r"(?-u:\b)"),
            Some('B') => source.push_str(r"(?-u:\B)"),
            Some(escaped) => source.extend([character, escaped]),
        }
    }
    source
}

impl Operator for MatchPattern {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        check_strings(x)?;
        Ok(vec![x.with_dtype(DType::Bool)])
    }

    keeps_apart!(elements);

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        for (matches, text) in outputs[0].as_mut_slice()?.iter_mut().zip(texts(inputs[0])?) {
            *matches = self.0.is_match(text);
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
