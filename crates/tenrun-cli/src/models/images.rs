//! The options that say how an image becomes an input.

use clap::ValueEnum;
use tenrun::tensor::image::{self, Interpolation, PixelRange, Preprocessing};
use tenrun::{ErrorKind, Setting};

#[derive(clap::Args)]
#[command(next_help_heading = "Images")]
pub struct ImageOptions {
    /// The range that the input wants: 0..255, 0..1, -1..1 or imagenet [default: as the model shows]
    #[arg(long, value_name = "RANGE", allow_hyphen_values = true)]
    pixels: Option<PixelRange>,
    /// Subtracted from the pixels, which are 0 to 255 without --pixels: one number, or R,G,B
    #[arg(long, value_delimiter = ',', allow_negative_numbers = true)]
    mean: Vec<f32>,
    /// Divides the pixels after that
    #[arg(long, value_delimiter = ',')]
    std: Vec<f32>,
    /// What to do when an image's proportions are not the input's [default: as the model's
    /// preprocessor_config.json says, else stretch]
    #[arg(long, value_enum, ignore_case = true)]
    fit: Option<Fit>,
    /// Resize the short side to N, or both sides to HxW, and then crop the middle
    #[arg(long, value_name = "N|HxW", value_parser = resize, conflicts_with = "fit")]
    resize: Option<image::Fit>,
    /// The input's height and width, where the model leaves them free
    #[arg(long, value_name = "N|HxW", value_parser = size)]
    size: Option<[usize; 2]>,
    /// nearest, bilinear, bicubic or lanczos [default: as preprocessor_config.json says, else bilinear]
    #[arg(long, value_name = "FILTER")]
    interpolation: Option<Interpolation>,
    /// Where the colour axis lies, if the input's shape does not show it
    #[arg(long, value_enum, ignore_case = true)]
    layout: Option<Layout>,
    /// Feed blue, green, red
    #[arg(long)]
    bgr: bool,
    /// The grey level of a letterbox's bars
    #[arg(long, value_name = "LEVEL", default_value_t = 0)]
    padding: u8,
}

#[derive(Clone, Copy, ValueEnum)]
enum Fit {
    Stretch,
    Crop,
    Letterbox,
}

#[derive(Clone, Copy, ValueEnum)]
enum Layout {
    Nchw,
    Nhwc,
}

impl ImageOptions {
    pub fn preprocessing(&self) -> Preprocessing {
        let fit = self.fit.map(|fit| match fit {
            Fit::Stretch => image::Fit::Stretch,
            Fit::Crop => image::Fit::Crop,
            Fit::Letterbox => image::Fit::Letterbox,
        });
        let layout = self.layout.map(|layout| match layout {
            Layout::Nchw => image::Layout::ChannelsFirst,
            Layout::Nhwc => image::Layout::ChannelsLast,
        });
        let (mean, std) = (self.mean.clone(), self.std.clone());
        let mut steps = Preprocessing::default();
        (steps.pixels, steps.mean, steps.std) = (self.pixels, mean, std);
        steps.fit = fit.or(self.resize).unwrap_or_default();
        (steps.size, steps.interpolation) = (self.size, self.interpolation);
        (steps.layout, steps.bgr, steps.padding) = (layout, self.bgr, self.padding);
        steps
    }
}

fn size(text: &str) -> Result<[usize; 2], &'static str> {
    let (height, width) = text.split_once(['x', 'X']).unwrap_or((text, text));
    match (height.parse(), width.parse()) {
        (Ok(height @ 1..), Ok(width @ 1..)) => Ok([height, width]),
        _ => Err("expected a number of pixels, or a height and width such as 480x640"),
    }
}

fn resize(text: &str) -> Result<image::Fit, &'static str> {
    let size = size(text)?;
    Ok(if text.contains(['x', 'X']) {
        image::Fit::Resize(size)
    } else {
        image::Fit::ShortSide(size[0])
    })
}

/// What to add to an error that asks for one of these options.
pub fn advice(error: &anyhow::Error) -> &'static str {
    match error.downcast_ref().map(tenrun::Error::kind) {
        Some(ErrorKind::Unstated(Setting::PixelRange)) => {
            "; give --pixels 0..255, 0..1, -1..1 or imagenet"
        }
        Some(ErrorKind::Unstated(Setting::Fit)) => "; give --fit or --resize",
        _ => "",
    }
}
