use smallvec::SmallVec;
use tenrun_tensor::{ByteString, Complex64};

use crate::support::*;

/// The `int64` position of each element that is not zero, `false` or empty, as `[count, rank]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NonZero;

fn flags(x: &Tensor) -> Result<Tensor> {
    fn not_default<T: Element + PartialEq>(x: &Tensor) -> Result<Tensor> {
        let (values, zero) = (x.as_slice::<T>()?, T::default());
        Ok(Tensor::from_fn(x.shape(), |at| values[at] != zero)?)
    }
    match x.dtype() {
        DType::String => not_default::<ByteString>(x),
        dtype if dtype.is_complex() => not_default::<Complex64>(&x.cast(DType::Complex128)?),
        _ => Ok(x.cast(DType::Bool)?),
    }
}

impl Operator for NonZero {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        ensure!(x.dtype != DType::Variant, "cannot compare {x} with zero");
        Ok(vec![Fact::new(DType::I64, [None, x.rank()])])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (shape, flags) = (inputs[0].shape(), flags(inputs[0])?);
        let (flags, mut count) = (flags.as_slice::<bool>()?, 0);
        for piece in flags.chunks(1024) {
            pace(piece.len())?;
            count += piece.iter().filter(|&&flag| flag).count();
        }
        outputs[0] = context.allocate(DType::I64, &[count, shape.len()].into())?;
        let mut rows = outputs[0].as_mut_slice::<i64>()?.chunks_mut(shape.len().max(1));
        let mut index = SmallVec::<[i64; 8]>::from_elem(0, shape.len());
        let (&width, outer) = shape.split_last().unwrap_or((&1, &[]));
        for line in flags.chunks(width.max(1)) {
            for (first, piece) in (0..).step_by(64).zip(line.chunks(64)) {
                pace(piece.len())?;
                let mut found =
                    (0..).zip(piece).fold(0u64, |bits, (at, &flag)| bits | u64::from(flag) << at);
                for row in rows.by_ref().take(found.count_ones() as usize) {
                    index[outer.len()] = first + i64::from(found.trailing_zeros());
                    row.iter_mut().zip(&index).for_each(|(slot, &at)| *slot = at);
                    found &= found - 1;
                }
            }
            // On to the next line, as an odometer goes.
            for (at, &size) in index.iter_mut().zip(outer).rev() {
                *at = if *at + 1 < size as i64 { *at + 1 } else { 0 };
                if *at > 0 {
                    break;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn each_row_is_a_position() {
        let x = tensor(&[2, 2], [-0.0, 0.5, f32::NAN, 0.0]);
        assert_eq!(run(NonZero, &[x]), tensor(&[2, 2], [0i64, 1, 1, 0]));
        assert_eq!(run(NonZero, &[Tensor::from_strings(["", "a"])]), tensor(&[1, 1], [1i64]));
        assert_eq!(run(NonZero, &[Tensor::scalar(true)]), tensor::<i64, 0>(&[1, 0], []));
    }
}
