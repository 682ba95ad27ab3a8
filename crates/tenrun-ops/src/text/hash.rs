use super::*;

/// Gives each string's 64-bit FarmHash fingerprint, modulo a number of buckets, as `int64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HashToBucket {
    /// The number of buckets.
    pub buckets: usize,
}

impl Operator for HashToBucket {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        check_strings(x)?;
        ensure!(self.buckets > 0, "there must be at least one bucket");
        Ok(vec![x.with_dtype(DType::I64)])
    }

    keeps_apart!(elements);

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let strings = inputs[0].as_slice::<ByteString>()?;
        for (bucket, string) in outputs[0].as_mut_slice::<i64>()?.iter_mut().zip(strings) {
            *bucket = (fingerprint::fingerprint(string) % self.buckets as u64) as i64;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn buckets_are_those_of_tensorflow() {
        let words = strings(&["Hello", "TensorFlow", "2.x"]);
        assert_eq!(run(HashToBucket { buckets: 3 }, &[words]), ints([0, 2, 2]));
    }
}
