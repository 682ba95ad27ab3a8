//! Gathers packed weights of middling size in huge pages.
//!
//! A large tensor has such pages to itself. But a small language model is hundreds of matrices of
//! under 2 MiB, and in pages of 4 KiB a fifth of its time goes to misses in the TLB.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use memmap2::{Advice, MmapMut, MmapRaw};
use tenrun_graph::Result;
use tenrun_graph::backend::WeightStore;
use tenrun_tensor::{Budget, Reservation, Tensor};

/// In bytes. Smaller weights span few pages, and larger ones have huge pages already.
const MIDDLING: Range<usize> = 32 << 10..3 << 19;
/// The TLB covers this many bytes in small pages, so a small model never pays for a huge one.
const IN_SMALL_PAGES: usize = 4 << 20;
/// Only the pages of a slab that are written take memory.
const SLAB_BYTES: usize = 32 << 20;
const CACHE_LINE: usize = 64;

/// The same tensor, moved beside the other weights of its model if that is faster to read.
pub fn gathered(packed: Tensor, store: &WeightStore) -> Result<Tensor> {
    let bytes = packed.as_bytes()?;
    if !MIDDLING.contains(&bytes.len()) {
        return Ok(packed);
    }
    let slabs = store.packed(&[], (), || Ok(Arc::<Mutex<Slabs>>::default()))?;
    let room = slabs.lock().unwrap_or_else(PoisonError::into_inner).take(bytes.len());
    let (Some((slab, range)), Ok(_counted)) = (room, Budget::reserve(bytes.len())) else {
        return Ok(packed);
    };
    // SAFETY: `take` gives out each range once, and it lies inside the slab.
    unsafe {
        slab.as_mut_ptr().add(range.start).copy_from_nonoverlapping(bytes.as_ptr(), range.len())
    };
    Ok(Tensor::from_byte_owner(packed.dtype(), packed.shape(), Piece { slab, range, _counted })?)
}

#[derive(Default)]
struct Slabs {
    /// The bytes that have been asked for.
    asked: usize,
    /// The last slab, and how much of it is taken.
    open: Option<(Arc<MmapRaw>, usize)>,
}

impl Slabs {
    fn take(&mut self, len: usize) -> Option<(Arc<MmapRaw>, Range<usize>)> {
        self.asked = self.asked.saturating_add(len);
        if self.asked <= IN_SMALL_PAGES {
            return None;
        }
        if self.open.as_ref().is_none_or(|(_, taken)| taken + len > SLAB_BYTES) {
            let slab = MmapMut::map_anon(SLAB_BYTES).ok()?;
            slab.advise(Advice::HugePage).ok()?;
            self.open = Some((Arc::new(slab.into()), 0));
        }
        let (slab, taken) = self.open.as_mut()?;
        let range = *taken..*taken + len;
        *taken = range.end.next_multiple_of(CACHE_LINE);
        Some((slab.clone(), range))
    }
}

struct Piece {
    slab: Arc<MmapRaw>,
    range: Range<usize>,
    _counted: Reservation,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the range lies inside the slab, and nothing writes to it once the piece exists.
        unsafe {
            std::slice::from_raw_parts(self.slab.as_ptr().add(self.range.start), self.range.len())
        }
    }
}
