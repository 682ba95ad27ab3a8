//! MXNet's image records, as `im2rec` and `mx.recordio.pack` write them.

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder, ImageFormat};
use tenrun_tensor::{DType, Tensor};

use super::{PayloadError, Result, malformed};

const FORMAT: &str = "MXNet image record";
const MAX_PIXEL_BYTES: u64 = 512 << 20;

/// A label, two identifiers and an encoded image.
#[derive(Clone, Debug, PartialEq)]
pub struct ImageRecord<'a> {
    /// A `float32` scalar or vector.
    pub label: Tensor,
    /// Usually the record's key in the index.
    pub id: u64,
    /// Usually 0.
    pub id2: u64,
    /// A JPEG or PNG file, or nothing.
    pub image: &'a [u8],
}

impl<'a> ImageRecord<'a> {
    /// Splits a record, without decompressing or copying its image.
    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        let mut rest = bytes;
        let label_count = u32::from_le_bytes(take(&mut rest)?) as usize;
        let scalar_label = f32::from_le_bytes(take(&mut rest)?);
        let id = u64::from_le_bytes(take(&mut rest)?);
        let id2 = u64::from_le_bytes(take(&mut rest)?);
        let (labels, image) =
            rest.split_at_checked(label_count.saturating_mul(4)).ok_or_else(|| {
                malformed(
                    FORMAT,
                    format!("{label_count} labels do not fit in {} bytes", rest.len()),
                )
            })?;
        let label = match label_count {
            0 => Tensor::scalar(scalar_label),
            _ => Tensor::from_bytes(DType::F32, [label_count], labels)?,
        };
        Ok(Self { label, id, id2, image })
    }

    /// Encodes the record. The label is cast to `float32`.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let label = self.label.cast(DType::F32)?;
        let (label_count, scalar_label, labels) = match (label.rank(), u32::try_from(label.len())) {
            (0, _) => (0, *label.item::<f32>()?, &[][..]),
            (_, Ok(count @ 1..)) => (count, 0.0, label.as_bytes()?),
            _ => return Err(malformed(FORMAT, format!("it cannot hold {} labels", label.len()))),
        };
        let (id, id2) = (self.id.to_le_bytes(), self.id2.to_le_bytes());
        let (label_count, scalar_label) = (label_count.to_le_bytes(), scalar_label.to_le_bytes());
        Ok([&label_count[..], &scalar_label, &id, &id2, labels, self.image].concat())
    }

    /// `"jpeg"` or `"png"`, by the image's signature.
    pub fn image_format(&self) -> Option<&'static str> {
        match image::guess_format(self.image) {
            Ok(ImageFormat::Jpeg) => Some("jpeg"),
            Ok(ImageFormat::Png) => Some("png"),
            _ => None,
        }
    }

    /// The shape of [`pixels`](Self::pixels), from the image's header alone.
    pub fn image_shape(&self) -> Result<[usize; 3]> {
        Ok(tenrun_tensor::image::read_shape(self.image)?)
    }

    /// The image as `[height, width, channels]`: grey, grey and alpha, RGB or RGBA (not OpenCV's
    /// BGR). Elements are `uint8`, or `uint16` for a 16-bit PNG. Over 512 MiB of them are refused.
    pub fn pixels(&self) -> Result<Tensor> {
        Ok(tenrun_tensor::image::read(self.image, MAX_PIXEL_BYTES)?)
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let too_short = || malformed(FORMAT, "it is shorter than the 24-byte header");
    let (&field, rest) = bytes.split_first_chunk().ok_or_else(too_short)?;
    *bytes = rest;
    Ok(field)
}

fn bad_image(reason: impl ToString) -> PayloadError {
    malformed("JPEG or PNG image", reason)
}

/// Compresses `uint8` pixels of shape `[height, width, 1 to 4]` without loss.
pub fn encode_png(pixels: &Tensor) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    write_image(PngEncoder::new(&mut file), pixels)?;
    Ok(file)
}

/// Compresses `uint8` pixels of shape `[height, width, 1 or 3]`, at a quality from 1 to 100.
pub fn encode_jpeg(pixels: &Tensor, quality: u8) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    write_image(JpegEncoder::new_with_quality(&mut file, quality), pixels)?;
    Ok(file)
}

fn write_image(encoder: impl ImageEncoder, pixels: &Tensor) -> Result<()> {
    use ExtendedColorType::{L8, La8, Rgb8, Rgba8};
    let shape = pixels.shape();
    let bad_shape = || bad_image(format!("shape {shape} is not [height, width, 1 to 4]"));
    let [height, width, channels @ 1..=4] = shape[..] else {
        return Err(bad_shape());
    };
    let (Ok(height @ 1..), Ok(width @ 1..)) = (u32::try_from(height), u32::try_from(width)) else {
        return Err(bad_shape());
    };
    let color = [L8, La8, Rgb8, Rgba8][channels - 1];
    encoder.write_image(pixels.as_slice()?, width, height, color).map_err(bad_image)
}
