#![doc = include_str!("../README.md")]
#![allow(unsafe_code)]
#![allow(non_snake_case, reason = "functions have the names that the headers give them")]

mod array;
mod failure;
mod loading;
mod ort;
mod tflite;

#[doc(hidden)]
pub use ort::function as ort_function;

/// What `ort::set_api` takes, so that a program on the `ort` crate runs on tenrun.
#[cfg(feature = "ort")]
pub fn api() -> ort_sys::OrtApi {
    // SAFETY: both are the header's functions in its order, and the compiler checks their number.
    unsafe { std::mem::transmute(ort::TABLE) }
}
