//! Keeps long loops within the deadline and the memory budget.
//!
//! A loop reports its work as it goes. The count belongs to the thread, so many short loops add up
//! like one long one. Reporting costs a subtraction, and only now and then is the clock read.

use std::cell::Cell;

use crate::{Budget, Interrupt, Result};

/// The work between two looks, in simple operations on one element.
const STRIDE: usize = 1 << 14;
/// Strings are made first and counted after. So many bytes of them bring on a look.
const MOST_UNCHECKED_BYTES: usize = 256 << 10;

thread_local! {
    static WORK_LEFT: Cell<usize> = const { Cell::new(STRIDE) };
    static UNCHECKED_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Reports `work`, in simple operations on one element. A custom operator's long loops call it too.
///
/// It fails soon after the [`Interrupt`] in force has fired, or new strings have overdrawn the
/// [`Budget`].
#[inline]
pub fn pace(work: usize) -> Result<()> {
    match WORK_LEFT.get().checked_sub(work) {
        Some(left) => {
            WORK_LEFT.set(left);
            Ok(())
        }
        None => look(),
    }
}

/// Calls `fill` with the position and the elements of each piece of `output`, at a [`pace`] of one
/// unit for each element. The loop inside `fill` stays free to vectorize.
#[inline]
pub fn in_pieces<T>(output: &mut [T], mut fill: impl FnMut(usize, &mut [T])) -> Result<()> {
    // An element that owns memory may take any amount of it.
    let len = if std::mem::needs_drop::<T>() { 1 } else { STRIDE };
    for (index, piece) in output.chunks_mut(len).enumerate() {
        fill(index * len, piece);
        pace(piece.len())?;
    }
    Ok(())
}

pub(crate) fn note_unchecked_memory(bytes: usize) {
    UNCHECKED_BYTES.set(UNCHECKED_BYTES.get().saturating_add(bytes));
    if UNCHECKED_BYTES.get() >= MOST_UNCHECKED_BYTES {
        WORK_LEFT.set(0);
    }
}

#[cold]
fn look() -> Result<()> {
    WORK_LEFT.set(STRIDE);
    if UNCHECKED_BYTES.get() >= MOST_UNCHECKED_BYTES {
        UNCHECKED_BYTES.set(0);
        Budget::check(0)?;
        check_address_space()?;
    }
    Interrupt::check()
}

/// A small allocation that fails ends the process, so the system is asked for far more ahead of it.
/// The allocator itself grows a thread's heap by mapping this much.
fn check_address_space() -> Result<()> {
    #[cfg(target_os = "linux")]
    {
        const HEADROOM: usize = 128 << 20;
        memmap2::MmapMut::map_anon(HEADROOM).map_err(|_| crate::Error::OutOfMemory(HEADROOM))?;
    }
    Ok(())
}

/// [`Write::write_all`](std::io::Write::write_all) at a [`pace`].
#[cfg(any(feature = "npy", feature = "safetensors"))]
pub(crate) fn write_paced(sink: &mut dyn std::io::Write, bytes: &[u8]) -> Result<()> {
    bytes.chunks(1 << 20).try_for_each(|piece| {
        pace(piece.len())?;
        Ok(sink.write_all(piece)?)
    })
}
