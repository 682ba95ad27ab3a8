use tenrun_tensor::Budget;

use super::*;

/// Takes a vector of strings and a scalar of delimiter bytes, and gives the tokens as a sparse
/// matrix: `int64` indices, values and `int64` shape. Without delimiters, each byte is a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SplitIntoTokens {
    /// Whether empty tokens are left out.
    pub skips_empty: bool,
}

impl SplitIntoTokens {
    fn tokens<'a>(
        self,
        text: &'a [u8],
        delimiters: &'a [bool; 256],
    ) -> Box<dyn Iterator<Item = &'a [u8]> + 'a> {
        if text.is_empty() || !delimiters.contains(&true) {
            return Box::new(text.chunks(1));
        }
        let tokens = text.split(|&byte| delimiters[usize::from(byte)]);
        Box::new(tokens.filter(move |token| !(self.skips_empty && token.is_empty())))
    }
}

impl Operator for SplitIntoTokens {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [texts, delimiters] = inputs.exactly()?;
        [texts, delimiters].into_iter().try_for_each(check_strings)?;
        texts.dims_of_rank::<1>("the strings")?;
        let indices = Fact::new(DType::I64, [None, Some(2)]);
        Ok(vec![indices, Fact::ranked(DType::String, Some(1)), Fact::new(DType::I64, [2])])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let (texts, mut delimiters) = (inputs[0].as_slice::<ByteString>()?, [false; 256]);
        inputs[1]
            .item::<ByteString>()?
            .iter()
            .for_each(|&byte| delimiters[usize::from(byte)] = true);
        let (mut total, mut most) = (0, 0);
        for text in texts {
            pace_text(&text[..])?;
            let count = self.tokens(text, &delimiters).count();
            (total, most) = (total + count, count.max(most));
        }
        let (mut indices, mut values) =
            (Tensor::zeros(DType::I64, [total, 2])?, Tensor::zeros(DType::String, [total])?);
        let mut slots =
            indices.as_mut_slice::<i64>()?.chunks_mut(2).zip(values.as_mut_slice::<ByteString>()?);
        for (row, text) in (0..).zip(texts) {
            pace_text(&text[..])?;
            for ((token, column), (index, value)) in
                self.tokens(text, &delimiters).zip(0..).zip(&mut slots)
            {
                pace_text(token)?;
                index.copy_from_slice(&[row, column]);
                *value = token.into();
            }
        }
        outputs.clone_from_slice(&[
            indices,
            values,
            Tensor::from([texts.len() as i64, most as i64]),
        ]);
        Ok(())
    }
}

/// Takes the tokens and the row splits of a ragged matrix, and gives those of each row's n-grams.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JoinNgrams {
    /// The numbers of tokens to join. A row has all n-grams of one width before those of the next.
    pub widths: Vec<usize>,
    /// What goes between two tokens.
    pub separator: ByteString,
    /// The tokens that pad a row before and after.
    pub pads: [ByteString; 2],
    /// How many pad each side, though never a whole n-gram. `None` is as many as that allows.
    pub pad_width: Option<usize>,
    /// Whether a row that is too short for every width gives one n-gram of all it has.
    pub keeps_short: bool,
}

/// The n-grams of one width in one row.
#[derive(Clone, Copy)]
struct Windows {
    width: usize,
    padding: usize,
    count: usize,
}

impl JoinNgrams {
    fn windows(&self, length: usize) -> Vec<Windows> {
        let of_width = |width: usize| {
            let padding = self.pad_width.unwrap_or(usize::MAX).min(width - 1);
            let count = length.saturating_add(padding.saturating_mul(2)).saturating_sub(width - 1);
            Windows { width, padding, count }
        };
        let all: Vec<_> = self.widths.iter().map(|&width| of_width(width)).collect();
        if self.keeps_short && length > 0 && all.iter().all(|windows| windows.count == 0) {
            return vec![of_width(
                length.saturating_add(self.pad_width.unwrap_or(0).saturating_mul(2)),
            )];
        }
        all
    }

    /// The tokens of the n-gram that begins at `start` of the padded row.
    fn ngram<'a>(
        &'a self,
        row: &'a [ByteString],
        windows: Windows,
        start: usize,
    ) -> impl Iterator<Item = &'a [u8]> {
        (start..start + windows.width).map(move |at| match at.checked_sub(windows.padding) {
            None => &self.pads[0][..],
            Some(at) => &row.get(at).unwrap_or(&self.pads[1])[..],
        })
    }
}

impl Operator for JoinNgrams {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [tokens, splits] = inputs.exactly()?;
        check_strings(tokens)?;
        check_indices(splits)?;
        ensure!(!self.widths.contains(&0), "an n-gram cannot have a width of 0");
        let splits = Fact::new(DType::I64, splits.dims_of_rank::<1>("the splits")?);
        Ok(vec![Fact::ranked(DType::String, Some(1)), splits])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let (tokens, splits) =
            (inputs[0].as_slice::<ByteString>()?, inputs[1].cast_to_vec::<i64>()?);
        let covers =
            splits.is_empty() || splits[0] == 0 && splits[splits.len() - 1] == tokens.len() as i64;
        ensure!(covers && splits.is_sorted(), "the splits must rise from 0 to {}", tokens.len());
        // Where there are no tokens at all, TensorFlow gives no n-grams of padding either.
        let rows = splits.windows(2).filter(|_| !tokens.is_empty());
        let rows = rows.map(|ends| &tokens[ends[0] as usize..ends[1] as usize]);
        let (mut total, ends) = (0_usize, outputs[1].as_mut_slice::<i64>()?);
        ends.fill(0);
        for (end, row) in ends.iter_mut().skip(1).zip(rows.clone()) {
            pace(self.widths.len())?;
            total =
                self.windows(row.len()).iter().fold(total, |sum, it| sum.saturating_add(it.count));
            *end = total as i64;
        }
        outputs[0] = Tensor::zeros(DType::String, [total])?;
        let mut slots = outputs[0].as_mut_slice::<ByteString>()?.iter_mut();
        let mut text = TextBudget::default();
        for row in rows {
            pace(self.widths.len())?;
            for windows in self.windows(row.len()) {
                let _parts = Budget::reserve(windows.width.saturating_mul(size_of::<&[u8]>()))?;
                for (start, slot) in (0..windows.count).zip(&mut slots) {
                    pace(windows.width)?;
                    let parts: Vec<_> = self.ngram(row, windows, start).collect();
                    text.add(parts.iter().map(|part| part.len() + self.separator.len()).sum())?;
                    *slot = parts.join(&self.separator[..]).into();
                }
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
    fn any_delimiter_ends_a_token() {
        let inputs = [strings(&["a,b;;c", ""]), Tensor::scalar(ByteString::from(",;"))];
        let outputs = run_all(SplitIntoTokens { skips_empty: true }, &inputs).unwrap();
        assert_eq!(
            outputs,
            [tensor(&[3, 2], [0i64, 0, 0, 1, 0, 2]), strings(&["a", "b", "c"]), ints([2, 3])]
        );
    }

    #[test]
    fn rows_are_padded_on_both_sides() {
        let (separator, pads) = ("-".into(), ["<".into(), ">".into()]);
        let bigrams =
            JoinNgrams { widths: vec![2], separator, pads, pad_width: None, keeps_short: false };
        let outputs = run_all(bigrams, &[strings(&["a", "b", "c"]), ints([0, 2, 3])]).unwrap();
        assert_eq!(outputs, [strings(&["<-a", "a-b", "b->", "<-c", "c->"]), ints([0, 3, 5])]);
    }
}
