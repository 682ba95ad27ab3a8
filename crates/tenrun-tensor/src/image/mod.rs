//! Fits a picture to a model's input.
//!
//! Resizing is within one level of Pillow's `BILINEAR`, and grey is Pillow's too. Alpha is ignored.
//!
//! ```
//! use tenrun_tensor::DType;
//! use tenrun_tensor::image::{Fit, Image, PixelFormat, Preprocessing};
//!
//! let frame = vec![255; 640 * 480 * 4]; // or Image::decode(png_or_jpeg)
//! let image = Image::from_pixels(&frame, 640, 480, PixelFormat::Bgra, 640 * 4)?;
//! let mut steps = Preprocessing::default();
//! (steps.fit, steps.mean, steps.std) = (Fit::Crop, vec![127.5], vec![127.5]);
//! let input = image.to_tensor(&[None, Some(3), Some(8), Some(8)], DType::F32, None, &steps)?;
//! assert_eq!(input.shape(), &[1, 3, 8, 8]);
//! assert_eq!(input.as_slice::<f32>()?[0], 1.0);
//! # Ok::<(), tenrun_tensor::Error>(())
//! ```

mod decode;
mod fit;
mod layout;
mod pixels;
mod resample;

pub use decode::{read, read_shape};
pub use fit::{Fit, Preprocessing};
pub use layout::Layout;
pub use pixels::{Image, PixelFormat};
