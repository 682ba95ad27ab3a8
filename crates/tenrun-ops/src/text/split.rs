use super::*;

/// Cuts each string into parts along a new last axis, which empty strings fill up, and also gives
/// the `int64` number of each string's parts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SplitIntoColumns {
    /// What separates the parts; runs of white space, if there is none.
    pub delimiter: Option<String>,
    /// After this many cuts, the rest of a string is its last part.
    pub most_cuts: usize,
}

impl SplitIntoColumns {
    fn for_each_part(&self, text: &str, mut visit: impl FnMut(&str)) -> Result<()> {
        let mut visit = |part: &str| pace_text(part).map(|()| visit(part));
        pace_text(text)?;
        if let Some(delimiter) = &self.delimiter {
            return text.splitn(self.most_cuts.saturating_add(1), delimiter).try_for_each(visit);
        }
        let (mut cuts, mut rest) = (0, text.trim_start());
        while !rest.is_empty() {
            let cut = rest.split_once(char::is_whitespace).filter(|_| cuts < self.most_cuts);
            let (part, after) = cut.unwrap_or((rest, ""));
            visit(part)?;
            (cuts, rest) = (cuts + 1, after.trim_start());
        }
        Ok(())
    }
}

impl Operator for SplitIntoColumns {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        check_strings(x)?;
        let dims = x.dims().map(|dims| [dims, &[Dim::Unknown]].concat());
        Ok(vec![Fact { dims, ..x.clone() }, x.with_dtype(DType::I64)])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let (texts, mut shape, mut width) = (texts(inputs[0])?, inputs[0].shape().clone(), 0);
        outputs[1] = Tensor::zeros(DType::I64, &shape)?;
        for (count, text) in outputs[1].as_mut_slice::<i64>()?.iter_mut().zip(&texts) {
            self.for_each_part(text, |_| *count += 1)?;
            width = width.max(*count as usize);
        }
        shape.push(width);
        outputs[0] = Tensor::zeros(DType::String, shape)?;
        for (row, text) in
            outputs[0].as_mut_slice::<ByteString>()?.chunks_mut(width.max(1)).zip(texts)
        {
            let mut slots = row.iter_mut();
            self.for_each_part(text, |part| {
                slots.next().into_iter().for_each(|slot| *slot = part.into())
            })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn white_space_counts_once_and_the_rest_stays_whole() {
        let split = SplitIntoColumns { delimiter: None, most_cuts: 1 };
        let outputs = run_all(split, &[strings(&["  a  b c", " "])]).unwrap();
        assert_eq!(
            outputs,
            [strings(&["a", "b c", "", ""]).reshape([2, 2]).unwrap(), ints([2, 0])]
        );
    }
}
