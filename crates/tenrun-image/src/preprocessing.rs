//! The choices that turn a picture into an input.

use std::fmt;
use std::str::FromStr;

use tenrun_tensor::{Error, Result};

use crate::Layout;

/// How a picture gets the input's size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fit {
    /// As the model's files say, and else [`Stretch`](Self::Stretch).
    #[default]
    Auto,
    /// Scale each direction on its own.
    Stretch,
    /// Keep the proportions, and cut off both ends of the longer direction.
    Crop,
    /// Keep the proportions, and pad both ends of the shorter direction.
    Letterbox,
    /// Scale the short side to this length, and take the middle. Most ImageNet models want 256.
    ShortSide(usize),
    /// Stretch to this height and width, and take the middle.
    Resize([usize; 2]),
}

/// How resizing blends pixels. Each is Pillow's filter of the same name, and parses from that name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are the usual ones")]
pub enum Interpolation {
    Nearest,
    #[default]
    Bilinear,
    Bicubic,
    Lanczos,
}

/// The numbers that a model wants for its pixels. It parses from `0..255`, `0..1`, `-1..1` and
/// `imagenet`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelRange {
    /// The pixels as they are.
    ZeroTo255,
    /// Divided by 255.
    ZeroToOne,
    /// Divided by 127.5, less 1.
    MinusOneToOne,
    /// Divided by 255, and then normalized by ImageNet's mean and deviation of each colour.
    ImageNet,
}

/// How pixels become a model's input: brought into the range `pixels`, then `(x - mean) / std`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Preprocessing {
    /// How the size is changed.
    pub fit: Fit,
    /// The height and width, where the input leaves them free. Default: the picture's own, after
    /// any resizing that `fit` asks for.
    pub size: Option<[usize; 2]>,
    /// Default: as the model's files say, and else bilinear.
    pub interpolation: Option<Interpolation>,
    /// The range that the model wants, or that `mean` and `std` are meant for. Without it they
    /// apply to pixels from 0 to 255, and values that look meant for 0 to 1 are refused.
    pub pixels: Option<PixelRange>,
    /// None (for 0), one, or one for each of the input's channels.
    pub mean: Vec<f32>,
    /// The standard deviation: none (for 1), one, or one for each of the input's channels.
    pub std: Vec<f32>,
    /// Where the colour axis lies, for a shape that does not show it.
    pub layout: Option<Layout>,
    /// Whether the model takes blue, green, red instead of red, green, blue.
    pub bgr: bool,
    /// The grey level of any part of the input that the picture does not cover.
    pub padding: u8,
}

impl Preprocessing {
    /// Whether any of `pixels`, `mean` and `std` is set.
    pub fn states_range(&self) -> bool {
        self.pixels.is_some() || !self.mean.is_empty() || !self.std.is_empty()
    }
}

/// Gives an enum its names, to parse from and to show.
macro_rules! names {
    ($choice:ty: $($variant:ident = $name:literal),*) => {
        impl FromStr for $choice {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self> {
                match name.to_ascii_lowercase().as_str() {
                    $($name => Ok(Self::$variant),)*
                    _ => Err(Error::Malformed(format!("{name:?} is none of {}", [$($name),*].join(", ")))),
                }
            }
        }

        impl fmt::Display for $choice {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $name,)* })
            }
        }
    };
}

names!(PixelRange: ZeroTo255 = "0..255", ZeroToOne = "0..1", MinusOneToOne = "-1..1", ImageNet = "imagenet");
names!(Interpolation: Nearest = "nearest", Bilinear = "bilinear", Bicubic = "bicubic", Lanczos = "lanczos");

/// Such as `crop`, `resize 256` or `resize 480x640`.
impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Stretch => f.write_str("stretch"),
            Self::Crop => f.write_str("crop"),
            Self::Letterbox => f.write_str("letterbox"),
            Self::ShortSide(side) => write!(f, "resize {side}"),
            Self::Resize([height, width]) => write!(f, "resize {height}x{width}"),
        }
    }
}
