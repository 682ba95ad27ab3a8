//! A file mapped into memory.
#![allow(unsafe_code)]

use std::path::Path;

use memmap2::Mmap;

use crate::disk::open_regular;
use crate::stamp::{Stamp, stamp_of};
use crate::{Error, Result};

/// Long reads release as they go, so the copy and its source are never both resident in full.
const RELEASE_STEP: usize = 4 << 20;
/// Below this, the system call and the faults that follow cost more than the pages are worth.
const SMALLEST_RELEASE: usize = 64 << 10;

pub(crate) struct MappedFile {
    mapping: Mmap,
    pub(crate) stamp: Option<Stamp>,
}

impl MappedFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mapped = open_regular(path).and_then(|(file, metadata)| {
            // SAFETY: the mapping is read-only and its bytes are only copied out, never lent. By
            // choosing `Access::Map`, the caller vouches that the file is not changed in place.
            Ok(Self { mapping: unsafe { Mmap::map(&file) }?, stamp: stamp_of(&metadata) })
        });
        mapped.map_err(|error| Error::reading(path.display(), error))
    }

    pub(crate) fn len(&self) -> usize {
        self.mapping.len()
    }

    /// The range must lie within the file.
    pub(crate) fn read_at(&self, mut offset: usize, buffer: &mut [u8]) {
        for step in buffer.chunks_mut(RELEASE_STEP) {
            step.copy_from_slice(&self.mapping[offset..][..step.len()]);
            if step.len() >= SMALLEST_RELEASE {
                self.release(offset, step.len());
            }
            offset += step.len();
        }
    }

    #[cfg(unix)]
    fn release(&self, offset: usize, length: usize) {
        // SAFETY: a shared, read-only file mapping has no private pages to lose. A later read
        // faults the same bytes back in.
        let released = unsafe {
            self.mapping.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, length)
        };
        if let Err(error) = released {
            tracing::debug!(%error, "mapped pages stay resident");
        }
    }

    #[cfg(not(unix))]
    fn release(&self, _offset: usize, _length: usize) {}
}
