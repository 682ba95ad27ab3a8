//! PNG, JPEG, WebP, BMP, TIFF and GIF files as tensors of their samples.
//!
//! The crate `tenrun-image` resizes and normalizes them for a model.

mod webp;

use std::io::Cursor;

use image::{ImageDecoder, ImageError, ImageFormat, ImageReader};

use crate::{Budget, DType, Error, Interrupt, Result, Tensor};

/// The extensions of the files that can be decoded, in lower case.
pub const EXTENSIONS: &[&str] =
    &["png", "jpg", "jpeg", "jfif", "webp", "bmp", "tif", "tiff", "gif"];

const START_OF_IMAGE: [u8; 2] = [0xff, 0xd8];
const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
const START_OF_SCAN: u8 = 0xda;

/// The samples of an image file as they are stored, whatever its EXIF data says.
///
/// The shape is `[height, width, channels]`: grey, grey and alpha, RGB or RGBA. Elements are
/// `uint8`, or `uint16` for a 16-bit file. More than `max_bytes` of them are refused unread.
pub fn read(file: &[u8], max_bytes: u64) -> Result<Tensor> {
    let decoder = open_whole(file)?;
    let bytes = decoder.total_bytes();
    if bytes > max_bytes {
        let reason = format!("the image takes {bytes} bytes; the limit is {max_bytes}");
        return Err(Error::Unsupported(reason));
    }
    samples(file, decoder)
}

/// What [`read`] gives, bounded by the [`Budget`] alone, and the file's EXIF orientation.
///
/// That runs from 1 to 8, and is 1 for a picture that is stored upright.
pub fn read_with_orientation(file: &[u8]) -> Result<(Tensor, u8)> {
    let mut decoder = open_whole(file)?;
    let orientation = decoder.orientation().map_err(damaged)?.to_exif();
    Ok((samples(file, decoder)?, orientation))
}

/// The shape that [`read`] gives, from the header alone.
pub fn read_shape(file: &[u8]) -> Result<[usize; 3]> {
    Ok(shape(&open(file)?))
}

fn open_whole(file: &[u8]) -> Result<impl ImageDecoder> {
    if file.strip_prefix(&START_OF_IMAGE).is_some_and(|segments| !reaches_its_end(segments)) {
        return Err(Error::Malformed("the JPEG file is cut short".into()));
    }
    let decoder = open(file)?;
    if format_of(file)? == ImageFormat::WebP {
        webp::check_chunks(file, decoder.dimensions())?;
    }
    Ok(decoder)
}

fn format_of(file: &[u8]) -> Result<ImageFormat> {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, Tiff, WebP};
    match image::guess_format(file) {
        Ok(format @ (Png | Jpeg | WebP | Bmp | Tiff | Gif)) => Ok(format),
        _ => Err(Error::Unsupported(
            "the image is none of PNG, JPEG, WebP, BMP, TIFF and GIF; convert it to one".into(),
        )),
    }
}

fn open(file: &[u8]) -> Result<impl ImageDecoder> {
    let (budget, mut limits) = (Budget::current(), image::Limits::no_limits());
    limits.max_alloc = Some(budget.limits().memory.saturating_sub(budget.used()) as u64);
    let mut reader = ImageReader::with_format(Cursor::new(file), format_of(file)?);
    reader.limits(limits);
    let decoder = reader.into_decoder().map_err(damaged)?;
    let colour = decoder.color_type();
    if colour.bytes_per_pixel() > 2 * colour.channel_count() {
        let reason = "the image holds floats, which have no set range; save it with 8 or 16 bits";
        return Err(Error::Unsupported(reason.into()));
    }
    Ok(decoder)
}

fn shape(decoder: &impl ImageDecoder) -> [usize; 3] {
    let (width, height) = decoder.dimensions();
    [height as usize, width as usize, decoder.color_type().channel_count().into()]
}

fn samples(file: &[u8], decoder: impl ImageDecoder) -> Result<Tensor> {
    let colour = decoder.color_type();
    let is_deep = colour.bytes_per_pixel() > colour.channel_count();
    let mut samples = Tensor::zeros(if is_deep { DType::U16 } else { DType::U8 }, shape(&decoder))?;
    let size = samples.as_bytes()?.len();
    let _scratch = Budget::reserve(size.saturating_mul(scratch_copies(format_of(file)?)))?;
    Interrupt::check()?;
    samples.write_bytes(|bytes| decoder.read_image(bytes))?.map_err(damaged)?;
    Ok(samples)
}

/// The most that a decoder holds besides its result, in sizes of that result.
fn scratch_copies(format: ImageFormat) -> usize {
    match format {
        // An animation has a frame and a canvas, both with alpha.
        ImageFormat::WebP => 3,
        // A progressive JPEG is first decoded whole, into two-byte coefficients, and a TIFF in its
        // own colours, which may be four.
        ImageFormat::Jpeg | ImageFormat::Tiff => 2,
        // The others work by rows, or within the limit that they were opened with.
        _ => 0,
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
