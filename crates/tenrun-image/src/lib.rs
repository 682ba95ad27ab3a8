#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod decode;
mod fit;
mod layout;
mod levels;
mod pixels;
mod preprocessing;
mod resample;

pub use layout::{Layout, declared_size};
pub use pixels::{Image, PixelFormat};
pub use preprocessing::{Fit, Interpolation, PixelRange, Preprocessing};
pub use tenrun_tensor::image::{EXTENSIONS, read, read_shape};
