use tenrun_tensor::{Error, Result, Tensor};

/// The bytes of one pixel, in memory order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelFormat {
    /// Brightness.
    Grey,
    /// Brightness, alpha.
    GreyAlpha,
    /// Red, green, blue.
    Rgb,
    /// Red, green, blue, alpha.
    Rgba,
    /// Blue, green, red.
    Bgr,
    /// Blue, green, red, alpha.
    Bgra,
}

impl PixelFormat {
    /// The bytes of a pixel, and where red, green and blue lie among them.
    pub(crate) fn layout(self) -> (usize, [usize; 3]) {
        match self {
            Self::Grey => (1, [0, 0, 0]),
            Self::GreyAlpha => (2, [0, 0, 0]),
            Self::Rgb => (3, [0, 1, 2]),
            Self::Rgba => (4, [0, 1, 2]),
            Self::Bgr => (3, [2, 1, 0]),
            Self::Bgra => (4, [2, 1, 0]),
        }
    }
}

/// A picture of 8-bit pixels: a decoded file, or a view of the caller's buffer.
pub struct Image<'a> {
    pub(crate) bytes: Bytes<'a>,
    pub(crate) format: PixelFormat,
    pub(crate) columns: Axis,
    pub(crate) rows: Axis,
}

pub(crate) enum Bytes<'a> {
    Borrowed(&'a [u8]),
    Decoded(Tensor),
}

/// How one direction of the upright picture runs through memory, so that turning copies nothing.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub len: usize,
    pub stride: usize,
    pub reversed: bool,
}

impl Axis {
    pub fn new(len: usize, stride: usize) -> Self {
        Self { len, stride, reversed: false }
    }

    fn offset(self, index: usize) -> usize {
        self.stride * if self.reversed { self.len - 1 - index } else { index }
    }
}

impl<'a> Image<'a> {
    /// Views a buffer whose rows begin `stride` bytes apart. The last row needs no padding.
    pub fn from_pixels(
        bytes: &'a [u8],
        width: usize,
        height: usize,
        format: PixelFormat,
        stride: usize,
    ) -> Result<Self> {
        let (pixel, _) = format.layout();
        let row = width.saturating_mul(pixel);
        if width == 0 || height == 0 {
            return Err(Error::Malformed(format!("an image of {width}x{height} has no pixels")));
        }
        if stride < row {
            let reason = format!("a stride of {stride} is less than a row's {row} bytes");
            return Err(Error::Malformed(reason));
        }
        let required = stride.saturating_mul(height - 1).saturating_add(row);
        if bytes.len() < required {
            return Err(Error::ByteCount { provided: bytes.len(), required });
        }
        let (columns, rows) = (Axis::new(width, pixel), Axis::new(height, stride));
        Ok(Self { bytes: Bytes::Borrowed(bytes), format, columns, rows })
    }

    /// The pixels in a row of the upright picture.
    pub fn width(&self) -> usize {
        self.columns.len
    }

    /// The rows of the upright picture.
    pub fn height(&self) -> usize {
        self.rows.len
    }

    pub(crate) fn channels(&self) -> usize {
        if matches!(self.format, PixelFormat::Grey | PixelFormat::GreyAlpha) { 1 } else { 3 }
    }

    /// Fills `target` with row `y`, as grey or as RGB.
    pub(crate) fn read_row(&self, y: usize, channels: usize, target: &mut [u8]) -> Result<()> {
        let bytes = match &self.bytes {
            Bytes::Borrowed(bytes) => bytes,
            Bytes::Decoded(tensor) => tensor.as_bytes()?,
        };
        let (row, (_, colours)) = (&bytes[self.rows.offset(y)..], self.format.layout());
        for (x, pixel) in target.chunks_exact_mut(channels).enumerate() {
            let start = self.columns.offset(x);
            let rgb = colours.map(|colour| row[start + colour]);
            match pixel {
                [grey] => *grey = luma(rgb),
                _ => pixel.copy_from_slice(&rgb),
            }
        }
        Ok(())
    }
}

/// ITU-R BT.601's weights in 16-bit fixed point.
fn luma(rgb: [u8; 3]) -> u8 {
    let [red, green, blue] = rgb.map(u32::from);
    ((red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16) as u8
}
