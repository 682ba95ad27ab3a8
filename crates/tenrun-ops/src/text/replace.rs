use regex::Regex;

use super::*;

/// Replaces the matches of a regular expression in each string.
#[derive(Clone, Debug)]
pub struct ReplacePattern {
    pattern: Regex,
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
        let pattern = Regex::new(&pattern::with_ascii_classes(pattern))
            .map_err(|error| invalid!("cannot use the pattern {pattern:?}: {error}"))?;
        let (mut pieces, mut bytes) = (Vec::new(), rewrite.iter().copied());
        while let Some(byte) = bytes.next() {
            pieces.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
                Some(digit @ b'0'..=b'9') => Piece::Group(usize::from(digit - b'0')),
                escaped => Piece::Byte(escaped.unwrap_or(byte)),
            });
        }
        Ok(Self { pattern, rewrite: pieces, everywhere })
    }

    fn replace(&self, text: &str, budget: &mut TextBudget) -> Result<Vec<u8>> {
        let (mut result, mut done) = (Vec::new(), 0);
        let mut append =
            |part: &[u8]| budget.add(part.len()).map(|()| result.extend_from_slice(part));
        for groups in
            self.pattern.captures_iter(text).take(if self.everywhere { usize::MAX } else { 1 })
        {
            tenrun_tensor::Interrupt::check()?;
            let whole = groups.get_match();
            append(&text.as_bytes()[done..whole.start()])?;
            done = whole.end();
            for &piece in &self.rewrite {
                match piece {
                    Piece::Byte(byte) => append(&[byte])?,
                    Piece::Group(number) => {
                        append(groups.get(number).map_or("", |it| it.as_str()).as_bytes())?
                    }
                }
            }
        }
        append(&text.as_bytes()[done..])?;
        Ok(result)
    }
}

impl Operator for ReplacePattern {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        check_strings(x)?;
        Ok(vec![x.clone()])
    }

    keeps_apart!(elements);

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let mut budget = TextBudget::default();
        for (result, text) in
            outputs[0].as_mut_slice::<ByteString>()?.iter_mut().zip(texts(inputs[0])?)
        {
            *result = self.replace(text, &mut budget)?.into();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn a_rewrite_may_name_groups() {
        for (everywhere, expected) in [(true, "<1>b<22>"), (false, "<1>ba22")] {
            let replace = ReplacePattern::new(r"a(\d+)", br"<\1>", everywhere).unwrap();
            assert_eq!(run(replace, &[strings(&["a1ba22"])]), strings(&[expected]));
        }
    }
}
