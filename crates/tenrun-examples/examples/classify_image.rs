//! Prints a classifier's three best guesses for a picture.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Parser;
use tenrun::tensor::image::{Image, PixelRange, Preprocessing};
use tenrun::{ErrorKind, Model, Setting};

#[derive(Parser)]
struct Arguments {
    /// A classifier of any format
    model: PathBuf,
    /// A PNG, JPEG, WebP, BMP, TIFF or GIF file
    picture: PathBuf,
    /// The classes' names, one on each line
    labels: PathBuf,
    /// 0..255, 0..1, -1..1 or imagenet; needed if the model does not show what it wants
    #[arg(long, allow_hyphen_values = true)]
    pixels: Option<PixelRange>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let model = Model::open(arguments.model)?;
    let labels = tenrun::parse_labels(&fs::read_to_string(arguments.labels)?);
    let picture = Image::decode(&fs::read(arguments.picture)?)?;

    let mut steps = Preprocessing::default();
    steps.pixels = arguments.pixels;
    let input = model.default_signature()?.inputs.first().context("the model has no input")?;
    let pixels = model.fit_image(input, &picture, &steps).map_err(|error| match error.kind() {
        ErrorKind::Unstated(Setting::PixelRange) => anyhow!("{error}; give --pixels"),
        _ => error.into(),
    })?;

    let outputs = model.run([(&input.name, pixels)])?;
    for class in tenrun::top_classes(&outputs[0], 3)?.concat() {
        let label = labels.get(class.index).context("there are too few labels")?;
        println!("{label}: {:.4}", class.score);
    }
    Ok(())
}
