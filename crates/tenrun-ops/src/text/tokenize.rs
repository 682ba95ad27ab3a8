use std::ops::Range;
use std::sync::Arc;

use super::automata::LongestMatch;
use super::*;

/// What counts as a token. Patterns are in RE2's syntax, and take the longest match.
#[derive(Clone, Copy, Debug)]
pub enum Tokens<'a> {
    /// Each character.
    Characters,
    /// Each match of a pattern.
    Matching(&'a str),
    /// What is left when the text is cut at each pattern in turn.
    Between(&'a [&'a str]),
}

/// Cuts each string into tokens along a new last axis.
#[derive(Clone, Debug)]
pub struct Tokenize {
    patterns: Arc<[LongestMatch]>,
    keeps_matches: bool,
    /// Shorter tokens are dropped.
    pub least_characters: usize,
    /// Whether each string's tokens get the control characters for the start and end of a text.
    pub marks: bool,
    /// Fills up the rows that have fewer tokens.
    pub padding: ByteString,
}

type Finder<'a> = dyn FnMut(&str, usize) -> Result<Option<Range<usize>>> + 'a;

impl Tokenize {
    /// Keeps tokens of any length, and pads with empty strings.
    pub fn new(tokens: Tokens) -> Result<Self> {
        let (patterns, keeps_matches) = match &tokens {
            Tokens::Characters => (&["(?s:.)"][..], true),
            Tokens::Matching(pattern) => (std::slice::from_ref(pattern), true),
            Tokens::Between(patterns) => (*patterns, false),
        };
        let patterns = patterns.iter().map(|it| LongestMatch::new(it)).collect::<Result<_>>()?;
        Ok(Self { patterns, keeps_matches, least_characters: 1, marks: false, padding: "".into() })
    }

    fn cut<'a>(
        &self,
        text: &'a str,
        find: &mut Finder,
        keep: &mut dyn FnMut(&'a str) -> Result<()>,
    ) -> Result<()> {
        let is_long = |token: &str| token.chars().nth(self.least_characters.max(1) - 1).is_some();
        let after_character =
            |at: usize| (at + 1..).find(|&it| it > text.len() || text.is_char_boundary(it));
        let mut from = 0;
        while from <= text.len() {
            let Some(found) = find(text, from)? else {
                return if !self.keeps_matches && is_long(&text[from..]) {
                    keep(&text[from..])
                } else {
                    Ok(())
                };
            };
            let token =
                text.get(if self.keeps_matches { found.clone() } else { from..found.start });
            let token = token.filter(|token| is_long(token));
            token.map(&mut *keep).transpose()?;
            let moves_on = if self.keeps_matches { token.is_some() } else { !found.is_empty() };
            from = if moves_on {
                found.end
            } else {
                after_character(found.start).unwrap_or(usize::MAX)
            };
        }
        Ok(())
    }
}

impl Operator for Tokenize {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        check_strings(x)?;
        let dims = x.dims().map(|dims| [dims, &[Dim::Unknown]].concat());
        Ok(vec![Fact { dims, ..x.clone() }])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let mut finders = Vec::from_iter(self.patterns.iter().map(LongestMatch::finder));
        let (mut rows, mut budget, mut width) =
            (try_with_capacity(inputs[0].len())?, TextBudget::default(), 0);
        for text in texts(inputs[0])? {
            let mut row = vec![text];
            for find in &mut finders {
                for part in std::mem::take(&mut row) {
                    self.cut(part, find, &mut |token| {
                        budget.add(2 * size_of::<&str>()).map(|()| row.push(token))
                    })?;
                }
            }
            budget.add(4 * size_of::<&str>())?;
            pace(8)?;
            width = width.max(row.len());
            rows.push(row);
        }
        let marks = usize::from(self.marks && width > 0);
        let (mut shape, width) = (inputs[0].shape().clone(), width + 2 * marks);
        shape.push(width);
        outputs[0] = Tensor::from_fn(shape, |at| {
            match ((at % width).checked_sub(marks), &rows[at / width]) {
                (None, _) => "\u{2}".into(),
                (Some(column), row) if column < row.len() => row[column].into(),
                (Some(column), row) if column < row.len() + marks => "\u{3}".into(),
                _ => self.padding.clone(),
            }
        })?;
        Ok(())
    }
}
