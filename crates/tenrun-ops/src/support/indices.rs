use smallvec::SmallVec;
use tenrun_kernels::Cpu;

use super::*;

/// A few integers, such as axes or bounds, off the heap.
pub type Integers = SmallVec<[i64; 8]>;

/// The elements of a short tensor of any integer type.
pub fn integers(tensor: &Tensor) -> Result<Integers> {
    Ok(match Indices::of(tensor) {
        Ok(indices) if tensor.len() <= 8 => (0..tensor.len()).map(|at| indices.get(at)).collect(),
        _ => tensor.cast_to_vec()?.into(),
    })
}

/// A count that a model gives as a signed number.
pub fn to_size(size: i64) -> Result<usize> {
    usize::try_from(size).map_err(|_| invalid!("a size cannot be {size}"))
}

/// Fails unless [`Indices`] can read such a tensor.
pub fn check_indices(fact: &Fact) -> Result<()> {
    ensure!(
        matches!(fact.dtype, DType::I32 | DType::I64),
        "indices must be int32 or int64, not {fact}"
    );
    Ok(())
}

/// The elements of an index tensor.
#[derive(Clone, Copy)]
pub enum Indices<'a> {
    /// Of `int32`.
    Narrow(&'a [i32]),
    /// Of `int64`.
    Wide(&'a [i64]),
}

impl<'a> Indices<'a> {
    /// Reads a tensor of either type.
    pub fn of(tensor: &'a Tensor) -> Result<Self> {
        Ok(match tensor.dtype() {
            DType::I32 => Self::Narrow(tensor.as_slice()?),
            _ => Self::Wide(tensor.as_slice()?),
        })
    }

    /// An index as it is given.
    #[inline]
    pub fn get(self, at: usize) -> i64 {
        match self {
            Self::Narrow(indices) => indices[at].into(),
            Self::Wide(indices) => indices[at],
        }
    }

    /// Fails unless all are [`within`](Self::within) an axis of `size`.
    pub fn check_within(self, size: usize) -> Result<()> {
        fn first_outside<I: Index>(indices: &[I], size: usize) -> Result<Option<usize>> {
            const STINT: usize = 4096;
            let is_outside = |index: &I| index.among(size) >= size;
            for (first, stint) in (0..).step_by(STINT).zip(indices.chunks(STINT)) {
                pace(stint.len())?;
                let cpu = Cpu::serial();
                if vectorized!(cpu, stint.iter().fold(false, |any, index| any | is_outside(index)))
                {
                    return Ok(stint.iter().position(is_outside).map(|at| first + at));
                }
            }
            Ok(None)
        }
        let outside = match self {
            Self::Narrow(indices) => first_outside(indices, size),
            Self::Wide(indices) => first_outside(indices, size),
        };
        outside?.map_or(Ok(()), |at| self.within(at, size).map(drop))
    }

    /// An index into an axis of `size`, which may count from the end.
    #[inline]
    pub fn within(self, at: usize, size: usize) -> Result<usize> {
        match self.get(at) {
            index if index.among(size) < size => Ok(index.among(size)),
            index => Err(invalid!("index {index} is out of range for an axis of size {size}")),
        }
    }
}

/// An element of [`Indices`].
pub trait Index: Copy + Into<i64> + Sync {
    /// The position that it names in an axis of `size`, or at least `size` if there is none.
    #[inline(always)]
    fn among(self, size: usize) -> usize {
        let index: i64 = self.into();
        let position = index.wrapping_add(if index < 0 { size as i64 } else { 0 });
        usize::try_from(position.cast_unsigned()).unwrap_or(usize::MAX)
    }
}

impl Index for i32 {}
impl Index for i64 {}

/// The one integer in a tensor of any rank.
pub fn integer(tensor: &Tensor) -> Result<i64> {
    match integers(tensor)?[..] {
        [only] => Ok(only),
        _ => Err(invalid!("expected one integer, not {}", Fact::of(tensor))),
    }
}

/// Fails unless [`integer`] can read such a tensor. `role` names it in the error.
pub fn check_integer(fact: &Fact, role: &str) -> Result<()> {
    let fits = fact.dtype.is_integer() && fact.element_count().may_equal(1);
    ensure!(fits, "{role} must be one integer, not {fact}");
    Ok(())
}

/// The value of an input that must be one integer, if it is known.
pub fn known_integer(inputs: &Facts, index: usize, role: &str) -> Result<Option<i64>> {
    inputs.get(index).map(|fact| check_integer(fact, role)).transpose()?;
    inputs.value(index).map(integer).transpose()
}
