//! Most arithmetic is compiled for five types. The others are widened to one of them, which gives the
//! same wrapped integers, and floats that are rounded once.

use super::*;

/// A type that arithmetic is compiled for. Integers wrap.
pub trait Number: Real {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    /// Whether this is not a number, which no integer is.
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// The greater of the two, or NaN if either is.
    fn greater(self, other: Self) -> Self {
        if (other > self) | other.is_unordered() { other } else { self }
    }

    /// The lesser of the two, or NaN if either is.
    fn lesser(self, other: Self) -> Self {
        if (other < self) | other.is_unordered() { other } else { self }
    }
}

macro_rules! numbers {
    ($($type:ty),* => $plus:ident, $times:ident) => {$(
        impl Number for $type {
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )*};
}

use std::ops::{Add, Mul};
numbers!(f32, f64 => add, mul);
numbers!(i8, u8, i32, u32, i64, u64 => wrapping_add, wrapping_mul);

/// `match_types!` over those five. The other arm usually calls [`widened`].
macro_rules! match_number {
    ($dtype:expr, $T:ident => $body:expr, _ => $other:expr) => {
        match_types!($dtype, [f32, f64, i32, i64, u64], $T => $body, _ => $other)
    };
}
pub(crate) use match_number;

/// Whether [`match_number`] has an arm for it.
pub fn is_number(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::F64 | DType::I32 | DType::I64 | DType::U64)
}

/// Evaluates `operator` with the first input's type replaced by a [`Number`] that holds it.
///
/// The outputs' shapes must not depend on the elements.
pub fn widened(
    operator: &dyn Operator,
    inputs: &[&Tensor],
    outputs: &mut [Tensor],
    context: &mut Context,
) -> Result<()> {
    let narrow = inputs[0].dtype();
    let wide = match narrow {
        DType::U32 => DType::I64,
        DType::Complex64 => DType::Complex128,
        _ if narrow.is_float() && narrow.bits() < 32 => DType::F32,
        _ if (1..32).contains(&narrow.bits()) => DType::I32,
        _ => return Err(unsupported!("{narrow} is not supported here")),
    };
    let mut widen = |&input: &&Tensor| -> Result<Tensor> {
        if input.dtype() != narrow {
            return Ok(input.clone());
        }
        let mut copy = context.allocate(wide, input.shape())?;
        convert(&context.cpu(), input, &mut copy)?;
        Ok(copy)
    };
    let copies = inputs.iter().map(&mut widen).collect::<Result<Vec<_>>>()?;
    let results = tenrun_graph::evaluate(operator, &Vec::from_iter(&copies), context)?;
    results
        .iter()
        .zip(outputs)
        .try_for_each(|(result, output)| convert(&context.cpu(), result, output))?;
    copies.into_iter().chain(results).for_each(|dead| context.recycle(dead));
    Ok(())
}

/// The one type of all `facts`, of which there must be some.
pub fn check_same_type<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> Result<DType> {
    let mut dtypes = facts.into_iter().map(|fact| fact.dtype);
    let first = dtypes.next().ok_or_else(|| invalid!("needs an input"))?;
    match dtypes.find(|&dtype| dtype != first) {
        Some(other) => Err(invalid!("inputs must have one type, but have {first} and {other}")),
        None => Ok(first),
    }
}

/// [`check_same_type`], where the type must be a float or an integer.
pub fn check_numbers<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> Result<DType> {
    let dtype = check_same_type(facts)?;
    ensure!(dtype.is_float() || dtype.is_integer(), "takes numbers, not {dtype}");
    Ok(dtype)
}
