//! Tensors as text, laid out as NumPy does.

mod floats;
pub(crate) mod tensorflow;

use std::fmt;

use crate::scalar::Scalar;
use crate::{Optional, Tensor, TensorList, TensorMap, Variant};

/// A tensor with more elements shows only the ends of its axes.
const MOST_SHOWN: usize = 1000;
/// The entries shown at each end of an elided axis.
const EDGE: usize = 3;
/// Many short axes defeat eliding, so past this many elements the tensor is shown flat.
const MOST_VISIBLE: usize = 10_000;
const LINE_WIDTH: usize = 75;
const MOST_DEBUGGED: usize = 64;

/// Prints like `numpy.array2string`. A precision, as in `{:.3}`, caps the digits of floats.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_on_device() && self.as_bytes().is_err() {
            return fmt::Debug::fmt(self, f);
        }
        if self.is_empty() {
            return f.write_str("[]");
        }
        let elide = self.len() > MOST_SHOWN;
        let visible: usize = self.shape().iter().map(|&size| size.min(2 * EDGE)).product();
        let axes = if visible > MOST_VISIBLE { &[self.len()] } else { &self.shape()[..] };
        let mut positions = vec![0];
        for &size in axes {
            let expand =
                |outer: &usize| shown(size, elide).flatten().zip(std::iter::repeat(*outer));
            positions =
                positions.iter().flat_map(expand).map(|(at, outer)| outer * size + at).collect();
        }
        let scalars: Vec<_> = positions.iter().filter_map(|&at| self.scalar_at(at)).collect();
        let words = words(&scalars, f.precision().unwrap_or(8)).into_iter();
        Layout { words, rank: axes.len(), elide }.write(f, axes)
    }
}

/// The type, the shape and the first elements, on one line.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_on_device() {
            return write!(f, "{}{} on a device", self.dtype(), self.shape());
        }
        let first: Vec<_> = self.scalars().take(MOST_DEBUGGED).collect();
        write!(f, "{}{} {first:?}", self.dtype(), self.shape())?;
        if self.len() > first.len() {
            write!(f, " and {} more", self.len() - first.len())?;
        }
        self.quantization().map_or(Ok(()), |quantization| write!(f, " {quantization:?}"))
    }
}

/// The indices to print along an axis, with `None` for the gap.
fn shown(size: usize, elide: bool) -> impl Iterator<Item = Option<usize>> {
    let gap = elide && size > 2 * EDGE;
    let (head, tail) = if gap { (EDGE, size - EDGE) } else { (size, size) };
    (0..head).map(Some).chain(gap.then_some(None)).chain((tail..size).map(Some))
}

fn words(scalars: &[Scalar], precision: usize) -> Vec<String> {
    let (mut reals, mut imaginaries, mut words) = (Vec::new(), Vec::new(), Vec::new());
    for scalar in scalars {
        match *scalar {
            Scalar::Float(value) => reals.push(value),
            Scalar::Complex(re, im) => {
                reals.push(re);
                imaginaries.push(im);
            }
            Scalar::Bool(value) => words.push(if value { " True" } else { "False" }.to_owned()),
            Scalar::Variant(variant) => words.push(describe(variant)),
            other => words.push(format!("{other:?}")),
        }
    }
    words.extend(floats::column(&reals, precision, ""));
    for (word, imaginary) in words.iter_mut().zip(floats::column(&imaginaries, precision, "+")) {
        let (digits, padding) = imaginary.split_at(imaginary.trim_end().len());
        word.extend([digits, "j", padding]);
    }
    if let Some(Scalar::Integer(_)) = scalars.first() {
        let width = words.iter().map(String::len).max().unwrap_or(0);
        words.iter_mut().for_each(|word| *word = format!("{word:>width$}"));
    }
    words
}

fn describe(variant: &Variant) -> String {
    if let Some(list) = variant.get::<TensorList>() {
        let tensor = |at: usize| list.tensors[at].to_string();
        let entries = shown(list.tensors.len(), true).map(|at| at.map_or("...".into(), tensor));
        format!("list({})", entries.collect::<Vec<_>>().join(", "))
    } else if let Some(map) = variant.get::<TensorMap>() {
        format!("map(keys={}, values={})", map.keys, map.values)
    } else if let Some(optional) = variant.get::<Optional>() {
        let components = optional.components.iter().flatten().map(Tensor::to_string);
        format!("optional({})", components.collect::<Vec<_>>().join(", "))
    } else {
        format!("{variant:?}")
    }
}

struct Layout {
    words: std::vec::IntoIter<String>,
    rank: usize,
    elide: bool,
}

impl Layout {
    fn write(&mut self, f: &mut fmt::Formatter<'_>, axes: &[usize]) -> fmt::Result {
        let (size, inner) = match axes {
            [] => return f.write_str(&self.words.next().unwrap_or_default()),
            [size] => return self.write_row(f, *size),
            [size, inner @ ..] => (*size, inner),
        };
        let separator = "\n".repeat(inner.len()) + &" ".repeat(self.rank - inner.len());
        for (count, index) in shown(size, self.elide).enumerate() {
            f.write_str(if count == 0 { "[" } else { &separator })?;
            match index {
                Some(_) => self.write(f, inner)?,
                None => f.write_str("...")?,
            }
        }
        f.write_str("]")
    }

    fn write_row(&mut self, f: &mut fmt::Formatter<'_>, size: usize) -> fmt::Result {
        let room = LINE_WIDTH.saturating_sub(2 * self.rank);
        let mut line = String::new();
        f.write_str("[")?;
        for index in shown(size, self.elide) {
            let word = index.and_then(|_| self.words.next()).unwrap_or_else(|| "...".into());
            if !line.is_empty() && line.len() + 1 + word.len() > room {
                write!(f, "{}\n{}", line.trim_end(), " ".repeat(self.rank))?;
                line.clear();
            }
            line.extend([if line.is_empty() { "" } else { " " }, &word]);
        }
        write!(f, "{line}]")
    }
}
