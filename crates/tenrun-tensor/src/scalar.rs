use std::fmt;

use crate::{
    ByteString, Complex32, Complex64, DType, MiniFloat, Real, Tensor, Variant, match_real,
};

/// One element of a tensor of any type, for code that prints or checks elements one by one.
#[derive(Clone, Copy)]
pub(crate) enum Scalar<'a> {
    Bool(bool),
    Integer(i128),
    Float(Float),
    Complex(Float, Float),
    String(&'a ByteString),
    Variant(&'a Variant),
}

/// A float that remembers its precision, so that it prints with no more digits than it has.
#[derive(Clone, Copy)]
pub(crate) enum Float {
    Single(f32),
    Double(f64),
}

impl Float {
    pub(crate) fn value(self) -> f64 {
        match self {
            Self::Single(value) => value.into(),
            Self::Double(value) => value,
        }
    }
}

impl Tensor {
    /// The element at a row-major position.
    pub(crate) fn scalar_at(&self, position: usize) -> Option<Scalar<'_>> {
        let dtype = self.dtype();
        let byte = || self.as_bytes().ok()?.get(position).copied();
        Some(match dtype {
            // A slice of bools is checked whole each time that it is taken.
            DType::Bool => Scalar::Bool(byte()? != 0),
            DType::F64 => Scalar::Float(Float::Double(*self.element(position)?)),
            DType::String => Scalar::String(self.element(position)?),
            DType::Variant => Scalar::Variant(self.element(position)?),
            DType::Complex64 => {
                let Complex32 { re, im } = *self.element(position)?;
                Scalar::Complex(Float::Single(re), Float::Single(im))
            }
            DType::Complex128 => {
                let Complex64 { re, im } = *self.element(position)?;
                Scalar::Complex(Float::Double(re), Float::Double(im))
            }
            _ => match_real!(dtype, T => real(*self.element::<T>(position)?), _ => {
                match MiniFloat::of(dtype) {
                    Some(layout) => real(layout.decode(byte()?) as f32),
                    None => real(byte()?.cast_signed()),
                }
            }),
        })
    }

    /// Every element, in row-major order.
    pub(crate) fn scalars(&self) -> impl Iterator<Item = Scalar<'_>> {
        (0..self.len()).map_while(|position| self.scalar_at(position))
    }

    fn element<T: crate::Element>(&self, position: usize) -> Option<&T> {
        self.as_slice().ok()?.get(position)
    }
}

fn real<T: Real>(value: T) -> Scalar<'static> {
    if T::DTYPE.is_float() {
        Scalar::Float(Float::Single(value.to_f64() as f32))
    } else {
        Scalar::Integer(value.to_i128())
    }
}

/// The shortest text that reads back as the same number.
impl fmt::Debug for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Single(value) => fmt::Debug::fmt(value, f),
            Self::Double(value) => fmt::Debug::fmt(value, f),
        }
    }
}

impl fmt::Debug for Scalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Complex(re, im) => write!(f, "{re:?}{im:+?}j"),
            Self::String(value) => value.fmt(f),
            Self::Variant(value) => value.fmt(f),
        }
    }
}
