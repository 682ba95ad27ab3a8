//! Pointers from C whose length is given apart, or by a final zero.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::slice;

use crate::failure::{Result, ensure, invalid};

/// Elements that the caller has written.
#[repr(transparent)]
pub struct Array<T>(*const T);

/// Elements for a function to write.
#[repr(transparent)]
pub struct Room<T>(*mut T);

/// A string that ends with a zero. Only a caller in C can make one, and vouches for it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

/// [`Text`] as ONNX Runtime takes paths, which on Windows is in UTF-16.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct PathText(Text);

impl<T> Array<T> {
    /// # Safety
    /// Unless it is null, it must have `len` elements, which stay as they are while the slice is in use.
    pub unsafe fn with_len<'a>(self, len: usize) -> Result<&'a [T]> {
        if !has_elements(self.0, len)? {
            return Ok(&[]);
        }
        // SAFETY: the pointer is not null, and the caller vouches for the rest.
        Ok(unsafe { slice::from_raw_parts(self.0, len) })
    }
}

impl<T> Room<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// # Safety
    /// Unless it is null, it must hold `len` valid elements, which nothing else uses meanwhile.
    pub unsafe fn written<'a>(self, len: usize) -> Result<&'a mut [T]> {
        if !has_elements(self.0, len)? {
            return Ok(&mut []);
        }
        // SAFETY: the pointer is not null, and the caller vouches for the rest.
        Ok(unsafe { slice::from_raw_parts_mut(self.0, len) })
    }

    /// Writes as many of `values` as fit.
    ///
    /// # Safety
    /// Unless it is null, it must have room for `len` elements, which nothing else uses meanwhile.
    pub unsafe fn fill(self, len: usize, values: impl IntoIterator<Item = T>) -> Result {
        // SAFETY: the caller vouches for the room, and any bytes are a valid `MaybeUninit`.
        let places = unsafe { Room(self.0.cast::<MaybeUninit<T>>()).written(len) }?;
        places.iter_mut().zip(values).for_each(|(place, value)| _ = place.write(value));
        Ok(())
    }
}

/// An empty array may be null.
fn has_elements<T>(start: *const T, len: usize) -> Result<bool> {
    let is_possible = len.saturating_mul(size_of::<T>()) <= isize::MAX as usize;
    ensure!(
        len == 0 || is_possible && !start.is_null(),
        "an array of {len} elements is null, or too long"
    );
    Ok(len > 0)
}

impl Text {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn c_str(&self) -> Result<&CStr> {
        ensure!(!self.is_null(), "a string is null");
        // SAFETY: both headers have each string end with a zero, and last as long as the call.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }

    pub fn str(&self) -> Result<&str> {
        let text = self.c_str()?;
        text.to_str().map_err(|_| invalid(format_args!("{text:?} is not UTF-8")))
    }

    pub fn path(&self) -> Result<PathBuf> {
        #[cfg(unix)]
        let text: &std::ffi::OsStr =
            std::os::unix::ffi::OsStrExt::from_bytes(self.c_str()?.to_bytes());
        #[cfg(not(unix))]
        let text = self.str()?;
        Ok(text.into())
    }
}

impl PathText {
    #[cfg(not(windows))]
    pub fn path(&self) -> Result<PathBuf> {
        self.0.path()
    }

    #[cfg(windows)]
    pub fn path(&self) -> Result<PathBuf> {
        use std::ffi::OsString;
        use std::os::windows::ffi::OsStringExt;

        ensure!(!self.0.is_null(), "a path is null");
        let start = self.0.0.cast::<u16>();
        // SAFETY: the header has a path end with a zero, and last as long as the call.
        Ok(OsString::from_wide(unsafe { slice::from_raw_parts(start, libc::wcslen(start)) }).into())
    }
}

impl<T> Clone for Array<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Array<T> {}
