use crate::support::*;

/// Takes `[sorted, values]`, and gives the `int64` position at which each value would be inserted.
///
/// Both run along their last axis, and share all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SearchSorted {
    /// Whether a value goes after the elements that equal it, and not before.
    pub after_equal: bool,
}

impl SearchSorted {
    fn search<T: Element + PartialOrd>(
        self,
        sorted: &Tensor,
        values: &Tensor,
        output: &mut [i64],
    ) -> Result<()> {
        let last_size = |tensor: &Tensor| tensor.shape()[tensor.rank() - 1];
        let (length, count) = (last_size(sorted), last_size(values));
        let sorted = sorted.as_slice::<T>()?;
        for (at, (position, value)) in output.iter_mut().zip(values.as_slice::<T>()?).enumerate() {
            let row = &sorted[at / count * length..][..length];
            *position =
                row.partition_point(|it| it < value || self.after_equal && it == value) as i64;
        }
        Ok(())
    }
}

impl Operator for SearchSorted {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [sorted, values] = inputs.exactly()?;
        check_numbers([sorted, values])?;
        let rows = |fact| replace_axis(fact, -1, &[]);
        if let (Some(left), Some(right)) = (rows(sorted)?.dims(), rows(values)?.dims()) {
            let agree =
                left.len() == right.len() && left.iter().zip(right).all(|(a, b)| a.may_equal(b));
            ensure!(agree, "{sorted} and {values} may differ only in their last axis");
        }
        Ok(vec![values.with_dtype(DType::I64)])
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        (!axis.is(-1)).then(|| vec![Reach::Along(axis.position); 2])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let (dtype, output) = (inputs[0].dtype(), outputs[0].as_mut_slice()?);
        match_types!(dtype, [f32, i32, i64], T => self.search::<T>(inputs[0], inputs[1], output),
            _ => Err(unsupported!("cannot search in {dtype}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn each_row_has_its_own_bounds() {
        let inputs = [tensor(&[2, 3], [1, 3, 3, 0, 5, 9]), tensor(&[2, 2], [3, 0, 9, 6])];
        assert_eq!(
            run(SearchSorted { after_equal: false }, &inputs),
            tensor(&[2, 2], [1i64, 0, 2, 2])
        );
        assert_eq!(
            run(SearchSorted { after_equal: true }, &inputs),
            tensor(&[2, 2], [3i64, 0, 3, 2])
        );
    }
}
