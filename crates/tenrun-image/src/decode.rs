//! A file's picture, upright and in 8 bits.

use tenrun_tensor::{DType, Result, Tensor, image};

use crate::pixels::{Axis, Bytes, Image, PixelFormat};

impl Image<'static> {
    /// Decodes a PNG, JPEG, WebP, BMP, TIFF or GIF file, and turns it upright as its EXIF data says.
    ///
    /// Of several frames or pages, the first is taken. Samples of 16 bits are rounded to 8. The
    /// pixels count against the [`Budget`](tenrun_tensor::Budget).
    pub fn decode(file: &[u8]) -> Result<Self> {
        use PixelFormat::{Grey, GreyAlpha, Rgb, Rgba};
        let (mut samples, orientation) = image::read_with_orientation(file)?;
        let [height, width, channels] = [0, 1, 2].map(|axis| samples.shape()[axis]);
        if samples.dtype() == DType::U16 {
            let wide = samples.as_slice::<u16>()?;
            samples =
                Tensor::from_fn([wide.len()], |at| ((u32::from(wide[at]) + 128) / 257) as u8)?;
        }
        let format = [Grey, GreyAlpha, Rgb, Rgba][channels - 1];
        let Image { columns, rows, .. } =
            Image::from_pixels(samples.as_bytes()?, width, height, format, width * channels)?;
        let (columns, rows) = upright(columns, rows, orientation);
        Ok(Self { bytes: Bytes::Decoded(samples), format, columns, rows })
    }
}

/// The columns and rows to show, for those that are stored and an EXIF orientation.
fn upright(columns: Axis, rows: Axis, orientation: u8) -> (Axis, Axis) {
    let back = |axis| Axis { reversed: true, ..axis };
    match orientation {
        2 => (back(columns), rows),
        3 => (back(columns), back(rows)),
        4 => (columns, back(rows)),
        5 => (rows, columns),
        6 => (back(rows), columns),
        7 => (back(rows), back(columns)),
        8 => (rows, back(columns)),
        _ => (columns, rows),
    }
}
