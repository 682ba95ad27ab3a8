use std::collections::HashMap;
use std::hash::Hash;

use tenrun_tensor::ByteString;

use super::ordinal;
use crate::support::*;

/// Gives the `int64` position of each element among fixed keys. Of equal keys the last counts, and
/// NaN equals NaN.
#[derive(Debug)]
pub struct FindKeys {
    dtype: DType,
    texts: HashMap<ByteString, i64>,
    numbers: HashMap<i64, i64>,
    /// The position of an element that is no key, unless that is an error.
    absent: Option<i64>,
}

impl FindKeys {
    /// Any other element is an error if the keys are `exhaustive`, and else is at `keys.len()`.
    pub fn new(keys: &Tensor, exhaustive: bool) -> Result<Self> {
        let absent = (!exhaustive).then_some(keys.len() as i64);
        let (mut texts, mut numbers) = (HashMap::new(), HashMap::new());
        match keys.dtype() {
            DType::String => texts.extend(keys.as_slice()?.iter().cloned().zip(0..)),
            _ => numbers.extend(codes(keys)?.as_slice()?.iter().copied().zip(0..)),
        }
        Ok(Self { dtype: keys.dtype(), texts, numbers, absent })
    }

    /// Fails with the index of an element that has no position.
    fn find<K: Hash + Eq>(
        &self,
        table: &HashMap<K, i64>,
        keys: &[K],
        positions: &mut [i64],
    ) -> Result<(), usize> {
        for (index, (position, key)) in positions.iter_mut().zip(keys).enumerate() {
            *position = table.get(key).copied().or(self.absent).ok_or(index)?;
        }
        Ok(())
    }
}

/// Integers that are equal where the numbers are.
fn codes(numbers: &Tensor) -> Result<Tensor> {
    if !numbers.dtype().is_float() {
        return Ok(numbers.cast(DType::I64)?);
    }
    let wide = numbers.cast(DType::F64)?;
    let wide = wide.as_slice::<f64>()?;
    let code = |at: usize| if wide[at].is_nan() { i64::MAX } else { ordinal(wide[at]) };
    Ok(Tensor::from_fn(numbers.shape(), code)?)
}

impl Operator for FindKeys {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        ensure!(x.dtype == self.dtype, "the keys are {}, but the input is {x}", self.dtype);
        Ok(vec![x.with_dtype(DType::I64)])
    }

    keeps_apart!(elements);

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let (x, positions) = (inputs[0], outputs[0].as_mut_slice()?);
        let outcome = match self.dtype {
            DType::String => self.find(&self.texts, x.as_slice()?, positions),
            _ => self.find(&self.numbers, codes(x)?.as_slice()?, positions),
        };
        let Err(index) = outcome else { return Ok(()) };
        let value = match x.as_slice::<ByteString>() {
            Ok(texts) => format!("{:?}", texts[index]),
            Err(_) => x.cast_to_vec::<f64>()?[index].to_string(),
        };
        Err(invalid!("element {index} is {value}, which is not a category that the model knows"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn nan_and_negative_zero_are_found() {
        let find = FindKeys::new(&[f32::NAN, 0.0, 2.5, 2.5].into(), false).unwrap();
        assert_eq!(run(find, &[[-0.0, 2.5, -f32::NAN, 7.0].into()]), ints([1, 3, 0, 4]));
    }

    #[test]
    fn an_unknown_category_is_quoted() {
        let find = FindKeys::new(&Tensor::from_strings(["red"]), true).unwrap();
        let message = refusal(find, &[Tensor::from_strings(["red", "teal"])]);
        assert!(message.contains("element 1 is \"teal\""), "{message}");
    }
}
