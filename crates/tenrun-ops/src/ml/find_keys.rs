use foldhash::HashMap;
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
    /// The position of each integer from 0 on, or -1, if the keys are small enough for that.
    table: Vec<i64>,
    /// The position of an element that is no key, unless that is an error.
    absent: Option<i64>,
}

impl FindKeys {
    /// Any other element is an error if the keys are `exhaustive`, and else is at `keys.len()`.
    pub fn new(keys: &Tensor, exhaustive: bool) -> Result<Self> {
        let absent = (!exhaustive).then_some(keys.len() as i64);
        let (mut texts, mut numbers) = (HashMap::default(), HashMap::default());
        match keys.dtype() {
            DType::String => texts.extend(keys.as_slice()?.iter().cloned().zip(0..)),
            _ => numbers.extend(codes(keys)?.as_slice()?.iter().copied().zip(0..)),
        }
        let is_small = |key: &i64| (0..8 * keys.len() as i64 + 64).contains(key);
        let end = numbers
            .keys()
            .max()
            .filter(|_| numbers.keys().all(is_small))
            .map_or(0, |most| most + 1);
        let table = (0..end).map(|key| numbers.get(&key).copied().unwrap_or(-1)).collect();
        Ok(Self { dtype: keys.dtype(), texts, numbers, table, absent })
    }

    /// Fails with the index of an element that has no position.
    fn find<K>(
        &self,
        keys: &[K],
        position_of: impl Fn(&K) -> Result<Option<i64>>,
        positions: &mut [i64],
    ) -> Result<Option<usize>> {
        const STINT: usize = 256;
        for (first, positions) in (0..).step_by(STINT).zip(positions.chunks_mut(STINT)) {
            pace(8 * positions.len())?;
            for (index, position) in (first..).zip(positions) {
                let Some(found) = position_of(&keys[index])?.or(self.absent) else {
                    return Ok(Some(index));
                };
                *position = found;
            }
        }
        Ok(None)
    }

    fn position_of_text(&self, text: &ByteString) -> Result<Option<i64>> {
        pace(text.len())?;
        Ok(self.texts.get(text).copied())
    }

    #[inline]
    fn position_of_code(&self, code: i64) -> Option<i64> {
        if self.table.is_empty() {
            return self.numbers.get(&code).copied();
        }
        self.table.get(usize::try_from(code).ok()?).copied().filter(|&position| position >= 0)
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
        let unknown = match self.dtype {
            DType::String => self.find(x.as_slice()?, |it| self.position_of_text(it), positions)?,
            _ => {
                self.find(codes(x)?.as_slice()?, |&it| Ok(self.position_of_code(it)), positions)?
            }
        };
        let Some(index) = unknown else { return Ok(()) };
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
