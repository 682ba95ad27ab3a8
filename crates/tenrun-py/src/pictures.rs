//! The keywords that say how an image gets an input's size.

use pyo3::prelude::*;
use tenrun::tensor::image::Fit;

use crate::calls::invalid;
use crate::records::choose;

#[derive(Clone, Copy, FromPyObject)]
pub enum Sides {
    One(usize),
    Both([usize; 2]),
}

impl Sides {
    pub fn height_and_width(self) -> [usize; 2] {
        match self {
            Self::One(side) => [side; 2],
            Self::Both(sides) => sides,
        }
    }
}

pub fn to_fit(fit: Option<&str>, resize: Option<Sides>) -> PyResult<Fit> {
    let fits = [("stretch", Fit::Stretch), ("crop", Fit::Crop), ("letterbox", Fit::Letterbox)];
    match (fit, resize) {
        (None, None) => Ok(Fit::Auto),
        (Some(name), None) => choose(name, &fits),
        (None, Some(Sides::One(short))) => Ok(Fit::ShortSide(short)),
        (None, Some(Sides::Both(sides))) => Ok(Fit::Resize(sides)),
        (Some(_), Some(_)) => Err(invalid("give fit or resize, but not both")),
    }
}
