use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Token {
    Number(i64),
    Word(ByteString),
}

fn tokens(tensor: &Tensor) -> Result<Vec<Token>> {
    let mut tokens = try_with_capacity(tensor.len())?;
    let mut push = |token| pace(1).map(|()| tokens.push(token));
    match tensor.as_slice::<ByteString>() {
        Ok(words) => words.iter().cloned().map(Token::Word).try_for_each(&mut push)?,
        Err(_) => tensor.cast_to_vec()?.into_iter().map(Token::Number).try_for_each(&mut push)?,
    }
    Ok(tokens)
}

/// Replaces the last axis, of integers or strings, by `float32` counts of the n-grams in a pool.
#[derive(Clone, Debug)]
pub struct CountNgrams {
    /// A trie: from a prefix and a token to the longer prefix. The empty prefix is 0.
    longer: HashMap<(usize, Token), usize>,
    /// The column of each prefix that is a counted n-gram.
    columns: HashMap<usize, usize>,
    width: usize,
    takes_strings: bool,
    most_skips: usize,
}

impl CountNgrams {
    /// `pool` has all 1-grams, then all 2-grams and so on, which begin at `starts`. `columns` says
    /// where each is counted, if it has one of `lengths`. An n-gram's tokens may lie apart, with
    /// the same number of up to `most_skips` others between each two.
    pub fn new(
        pool: &Tensor,
        starts: &[usize],
        columns: &[usize],
        lengths: RangeInclusive<usize>,
        most_skips: usize,
    ) -> Result<Self> {
        let mut counter = Self {
            longer: HashMap::default(),
            columns: HashMap::default(),
            width: columns.iter().max().map_or(0, |last| last.saturating_add(1)),
            takes_strings: pool.dtype() == DType::String,
            most_skips,
        };
        let (pool, mut columns) = (tokens(pool)?, columns.iter());
        for (length, &start) in (1..).zip(starts) {
            let end = starts.get(length).copied().unwrap_or(pool.len());
            let grams = pool.get(start..end).filter(|grams| grams.len() % length == 0);
            let grams = grams
                .ok_or_else(|| invalid!("{start}..{end} of the pool are no {length}-grams"))?;
            for gram in grams.chunks(length) {
                let &column = columns.next().ok_or_else(|| invalid!("an n-gram has no column"))?;
                if lengths.contains(&length) {
                    counter.insert(gram, column);
                }
            }
        }
        Ok(counter)
    }

    fn insert(&mut self, gram: &[Token], column: usize) {
        let whole = gram.iter().fold(0, |prefix, token| {
            let fresh = self.longer.len() + 1;
            *self.longer.entry((prefix, token.clone())).or_insert(fresh)
        });
        self.columns.insert(whole, column);
    }

    fn count(&self, row: &[Token], skips: usize, counts: &mut [f32]) -> Result<()> {
        for start in 0..row.len() {
            let mut prefix = 0;
            for (position, token) in row[start..].iter().step_by(skips + 1).enumerate() {
                pace(if let Token::Word(word) = token { 8 + word.len() } else { 8 })?;
                let Some(&longer) = self.longer.get(&(prefix, token.clone())) else { break };
                prefix = longer;
                // Skipping makes no other 1-grams.
                if let Some(&column) =
                    self.columns.get(&prefix).filter(|_| position > 0 || skips == 0)
                {
                    counts[column] += 1.0;
                }
            }
        }
        Ok(())
    }
}

impl Operator for CountNgrams {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        let fits = if self.takes_strings { x.dtype == DType::String } else { x.dtype.is_integer() };
        ensure!(fits, "{x} is not of the pool's type");
        match x.rank() {
            Some(0) => Ok(vec![Fact::new(DType::F32, [self.width])]),
            _ => Ok(vec![replace_axis(&x.with_dtype(DType::F32), -1, &[self.width.into()])?]),
        }
    }

    keeps_apart!(all but the last axis);

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let (tokens, length) = (tokens(inputs[0])?, inputs[0].shape().last().copied().unwrap_or(1));
        for (row, counts) in outputs[0].as_mut_slice()?.chunks_mut(self.width).enumerate() {
            in_pieces(counts, |_, piece| piece.fill(0.0))?;
            for skips in 0..=self.most_skips.min(length) {
                self.count(&tokens[row * length..][..length], skips, counts)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn skipping_finds_more_pairs_but_no_more_words() {
        let counter = CountNgrams::new(&strings(&["a", "a", "b"]), &[0, 1], &[1, 0], 1..=2, 1);
        let counts = run(counter.unwrap(), &[strings(&["a", "a", "b", "c"])]);
        assert_eq!(counts, Tensor::from([2f32, 2.0]));
    }
}
