//! Memory that goes back to where it came from, once the caller has dropped its tensor.

use std::sync::{Arc, Mutex, Weak};

use super::adopted::PlainVec;
use super::aligned::AlignedBytes;
use super::{Elements, Storage};
use crate::{Budget, DType, Error, Result, Shape, Tensor};

/// Keeps the memory of one dropped tensor for the next, which may be somewhat larger.
///
/// A decoder's caller drops each cache two calls later. Fresh pages for every token would take
/// longer than the model. For tenrun's own operators.
#[doc(hidden)]
#[derive(Default)]
pub struct Shelf(Arc<Slot>);

/// It is never waited for, so a fork that catches it locked costs only the reuse.
type Slot = Mutex<Option<AlignedBytes>>;

struct Returning {
    bytes: Option<AlignedBytes>,
    home: Weak<Slot>,
}

impl Shelf {
    /// A tensor of numbers with unspecified elements, whose memory comes here when it is dropped.
    pub fn tensor(&self, dtype: DType, shape: Shape) -> Result<Tensor> {
        let needed = shape.element_count()? * dtype.size().ok_or(Error::NoByteForm(dtype))?;
        let (kept, roomy) =
            (self.0.try_lock().ok().and_then(|mut it| it.take()), needed + needed / 8);
        Budget::check(roomy)?;
        let fitting = kept.filter(|bytes| (needed..=roomy).contains(&bytes.len()));
        let bytes =
            fitting.or_else(|| AlignedBytes::zeroed(roomy)).ok_or(Error::OutOfMemory(roomy))?;
        let returning = Returning { bytes: Some(bytes), home: Arc::downgrade(&self.0) };
        Tensor::with_storage(
            dtype,
            shape,
            Storage::adopting(Elements::Adopted(Box::new(returning))),
        )
    }
}

impl std::fmt::Debug for Shelf {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Shelf")
    }
}

impl PlainVec for Returning {
    fn bytes(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_default()
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        self.bytes.as_deref_mut().unwrap_or_default()
    }

    fn allocated_bytes(&self) -> usize {
        self.bytes().len()
    }
}

impl Drop for Returning {
    fn drop(&mut self) {
        if let Some(home) = self.home.upgrade()
            && let Ok(mut slot) = home.try_lock()
        {
            *slot = self.bytes.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_used_again_only_once_its_tensor_has_gone() {
        let shelf = Shelf::default();
        let take = |len: usize| shelf.tensor(DType::U8, [len].into()).unwrap();
        let mut first = take(800);
        first.as_mut_slice::<u8>().unwrap().fill(7);
        assert_eq!(take(800).as_bytes().unwrap(), [0; 800]);
        drop(first);
        assert_eq!(take(808).as_bytes().unwrap()[..800], [7; 800]);
        assert_eq!(take(100).as_bytes().unwrap(), [0; 100]);
    }
}
