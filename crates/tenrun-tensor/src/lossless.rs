use crate::scalar::Scalar;
use crate::{DType, Error, MiniFloat, Result, Tensor};

impl Tensor {
    /// A [`cast`](Self::cast) that keeps every value, for data whose type is not the wanted one.
    ///
    /// Floats may round to a narrower float. Any other change is refused: an integer that would
    /// wrap or round, a lost fraction, an overflow, a dropped imaginary part.
    ///
    /// ```
    /// use tenrun_tensor::{DType, Tensor};
    ///
    /// assert_eq!(Tensor::from([7i64]).convert_to(DType::I32), Ok(Tensor::from([7i32])));
    /// assert!(Tensor::from([300i64]).convert_to(DType::U8).is_err());
    /// assert!(Tensor::from([0.5f32]).convert_to(DType::I32).is_err());
    /// ```
    pub fn convert_to(&self, dtype: DType) -> Result<Tensor> {
        if dtype == self.dtype() {
            return Ok(self.clone());
        }
        if self.dtype().is_complex() && !dtype.is_complex() {
            return Err(Error::Cast { from: self.dtype(), to: dtype });
        }
        let converted = self.cast(dtype)?;
        if cannot_have_changed(self.dtype(), &converted)? {
            return Ok(converted);
        }
        let narrow = MiniFloat::of(dtype);
        let largest = narrow.map_or(f64::INFINITY, |it| it.decode(it.encode(f64::MAX, true)));
        let pairs = self.scalars().zip(converted.scalars());
        for (index, (before, after)) in pairs.enumerate() {
            if !survives(before, after, largest) {
                return Err(Error::Lossy { index, value: format!("{before:?}"), to: dtype });
            }
        }
        Ok(converted)
    }
}

/// Settles the usual conversions without comparing each element with what it was.
fn cannot_have_changed(from: DType, converted: &Tensor) -> Result<bool> {
    let to = converted.dtype();
    Ok(match (from.integer_range(), to.integer_range()) {
        (Some((low, high)), Some((least, most))) => least <= low && high <= most,
        (Some(_), None) => matches!((from.bits(), to), (..=16, DType::F32) | (..=32, DType::F64)),
        _ if from.is_float() && to == DType::F32 => {
            converted.as_slice::<f32>()?.iter().fold(true, |all, it| all & it.is_finite())
        }
        _ => from.is_float() && to == DType::F64,
    })
}

/// `largest` is where the target type saturates.
fn survives(before: Scalar, after: Scalar, largest: f64) -> bool {
    use Scalar::{Complex, Float};
    let rounds = |before: f64, after: f64| {
        before.is_finite() == after.is_finite() && (before.is_nan() || before.abs() <= largest)
    };
    match (before, after) {
        (Float(before), Float(after) | Complex(after, _)) => rounds(before.value(), after.value()),
        (Complex(re, im), Complex(new_re, new_im)) => {
            rounds(re.value(), new_re.value()) && rounds(im.value(), new_im.value())
        }
        _ => whole_number(before).is_some_and(|whole| whole_number(after) == Some(whole)),
    }
}

fn whole_number(scalar: Scalar) -> Option<i128> {
    match scalar {
        Scalar::Bool(value) => Some(value.into()),
        Scalar::Integer(value) => Some(value),
        Scalar::Float(real) | Scalar::Complex(real, _) => {
            (real.value().fract() == 0.0).then_some(real.value() as i128)
        }
        Scalar::String(_) | Scalar::Variant(_) => None,
    }
}
