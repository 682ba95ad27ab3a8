use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::*;
use crate::FindKeys;

/// Replaces the last axis, of integers or strings, by `float32` counts of the n-grams in a pool.
#[derive(Debug)]
pub struct CountNgrams {
    /// Numbers each token by its last place in the pool. So that is also the number of a prefix of
    /// one token, and the pool's length stands for any other token.
    tokens: FindKeys,
    /// A trie: from a prefix and a token to the longer prefix.
    longer: HashMap<[usize; 2], usize>,
    /// The column of each prefix that is a counted n-gram.
    columns: Vec<Option<usize>>,
    width: usize,
    takes_strings: bool,
    most_skips: usize,
}

/// Strings as they are, and integers of any type as `int64`.
fn as_keys(tokens: &Tensor) -> Result<Tensor> {
    Ok(if tokens.dtype() == DType::String { tokens.clone() } else { tokens.cast(DType::I64)? })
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
            tokens: FindKeys::new(&as_keys(pool)?, false)?,
            longer: HashMap::default(),
            columns: vec![None; pool.len() + 1],
            width: columns.iter().max().map_or(0, |last| last.saturating_add(1)),
            takes_strings: pool.dtype() == DType::String,
            most_skips,
        };
        let pool = counter.numbers(pool, &mut Context::serial())?;
        let (pool, mut columns) = (pool.as_slice::<i64>()?, columns.iter());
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

    fn numbers(&self, tokens: &Tensor, context: &mut Context) -> Result<Tensor> {
        Ok(tenrun_graph::evaluate(&self.tokens, &[&as_keys(tokens)?], context)?.remove(0))
    }

    fn insert(&mut self, gram: &[i64], column: usize) {
        let whole = gram[1..].iter().fold(gram[0] as usize, |prefix, &token| {
            *self.longer.entry([prefix, token as usize]).or_insert_with(|| {
                self.columns.push(None);
                self.columns.len() - 1
            })
        });
        self.columns[whole] = Some(column);
    }

    fn count(&self, row: &[i64], skips: usize, counts: &mut [f32]) -> Result<()> {
        let mut add = |prefix: usize| self.columns[prefix].map(|column| counts[column] += 1.0);
        for (start, &first) in row.iter().enumerate() {
            pace(2)?;
            let mut prefix = first as usize;
            // Skipping makes no other 1-grams.
            if skips == 0 {
                add(prefix);
            }
            for &token in row[start..].iter().step_by(skips + 1).skip(1) {
                let Some(&longer) = self.longer.get(&[prefix, token as usize]) else { break };
                pace(8)?;
                prefix = longer;
                add(prefix);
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

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let numbers = self.numbers(inputs[0], context)?;
        let (tokens, length) =
            (numbers.as_slice::<i64>()?, inputs[0].shape().last().copied().unwrap_or(1));
        for (row, counts) in outputs[0].as_mut_slice()?.chunks_mut(self.width).enumerate() {
            in_pieces(counts, |_, piece| piece.fill(0.0))?;
            for skips in 0..=self.most_skips.min(length) {
                self.count(&tokens[row * length..][..length], skips, counts)?;
            }
        }
        context.recycle(numbers);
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
