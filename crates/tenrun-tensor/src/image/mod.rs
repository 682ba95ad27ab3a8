//! Fits a picture to a model's input.
//!
//! Resizing is within one level of Pillow's, and grey is Pillow's too. Alpha is ignored.
//!
//! ```
//! use tenrun_tensor::DType;
//! use tenrun_tensor::image::{Fit, Image, PixelFormat, PixelRange, Preprocessing};
//!
//! let frame = vec![255; 640 * 480 * 4]; // or Image::decode(file)
//! let image = Image::from_pixels(&frame, 640, 480, PixelFormat::Bgra, 640 * 4)?;
//! let mut steps = Preprocessing::default();
//! (steps.fit, steps.pixels) = (Fit::Crop, Some(PixelRange::MinusOneToOne));
//! let input = image.to_tensor(&[None, Some(3), Some(8), Some(8)], DType::F32, None, &steps)?;
//! assert_eq!(input.shape(), &[1, 3, 8, 8]);
//! assert_eq!(input.as_slice::<f32>()?[0], 1.0);
//! # Ok::<(), tenrun_tensor::Error>(())
//! ```

mod decode;
mod fit;
mod layout;
mod levels;
mod pixels;
mod preprocessing;
mod resample;
mod webp;

pub use decode::{EXTENSIONS, read, read_shape};
pub use layout::{Layout, declared_size};
pub use pixels::{Image, PixelFormat};
pub use preprocessing::{Fit, Interpolation, PixelRange, Preprocessing};
