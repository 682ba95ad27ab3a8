use std::io::Cursor;

use image::codecs::jpeg::JpegDecoder;
use image::codecs::png::PngDecoder;
use image::metadata::Orientation;
use image::{ImageDecoder, ImageError};

use super::pixels::{Axis, Bytes};
use super::{Image, PixelFormat};
use crate::{Budget, DType, Error, Interrupt, Result, Tensor};

const START_OF_IMAGE: [u8; 2] = [0xff, 0xd8];
const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
const START_OF_SCAN: u8 = 0xda;

/// The samples of a PNG or JPEG file as they are stored, whatever its EXIF data says.
///
/// The shape is `[height, width, channels]`: grey, grey and alpha, RGB or RGBA. Elements are
/// `uint8`, or `uint16` for a 16-bit PNG. More than `max_bytes` of them are refused unread.
pub fn read(file: &[u8], max_bytes: u64) -> Result<Tensor> {
    let decoder = open_whole(file)?;
    let bytes = decoder.total_bytes();
    if bytes > max_bytes {
        let reason = format!("the image takes {bytes} bytes; the limit is {max_bytes}");
        return Err(Error::Unsupported(reason));
    }
    samples(file, decoder)
}

/// The shape that [`read`] gives, from the header alone.
pub fn read_shape(file: &[u8]) -> Result<[usize; 3]> {
    Ok(shape(&open(file)?))
}

impl Image<'static> {
    /// Decodes a PNG or JPEG file, and turns it upright as its EXIF data says.
    ///
    /// Samples of 16 bits are rounded to 8. The pixels count against the [`Budget`].
    pub fn decode(file: &[u8]) -> Result<Self> {
        use PixelFormat::{Grey, GreyAlpha, Rgb, Rgba};
        let mut decoder = open_whole(file)?;
        let [height, width, channels] = shape(&decoder);
        let orientation = decoder.orientation().map_err(damaged)?;
        let mut samples = samples(file, decoder)?;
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

fn open_whole(file: &[u8]) -> Result<Box<dyn ImageDecoder + '_>> {
    if file.strip_prefix(&START_OF_IMAGE).is_some_and(|segments| !reaches_its_end(segments)) {
        return Err(Error::Malformed("the JPEG file is cut short".into()));
    }
    open(file)
}

fn open(file: &[u8]) -> Result<Box<dyn ImageDecoder + '_>> {
    if file.starts_with(b"\x89PNG") {
        let budget = Budget::current();
        let mut limits = image::Limits::no_limits();
        limits.max_alloc = Some(budget.limits().memory.saturating_sub(budget.used()) as u64);
        Ok(Box::new(PngDecoder::with_limits(Cursor::new(file), limits).map_err(damaged)?))
    } else if file.starts_with(&START_OF_IMAGE) {
        Ok(Box::new(JpegDecoder::new(Cursor::new(file)).map_err(damaged)?))
    } else {
        Err(Error::Unsupported("the image is neither PNG nor JPEG; convert it to one".into()))
    }
}

fn shape(decoder: &impl ImageDecoder) -> [usize; 3] {
    let (width, height) = decoder.dimensions();
    [height as usize, width as usize, decoder.color_type().channel_count().into()]
}

fn samples(file: &[u8], decoder: impl ImageDecoder) -> Result<Tensor> {
    let colour = decoder.color_type();
    let is_deep = colour.bytes_per_pixel() > colour.channel_count();
    let mut samples = Tensor::zeros(if is_deep { DType::U16 } else { DType::U8 }, shape(&decoder))?;
    // A progressive JPEG is first decoded whole, into two-byte coefficients. A PNG is decoded by
    // rows, within the limit that it was opened with.
    let _scratch =
        Budget::reserve(if file.starts_with(&START_OF_IMAGE) { 2 * samples.len() } else { 0 })?;
    Interrupt::check()?;
    samples.write_bytes(|bytes| decoder.read_image(bytes))?.map_err(damaged)?;
    Ok(samples)
}

fn upright(columns: Axis, rows: Axis, orientation: Orientation) -> (Axis, Axis) {
    let back = |axis| Axis { reversed: true, ..axis };
    match orientation {
        Orientation::NoTransforms => (columns, rows),
        Orientation::FlipHorizontal => (back(columns), rows),
        Orientation::FlipVertical => (columns, back(rows)),
        Orientation::Rotate180 => (back(columns), back(rows)),
        Orientation::Rotate90FlipH => (rows, columns),
        Orientation::Rotate90 => (back(rows), columns),
        Orientation::Rotate270 => (rows, back(columns)),
        Orientation::Rotate270FlipH => (back(rows), back(columns)),
    }
}

/// The decoder paints the missing part of a cut JPEG grey, so the end marker is looked for here.
///
/// The segments before the scan are skipped, because a thumbnail in them has its own marker.
fn reaches_its_end(mut segments: &[u8]) -> bool {
    while let [0xff, marker @ 0xc0..=0xfe, high, low, ..] = *segments
        && marker != START_OF_SCAN
    {
        let length = usize::from(u16::from_be_bytes([high, low]));
        segments = segments.get(2 + length..).unwrap_or_default();
    }
    segments.windows(2).any(|pair| pair == END_OF_IMAGE)
}

fn damaged(error: ImageError) -> Error {
    Error::Malformed(format!("cannot decode the image: {}", error.to_string().trim_end()))
}
