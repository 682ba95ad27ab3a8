//! Finds faces with MediaPipe's short-range BlazeFace, and draws a box around each.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use image::{Rgb, RgbImage};
use tenrun::Model;
use tenrun::tensor::image::{Fit, Image, PixelFormat, PixelRange, Preprocessing};

/// The side of the model's input, in pixels.
const SIDE: f32 = 128.0;
/// Its grids of guesses: the cells along a side, and the guesses in each cell.
const GRIDS: [(usize, usize); 2] = [(16, 2), (8, 6)];
/// A guess is a box, and then six landmarks.
const GUESS_LEN: usize = 16;

#[derive(Parser)]
struct Arguments {
    /// face_detection_short_range.tflite, from the mediapipe package
    model: PathBuf,
    /// A PNG or JPEG file
    picture: PathBuf,
    /// Where to save the picture with its boxes
    output: PathBuf,
}

/// In the model's pixels.
struct Face {
    centre: [f32; 2],
    size: [f32; 2],
    logit: f32,
}

fn cell_centres() -> impl Iterator<Item = [f32; 2]> {
    GRIDS.into_iter().flat_map(|(cells, guesses)| {
        let centre = move |cell: usize| (cell as f32 + 0.5) * SIDE / cells as f32;
        (0..cells * cells * guesses)
            .map(move |at| [at / guesses % cells, at / guesses / cells].map(centre))
    })
}

fn find_faces(model: &Model, picture: &RgbImage) -> Result<Vec<Face>> {
    let (width, height) = (picture.width() as usize, picture.height() as usize);
    let view = Image::from_pixels(picture, width, height, PixelFormat::Rgb, 3 * width)?;
    let mut steps = Preprocessing::default();
    (steps.fit, steps.pixels) = (Fit::Letterbox, Some(PixelRange::MinusOneToOne));
    let input = &model.default_signature()?.inputs[0];
    let outputs = model.run([(&input.name, model.fit_image(input, &view, &steps)?)])?;

    let boxes = outputs.get("regressors")?.as_slice::<f32>()?.chunks(GUESS_LEN);
    let logits = outputs.get("classificators")?.as_slice::<f32>()?;
    let guesses = cell_centres().zip(boxes).zip(logits).map(|(([x, y], it), &logit)| Face {
        centre: [x + it[0], y + it[1]],
        size: [it[2], it[3]],
        logit,
    });
    let mut likely = Vec::from_iter(guesses.filter(|face| face.logit > 0.0));
    likely.sort_by(|first, second| second.logit.total_cmp(&first.logit));

    let mut faces = Vec::<Face>::new();
    for guess in likely {
        let covers = |face: &Face| {
            (0..2)
                .all(|axis| (face.centre[axis] - guess.centre[axis]).abs() < face.size[axis] / 2.0)
        };
        if !faces.iter().any(covers) {
            faces.push(guess);
        }
    }
    Ok(faces)
}

/// The face's first and last pixel along each axis of the picture.
fn bounds(face: &Face, picture: &RgbImage) -> [[u32; 2]; 2] {
    let lens = [picture.width(), picture.height()].map(|len| len as f32);
    let scale = lens[0].max(lens[1]) / SIDE;
    [0, 1].map(|axis| {
        let edge = |side: f32| face.centre[axis] + side * face.size[axis] - SIDE / 2.0;
        [-0.5, 0.5]
            .map(|side| (lens[axis] / 2.0 + scale * edge(side)).clamp(0.0, lens[axis] - 1.0) as u32)
    })
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let mut picture = image::open(arguments.picture)?.into_rgb8();
    for face in find_faces(&Model::open(arguments.model)?, &picture)? {
        let [[left, right], [top, bottom]] = bounds(&face, &picture);
        println!("a face from ({left}, {top}) to ({right}, {bottom})");
        let across = (left..=right).flat_map(|x| [(x, top), (x, bottom)]);
        let down = (top..=bottom).flat_map(|y| [(left, y), (right, y)]);
        across.chain(down).for_each(|(x, y)| picture.put_pixel(x, y, Rgb([0, 255, 0])));
    }
    Ok(picture.save(arguments.output)?)
}
