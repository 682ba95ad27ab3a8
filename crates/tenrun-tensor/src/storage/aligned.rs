//! Zeroed bytes that start on a cache line.

use std::ops::{Deref, DerefMut};

/// A cache line, and the widest SIMD register.
const ALIGNMENT: usize = 64;

pub(crate) enum AlignedBytes {
    /// Over-allocating and skipping to an aligned start keeps the allocator's lazy zero pages.
    Heap { padded: Vec<u8>, start: usize },
    #[cfg(target_os = "linux")]
    HugePages { pages: memmap2::MmapMut, len: usize },
}

impl AlignedBytes {
    /// `None` if the system has no memory.
    pub(crate) fn zeroed(len: usize) -> Option<Self> {
        #[cfg(target_os = "linux")]
        if let Some(pages) = huge_pages(len) {
            return Some(Self::HugePages { pages, len });
        }
        bytemuck::allocation::try_zeroed_vec(len.checked_add(ALIGNMENT)?).ok().map(Self::within)
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        let on_heap = || Self::within(vec![0; bytes.len() + ALIGNMENT]);
        let mut copy = Self::zeroed(bytes.len()).unwrap_or_else(on_heap);
        copy.copy_from_slice(bytes);
        copy
    }

    fn within(mut padded: Vec<u8>) -> Self {
        let start = padded.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        padded.truncate(padded.len() - ALIGNMENT + start);
        Self::Heap { padded, start }
    }
}

/// Large tensors in 2 MiB pages take far fewer page faults to fill, and TLB misses to read.
#[cfg(target_os = "linux")]
fn huge_pages(len: usize) -> Option<memmap2::MmapMut> {
    const PAGE: usize = 2 << 20;
    // A last page that would be over a quarter empty stays in small pages.
    let advised = len.checked_add(PAGE / 4)? / PAGE * PAGE;
    if advised == 0 {
        return None;
    }
    // The kernel aligns a mapping only if its size is whole pages. Untouched ones cost nothing.
    let pages = memmap2::MmapMut::map_anon(len.checked_next_multiple_of(PAGE)?).ok()?;
    _ = pages.advise_range(memmap2::Advice::HugePage, 0, advised);
    Some(pages)
}

impl Deref for AlignedBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Heap { padded, start } => &padded[*start..],
            #[cfg(target_os = "linux")]
            Self::HugePages { pages, len } => &pages[..*len],
        }
    }
}

impl DerefMut for AlignedBytes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap { padded, start } => &mut padded[*start..],
            #[cfg(target_os = "linux")]
            Self::HugePages { pages, len } => &mut pages[..*len],
        }
    }
}
