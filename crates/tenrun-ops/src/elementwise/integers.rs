//! [`Unary`] and [`Binary`] on integers, each in its own width. They wrap.

use tenrun_kernels::Cpu;

use super::{Binary, Unary};
use crate::support::*;

/// The time of a division or a power, in additions.
const SLOW: usize = 16;

/// Whether there are loops for this type. The other integers are [`widened`] to one that has.
pub(super) fn has_loops(dtype: DType) -> bool {
    matches!(dtype, DType::I8 | DType::U8 | DType::I32 | DType::U32 | DType::I64 | DType::U64)
}

macro_rules! match_integer {
    ($dtype:expr, $T:ident => $body:expr) => {
        match_types!($dtype, [i8, u8, i32, u32, i64, u64], $T => $body,
            _ => return Err(unsupported!("{} is not supported here", $dtype)))
    };
}

fn is_negative<T: Real>(x: T) -> bool {
    x < T::default()
}

/// A negative distance shifts everything out.
fn distance<T: Real>(x: T) -> u32 {
    u32::try_from(x.to_i128()).unwrap_or(u32::MAX)
}

/// `a / b` towards zero, and what remains. A division of floats is exact for numbers of 32 bits, is
/// faster, and vectorizes.
#[inline(always)]
fn divide<T: Number>(a: T, b: T, slowly: impl Fn(T, T) -> T) -> (T, T) {
    /// Adding this leaves a whole number in the low bits.
    const WHOLE: f64 = (3u64 << 51) as f64;
    let is_short = |x: T| size_of::<T>() <= 4 || i32::try_from(x.to_i128()).is_ok();
    let quotient = match is_short(a) & is_short(b) {
        true => {
            let bits = ((a.to_f64() / b.to_f64()).trunc() + WHOLE).to_bits();
            T::from_i128(bits.wrapping_sub(WHOLE.to_bits()).cast_signed().into())
        }
        false => slowly(a, b),
    };
    (quotient, a.plus(quotient.times(b).times(T::from_i128(-1))))
}

/// Whether a quotient that was rounded towards zero, leaving this remainder, was rounded up.
fn was_rounded_up<T: Real>(remainder: T, divisor: T) -> bool {
    (remainder != T::default()) & (is_negative(remainder) != is_negative(divisor))
}

/// A negative power is the real one, rounded towards zero.
fn power<T: Number>(base: T, exponent: T) -> T {
    if is_negative(exponent) && base.to_i128().abs() != 1 {
        return T::default();
    }
    let (mut result, mut square) = (T::from_i128(1), base);
    let mut bits = exponent.to_i128().unsigned_abs() as u64;
    while bits > 0 {
        result = if bits & 1 == 1 { result.times(square) } else { result };
        (square, bits) = (square.times(square), bits >> 1);
    }
    result
}

/// Functions without an exact result go through [`Unary::real`].
pub(super) fn unary(cpu: &Cpu, function: Unary, input: &Tensor, output: &mut Tensor) -> Result<()> {
    match_integer!(input.dtype(), T => {
        let (x, y) = (input.as_slice::<T>()?, output.as_mut_slice::<T>()?);
        let mut clamp = |min: T, max: T| map_elements(cpu, 1, x, y, move |x| x.max(min).min(max));
        match function {
            Unary::Identity | Unary::Floor | Unary::Ceil | Unary::Round => clamp(T::MIN, T::MAX),
            Unary::Relu => clamp(0, T::MAX),
            Unary::Clamp { min, max } => clamp(min as T, max as T),
            Unary::Abs => map_elements(cpu, 1, x, y, |x| if is_negative(x) { x.wrapping_neg() } else { x }),
            Unary::Neg => map_elements(cpu, 1, x, y, T::wrapping_neg),
            Unary::Sign => map_elements(cpu, 1, x, y, |x| if is_negative(x) { !0 } else { x.min(1) }),
            Unary::Square => map_elements(cpu, 1, x, y, |x| x.wrapping_mul(x)),
            Unary::Not => map_elements(cpu, 1, x, y, |x| !x),
            _ => function.map_slowly(cpu, x, y),
        }
    });
    Ok(())
}

pub(super) fn binary(
    cpu: &Cpu,
    function: Binary,
    inputs: &[&Tensor],
    output: &mut Tensor,
) -> Result<()> {
    match_integer!(inputs[0].dtype(), T => {
        if matches!(function, Binary::Div | Binary::FloorDiv | Binary::Rem | Binary::Mod) {
            for divisors in inputs[1].as_slice::<T>()?.chunks(1024) {
                pace(divisors.len())?;
                ensure!(!divisors.iter().fold(false, |any, &it| any | (it == 0)), "integer division by zero");
            }
        }
        with_pair(cpu, inputs, output, |pair: Pair<T, T>| match function {
            Binary::Add => pair.zip(1, T::wrapping_add),
            Binary::Sub => pair.zip(1, T::wrapping_sub),
            Binary::Mul => pair.zip(1, T::wrapping_mul),
            Binary::Div => pair.zip(SLOW, inlined!(|a, b| divide(a, b, T::wrapping_div).0)),
            Binary::FloorDiv => pair.zip(SLOW, inlined!(|a, b| {
                let (quotient, remainder) = divide(a, b, T::wrapping_div);
                quotient - T::from(was_rounded_up(remainder, b))
            })),
            Binary::Rem => pair.zip(SLOW, inlined!(|a, b| divide(a, b, T::wrapping_div).1)),
            Binary::Mod => pair.zip(SLOW, inlined!(|a, b| {
                let remainder = divide(a, b, T::wrapping_div).1;
                remainder + b * T::from(was_rounded_up(remainder, b))
            })),
            Binary::Pow => pair.zip(SLOW, power),
            Binary::Min => pair.zip(1, T::min),
            Binary::Max => pair.zip(1, T::max),
            Binary::SquaredDifference => pair.zip(1, |a, b| a.wrapping_sub(b).wrapping_pow(2)),
            // `Atan2` takes no integers.
            Binary::PRelu | Binary::Atan2 => {
                pair.zip(1, |a, b| if is_negative(a) { a.wrapping_mul(b) } else { a })
            }
            Binary::And => pair.zip(1, |a, b| a & b),
            Binary::Or => pair.zip(1, |a, b| a | b),
            Binary::Xor => pair.zip(1, |a, b| a ^ b),
            Binary::ShiftLeft => pair.zip(1, |a, b| a.unbounded_shl(distance(b))),
            Binary::ShiftRight => pair.zip(1, |a, b| a.unbounded_shr(distance(b))),
        })
    })
}
