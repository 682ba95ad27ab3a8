//! Finds where a result goes wrong.

use std::collections::HashMap;
use std::fmt;

use tenrun_graph::Fact;
use tenrun_tensor::{DType, Tensor};

use crate::{Outputs, Result};

/// How far a float may be from its reference: `absolute + relative × the reference's largest`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// Allowed whatever the values.
    pub absolute: f64,
    /// The share of the reference's largest magnitude that is allowed.
    pub relative: f64,
}

/// A value that is not what it should be.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The value's name.
    pub name: String,
    /// What is wrong with it, in words.
    pub problem: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "value {:?} {}", self.name, self.problem)
    }
}

/// The first of `values` that differs from its reference or, if it has none, is not finite.
///
/// With a model from [`Loader::fetch_all`](crate::Loader::fetch_all), that is where a fault begins.
pub fn first_difference(
    values: &Outputs,
    reference: &HashMap<String, Tensor>,
    tolerance: Tolerance,
) -> Result<Option<Difference>> {
    for (name, value) in values.iter() {
        let problem = match reference.get(name) {
            Some(expected) => mismatch(value, expected, tolerance)?,
            None => not_finite(value)?,
        };
        if let Some(problem) = problem {
            return Ok(Some(Difference { name: name.into(), problem }));
        }
    }
    Ok(None)
}

fn not_finite(value: &Tensor) -> Result<Option<String>> {
    let numbers = if value.dtype().is_float() { value.cast_to_vec::<f64>()? } else { Vec::new() };
    let position = numbers.iter().position(|number| !number.is_finite());
    Ok(position.map(|at| format!("is {} at {:?}", numbers[at], coordinates(value, at))))
}

fn mismatch(value: &Tensor, expected: &Tensor, tolerance: Tolerance) -> Result<Option<String>> {
    let is_exact = |dtype: DType| dtype.size().is_none() || dtype.is_complex();
    if value.shape() != expected.shape() {
        return Ok(Some(format!(
            "is {}, but the reference is {}",
            Fact::of(value),
            Fact::of(expected)
        )));
    }
    if is_exact(value.dtype()) || is_exact(expected.dtype()) {
        return Ok((value != expected).then(|| "differs from the reference".into()));
    }
    let (found, wanted) = (value.cast_to_vec::<f64>()?, expected.cast_to_vec::<f64>()?);
    let largest = wanted.iter().filter(|x| x.is_finite()).fold(0.0, |most, x| x.abs().max(most));
    let allowed = match value.dtype().is_float() {
        true => tolerance.absolute + tolerance.relative * largest,
        false => tolerance.absolute,
    };
    let agrees = |a: f64, b: f64| a == b || (a - b).abs() <= allowed || a.is_nan() && b.is_nan();
    let mut wrong = (0..found.len()).filter(|&at| !agrees(found[at], wanted[at]));
    Ok(wrong.next().map(|at| {
        let (place, count, len) = (coordinates(value, at), 1 + wrong.count(), found.len());
        format!(
            "is {} at {place:?}, but the reference is {} ({count} of {len} elements differ)",
            found[at], wanted[at]
        )
    }))
}

fn coordinates(tensor: &Tensor, position: usize) -> Vec<usize> {
    let strides = tensor.shape().strides();
    strides
        .iter()
        .zip(tensor.shape().iter())
        .map(|(stride, size)| position / stride % size)
        .collect()
}
