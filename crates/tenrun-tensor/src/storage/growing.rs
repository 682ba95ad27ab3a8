//! Elements that can be extended along an inner axis without a copy, as a decoder's cache is.
//!
//! Each row has spare room after it. A longer tensor shares the rows of the one that it extends,
//! which sees only its own part of each. Whoever wants contiguous elements gets a copy, made once.

use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use super::aligned::AlignedBytes;
use crate::{Budget, Error, Reservation, Result};

/// A short row has room for so many more steps, up to so many bytes.
const LEAST_STEPS: usize = 64;
const MOST_EARLY_ROOM: usize = 16 * 1024;

pub(crate) struct Growing {
    shared: Arc<Rows>,
    /// This tensor's bytes in each row.
    row_len: usize,
    contiguous: OnceLock<Box<Counted>>,
}

struct Rows {
    count: usize,
    /// The bytes from one row to the next.
    stride: usize,
    /// With the bytes of each row that some tensor has.
    content: RwLock<(Counted, usize)>,
}

struct Counted {
    bytes: AlignedBytes,
    _reservation: Reservation,
}

impl Growing {
    /// Copies `count` rows of `row_len` bytes, which lie `step` apart, and leaves room for rows of
    /// `needed` bytes and half as much again. Short rows get more, or they would move every few steps.
    pub(crate) fn with_room(
        (rows, step): (&[u8], usize),
        count: usize,
        row_len: usize,
        needed: usize,
    ) -> Result<Self> {
        let least_room = ((needed - row_len) * LEAST_STEPS).min(MOST_EARLY_ROOM);
        let stride = (needed + (needed / 2).max(least_room)).next_multiple_of(64);
        let mut memory = Counted::zeroed(count.saturating_mul(stride))?;
        copy_rows((rows, step), (&mut memory.bytes, stride), row_len);
        let shared = Arc::new(Rows { count, stride, content: RwLock::new((memory, row_len)) });
        Ok(Self { shared, row_len, contiguous: OnceLock::new() })
    }

    /// These rows, each followed by its part of `tail`, if there is room that nobody has taken.
    pub(crate) fn extended(&self, tail: &[u8]) -> Option<Self> {
        let Rows { count, stride, content } = &*self.shared;
        let (start, added) = (self.row_len, tail.len() / count);
        let (memory, taken) = &mut *content.try_write().ok()?;
        if *taken != start || start + added > *stride {
            return None;
        }
        copy_rows((tail, added), (&mut memory.bytes[start..], *stride), added);
        *taken += added;
        Some(Self { shared: self.shared.clone(), row_len: *taken, contiguous: OnceLock::new() })
    }

    pub(crate) fn row_count(&self) -> usize {
        self.shared.count
    }

    pub(crate) fn contiguous(&self) -> Result<&[u8]> {
        if let Some(copy) = self.contiguous.get() {
            return Ok(&copy.bytes);
        }
        let mut copy = Counted::zeroed(self.shared.count * self.row_len)?;
        self.read(|rows, stride| {
            copy_rows((rows, stride), (&mut copy.bytes, self.row_len), self.row_len)
        });
        Ok(&self.contiguous.get_or_init(|| copy.into()).bytes)
    }

    /// Calls `read` with the rows where they lie, and the distance between them.
    pub(crate) fn read<R>(&self, read: impl FnOnce(&[u8], usize) -> R) -> R {
        let content = self.shared.content.read().unwrap_or_else(PoisonError::into_inner);
        read(&content.0.bytes, self.shared.stride)
    }
}

impl Counted {
    fn zeroed(len: usize) -> Result<Self> {
        let _reservation = Budget::reserve(len)?;
        Ok(Self { bytes: AlignedBytes::zeroed(len).ok_or(Error::OutOfMemory(len))?, _reservation })
    }
}

/// Copies the first `len` bytes of each row. The slices come with the distance between their rows.
fn copy_rows(from: (&[u8], usize), to: (&mut [u8], usize), len: usize) {
    if len > 0 {
        for (source, target) in from.0.chunks(from.1).zip(to.0.chunks_mut(to.1)) {
            target[..len].copy_from_slice(&source[..len]);
        }
    }
}
