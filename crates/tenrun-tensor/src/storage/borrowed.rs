//! Bytes that a [`TensorView`](crate::TensorView) borrows, with their lifetime left out.

#![allow(unsafe_code, reason = "a tensor has no lifetime, so the view keeps it")]

use std::ptr::NonNull;

pub(crate) struct BorrowedBytes(NonNull<[u8]>);

// SAFETY: it stands for a `&[u8]`, which may go to another thread.
unsafe impl Send for BorrowedBytes {}
// SAFETY: it stands for a `&[u8]`, which threads may share.
unsafe impl Sync for BorrowedBytes {}

impl BorrowedBytes {
    /// # Safety
    ///
    /// What [`get`](Self::get) gives must be used only while `bytes` is still borrowed.
    pub(crate) unsafe fn new(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    pub(crate) fn get(&self) -> &[u8] {
        // SAFETY: the pointer came from a slice, which its maker keeps borrowed while this is used.
        unsafe { self.0.as_ref() }
    }
}
