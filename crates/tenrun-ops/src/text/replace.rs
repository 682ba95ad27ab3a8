use std::sync::Arc;

use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::util::captures::Captures;
use regex_automata::{Anchored, Input};

use super::automata::{Automata, Searcher, size_limit, unusable, with_ascii_classes};
use super::*;

/// Finding the groups in a match cannot be interrupted. It takes up to one step for each byte of
/// the match and each state of the pattern.
const MOST_GROUP_STEPS: usize = 1 << 26;

/// Replaces the matches of a regular expression in each string.
#[derive(Clone, Debug)]
pub struct ReplacePattern {
    pattern: Arc<Automata>,
    /// Finds the groups, if the rewrite names any.
    groups: Option<PikeVM>,
    rewrite: Vec<Piece>,
    everywhere: bool,
}

#[derive(Clone, Copy, Debug)]
enum Piece {
    Byte(u8),
    Group(usize),
}

impl ReplacePattern {
    /// Both are in RE2's syntax, so `\1` in `rewrite` is the first group. Unless `everywhere`, only
    /// the first match is replaced.
    pub fn new(pattern: &str, rewrite: &[u8], everywhere: bool) -> Result<Self> {
        let (mut pieces, mut bytes) = (Vec::new(), rewrite.iter().copied());
        while let Some(byte) = bytes.next() {
            pieces.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
                Some(digit @ b'0'..=b'9') => Piece::Group(usize::from(digit - b'0')),
                escaped => Piece::Byte(escaped.unwrap_or(byte)),
            });
        }
        let names_groups = pieces.iter().any(|piece| matches!(piece, Piece::Group(1..)));
        let groups = names_groups.then(|| {
            let built =
                PikeVM::builder().thompson(size_limit()).build(&with_ascii_classes(pattern));
            built.map_err(|error| unusable(pattern, &error))
        });
        let (pattern, groups) =
            (Automata::new(pattern, str::to_owned)?.into(), groups.transpose()?);
        Ok(Self { pattern, groups, rewrite: pieces, everywhere })
    }

    fn replace(
        &self,
        text: &str,
        searcher: &mut Searcher,
        budget: &mut TextBudget,
    ) -> Result<Vec<u8>> {
        let (mut result, bytes) = (Vec::new(), text.as_bytes());
        let mut append = |part: &[u8]| {
            pace_text(part)?;
            budget.add(part.len()).map(|()| result.extend_from_slice(part))
        };
        let (mut done, mut from) = (None, 0);
        while from <= text.len()
            && (self.everywhere || done.is_none())
            && let Some(whole) = searcher.find(text, from)?
        {
            from = whole.end + usize::from(whole.is_empty());
            // An empty match does not count right after another, or inside a character.
            if whole.is_empty() && (done == Some(whole.end) || !text.is_char_boundary(whole.end)) {
                continue;
            }
            append(&bytes[done.unwrap_or(0)..whole.start])?;
            done = Some(whole.end);
            let groups =
                self.groups.as_ref().map(|it| groups_in(it, text, whole.clone())).transpose()?;
            for &piece in &self.rewrite {
                match piece {
                    Piece::Byte(byte) => append(&[byte])?,
                    Piece::Group(0) => append(&bytes[whole.clone()])?,
                    Piece::Group(number) => {
                        let span = groups.as_ref().and_then(|groups| groups.get_group(number));
                        append(span.map_or(&[], |span| &bytes[span.range()]))?;
                    }
                }
            }
        }
        append(&bytes[done.unwrap_or(0)..])?;
        Ok(result)
    }
}

fn groups_in(finder: &PikeVM, text: &str, whole: std::ops::Range<usize>) -> Result<Captures> {
    let steps = finder.get_nfa().states().len().saturating_mul(1 + whole.len());
    if steps > MOST_GROUP_STEPS {
        return Err(unsupported!(
            "a match of {} bytes is too long to find this pattern's groups in",
            whole.len()
        ));
    }
    pace(steps)?;
    let (mut groups, input) = (finder.create_captures(), Input::new(text).range(whole));
    finder.search(&mut finder.create_cache(), &input.anchored(Anchored::Yes), &mut groups);
    Ok(groups)
}

impl Operator for ReplacePattern {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        check_strings(x)?;
        Ok(vec![x.clone()])
    }

    keeps_apart!(elements);

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let (mut searcher, mut budget) = (self.pattern.searcher(), TextBudget::default());
        for (result, text) in
            outputs[0].as_mut_slice::<ByteString>()?.iter_mut().zip(texts(inputs[0])?)
        {
            *result = self.replace(text, &mut searcher, &mut budget)?.into();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    /// The answers are RE2's.
    #[test]
    fn matches_may_be_empty_and_see_what_lies_before_them() {
        let cases = [
            ("b*", "abbcé", "-a-c-é-"),
            (r"\b", "ab c", "-ab- -c-"),
            ("^a", "aaa", "-aa"),
            ("a|ab", "abab", "-b-b"),
            (r"\Ba+", "aaa a", "a- a"),
            ("x$", "x x", "x -"),
        ];
        for (pattern, text, expected) in cases {
            let replace = ReplacePattern::new(pattern, b"-", true).unwrap();
            assert_eq!(run(replace, &[strings(&[text])]), strings(&[expected]), "{pattern}");
        }
    }

    #[test]
    fn a_rewrite_may_name_groups() {
        for (everywhere, expected) in [(true, "<1>b<22>"), (false, "<1>ba22")] {
            let replace = ReplacePattern::new(r"a(\d+)", br"<\1>", everywhere).unwrap();
            assert_eq!(run(replace, &[strings(&["a1ba22"])]), strings(&[expected]));
        }
    }
}
