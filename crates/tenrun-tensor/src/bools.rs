//! Bytes as `bool`s. bytemuck's checked cast looks at them one by one, which takes longer than most
//! operators on them do.
#![allow(unsafe_code, reason = "no safe cast is as fast")]

use std::slice;

pub(crate) struct NotBools;

fn check(bytes: &[u8]) -> Result<(), NotBools> {
    (bytes.iter().fold(0, |bits, byte| bits | byte) <= 1).then_some(()).ok_or(NotBools)
}

pub(crate) fn try_cast_slice(bytes: &[u8]) -> Result<&[bool], NotBools> {
    // SAFETY: a `bool` is a byte of 0 or 1, as each of these has been found to be.
    check(bytes).map(|()| unsafe { slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) })
}

pub(crate) fn try_cast_slice_mut(bytes: &mut [u8]) -> Result<&mut [bool], NotBools> {
    check(bytes)?;
    // SAFETY: a `bool` is a byte of 0 or 1, as each of these has been found to be.
    Ok(unsafe { slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) })
}
