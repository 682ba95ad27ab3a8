use super::*;

/// Writes each number as the shortest decimal that reads back as it, or as `NaN`, `INF` or `-INF`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FormatNumbers;

impl Operator for FormatNumbers {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        ensure!(is_real(x.dtype), "cannot write {x} as strings");
        Ok(vec![x.with_dtype(DType::String)])
    }

    keeps_apart!(elements);

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        fn write<T: Real + ToString>(x: &Tensor, texts: &mut [ByteString]) -> Result<()> {
            for (text, number) in texts.iter_mut().zip(x.cast_to_vec::<T>()?) {
                let written = number.to_string().replace("inf", "INF");
                pace_text(&written)?;
                *text = written.into();
            }
            Ok(())
        }
        let (x, texts) = (inputs[0], outputs[0].as_mut_slice()?);
        match x.dtype() {
            DType::F64 => write::<f64>(x, texts),
            DType::U64 => write::<u64>(x, texts),
            dtype if dtype.is_float() => write::<f32>(x, texts),
            _ => write::<i64>(x, texts),
        }
    }
}

/// Reads each string as a number of this type. A fraction is cut off for an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParseNumbers(pub DType);

impl Operator for ParseNumbers {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let ([x], Self(dtype)) = (inputs.exactly()?, *self);
        check_strings(x)?;
        ensure!(is_real(dtype), "cannot read strings as {dtype}");
        Ok(vec![x.with_dtype(dtype)])
    }

    keeps_apart!(elements);

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        fn parse<T: Real>(x: &Tensor, number: impl Fn(&str) -> Result<T>) -> Result<Tensor> {
            let mut numbers = Tensor::zeros(T::DTYPE, x.shape())?;
            for (slot, text) in numbers.as_mut_slice()?.iter_mut().zip(texts(x)?) {
                pace_text(text)?;
                *slot = number(text.trim())?;
            }
            Ok(numbers)
        }
        let float =
            |text: &str| text.parse::<f64>().map_err(|_| invalid!("{text:?} is not a number"));
        let integer = |text: &str| text.parse().or_else(|_| float(text).map(|it| it as i128));
        let numbers = match self.0.is_integer() {
            true => parse(inputs[0], |text| Ok(integer(text)? as i64))?,
            false => parse(inputs[0], float)?,
        };
        Ok(numbers.cast_into(&mut outputs[0])?)
    }
}

fn is_real(dtype: DType) -> bool {
    dtype.is_float() || dtype.is_integer() || dtype == DType::Bool
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn numbers_survive_the_round_trip() {
        let cases = [
            (Tensor::from([0.1f32, f32::NEG_INFINITY]), ["0.1", "-INF"]),
            (Tensor::from([u64::MAX, 0]), ["18446744073709551615", "0"]),
        ];
        for (numbers, texts) in cases {
            assert_eq!(run(ParseNumbers(numbers.dtype()), &[strings(&texts)]), numbers);
            assert_eq!(run(FormatNumbers, &[numbers]), strings(&texts));
        }
        assert_eq!(refusal(ParseNumbers(DType::I32), &[strings(&["x"])]), "\"x\" is not a number");
    }
}
