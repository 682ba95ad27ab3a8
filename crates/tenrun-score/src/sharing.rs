//! Which rows may share a call.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use tenrun_graph::Result;
use tenrun_loader::Model;
use tenrun_tensor::Shape;

use crate::error::flatten;

/// Keeps memory flat where rows come in ever new shapes.
const MOST_REMEMBERED: usize = 1 << 12;

/// The model's answers so far, by the shapes of a batch's inputs.
#[derive(Default)]
pub struct Sharing(Mutex<HashMap<Vec<Shape>, bool>>);

impl Sharing {
    /// Whether each row of a batch is sure to get the result that it would get alone.
    pub fn is_safe(&self, model: &Model, key: &str, inputs: &[(&str, Shape)]) -> Result<bool> {
        let answers = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let shapes = Vec::from_iter(inputs.iter().map(|(_, shape)| shape.clone()));
        if let Some(&is_safe) = answers().get(&shapes) {
            return Ok(is_safe);
        }
        let reason = model.why_rows_mix(key, inputs.iter().cloned()).map_err(flatten)?;
        let mut answers = answers();
        if let Some(reason) = reason.as_ref().filter(|_| answers.values().all(|&is_safe| is_safe)) {
            tracing::info!("rows run one by one, because {reason}");
        }
        if answers.len() == MOST_REMEMBERED {
            answers.clear();
        }
        answers.insert(shapes, reason.is_none());
        Ok(reason.is_none())
    }
}
