use half::slice::HalfFloatSliceExt;

use crate::{
    Complex32, Complex64, DType, Element, Error, MiniFloat, Real, Result, Tensor, bf16, f16,
    in_pieces, match_real, try_with_capacity,
};

impl Tensor {
    /// Converts each element as `as` would: floats round or truncate, and integers wrap.
    ///
    /// Floats of eight bits or fewer saturate. A complex number keeps its real part.
    pub fn cast(&self, dtype: DType) -> Result<Tensor> {
        if dtype == self.dtype() {
            return Ok(self.clone());
        }
        let mut target = Tensor::zeros(dtype, self.shape())?;
        self.cast_into(&mut target)?;
        Ok(target)
    }

    /// The elements of any numeric type, [`cast`](Self::cast) to `T`.
    pub fn cast_to_vec<T: Real>(&self) -> Result<Vec<T>> {
        let mut values = try_with_capacity(self.len())?;
        values.extend_from_slice(self.cast(T::DTYPE)?.as_slice()?);
        Ok(values)
    }

    /// [`cast`](Self::cast) into the elements of `target`, which must have as many.
    pub fn cast_into(&self, target: &mut Tensor) -> Result<()> {
        let (from, to) = (self.dtype(), target.dtype());
        if target.len() != self.len() {
            return Err(Error::ElementCount {
                shape: target.shape().clone(),
                provided: self.len(),
            });
        }
        match (from, to) {
            _ if from.size().is_none() || to.size().is_none() => Err(Error::Cast { from, to }),
            (DType::F16, DType::F32) => {
                convert(self.as_slice::<f16>()?, target, |from, to| from.convert_to_f32_slice(to))
            }
            (DType::BF16, DType::F32) => {
                convert(self.as_slice::<bf16>()?, target, |from, to| from.convert_to_f32_slice(to))
            }
            (DType::F32, DType::F16) => {
                convert(self.as_slice()?, target, |from, to: &mut [f16]| {
                    to.convert_from_f32_slice(from)
                })
            }
            _ if from.is_complex() && to.is_complex() => cast_complex(self, target),
            _ => match_real!(from, S => cast_real::<S>(self, target), _ => {
                to_real(self)?.cast_into(target)
            }),
        }
    }
}

fn cast_real<S: Real>(source: &Tensor, target: &mut Tensor) -> Result<()> {
    // These convert exactly to a type that has its own loops.
    if const { matches!(S::DTYPE, DType::F16 | DType::BF16) } {
        return source.cast(DType::F32)?.cast_into(target);
    } else if const { matches!(S::DTYPE, DType::Bool) } {
        return source.reinterpret(DType::U8, source.shape())?.cast_into(target);
    }
    match_real!(target.dtype(), T => {
        fill(target.as_mut_slice::<T>()?, source.as_slice::<S>()?, |from| {
            if S::DTYPE.is_float() { Real::from_f64(from.to_f64()) } else { T::from_i128(from.to_i128()) }
        })
    }, _ => from_real(source, target))
}

fn cast_complex(source: &Tensor, target: &mut Tensor) -> Result<()> {
    let part = |dtype| if dtype == DType::Complex64 { DType::F32 } else { DType::F64 };
    let parts = source.reinterpret(part(source.dtype()), [source.len(), 2])?;
    *target = parts.cast(part(target.dtype()))?.reinterpret(target.dtype(), target.shape())?;
    Ok(())
}

/// The values of a narrow or complex tensor in a [`Real`] type.
fn to_real(source: &Tensor) -> Result<Tensor> {
    if let Some(layout) = MiniFloat::of(source.dtype()) {
        let values: [f32; 256] = std::array::from_fn(|code| layout.decode(code as u8) as f32);
        let codes = source.as_bytes()?;
        return Tensor::from_fn(source.shape(), |at| values[usize::from(codes[at])]);
    }
    if source.dtype().is_complex() {
        let wide = source.cast(DType::Complex128)?;
        let numbers = wide.as_slice::<Complex64>()?;
        return Tensor::from_fn(source.shape(), |at| numbers[at].re);
    }
    source.reinterpret(DType::I8, source.shape())
}

/// Fills a narrow or complex tensor from a [`Real`] one.
fn from_real(source: &Tensor, target: &mut Tensor) -> Result<()> {
    let dtype = target.dtype();
    if let Some((least, greatest)) = dtype.integer_range() {
        let (least, mask) = (least as i64, (greatest - least) as i64);
        let values = source.cast_to_vec::<i64>()?;
        return target.write_bytes(|bytes| {
            fill(bytes, &values, |value| ((value.wrapping_sub(least) & mask) + least) as u8)
        })?;
    }
    let values = source.cast_to_vec::<f64>()?;
    match MiniFloat::of(dtype) {
        Some(layout) => {
            target.write_bytes(|codes| fill(codes, &values, |x| layout.encode(x, true)))?
        }
        None if dtype == DType::Complex64 => {
            fill(target.as_mut_slice()?, &values, |x| Complex32::from(x as f32))
        }
        None => fill(target.as_mut_slice()?, &values, Complex64::from),
    }
}

fn fill<S: Copy, T>(target: &mut [T], source: &[S], convert: impl Fn(S) -> T) -> Result<()> {
    in_pieces(target, |first, piece| {
        piece.iter_mut().zip(&source[first..]).for_each(|(to, &from)| *to = convert(from));
    })
}

fn convert<S, T: Element>(
    source: &[S],
    target: &mut Tensor,
    convert: impl Fn(&[S], &mut [T]),
) -> Result<()> {
    in_pieces(target.as_mut_slice()?, |first, piece| {
        convert(&source[first..][..piece.len()], piece)
    })
}
