//! Whether rows may share a call.

use tenrun_tensor::Shape;

use crate::{Model, Result};

impl Model {
    /// Why a row's result might depend on the other rows of a batch, or `None` if it cannot.
    ///
    /// `shapes` are those of the inputs of signature `key`, each with the rows along its first axis.
    /// `None` means that, whatever the data, each output has the rows along its first axis too, and
    /// each row is what it would be alone, but for rounding. That is shown from the graph, for these
    /// shapes only. What cannot be shown is given as a reason, even if it is harmless.
    pub fn why_rows_mix(
        &self,
        key: &str,
        shapes: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Shape>)>,
    ) -> Result<Option<String>> {
        let entry = &self.0.entries[self.0.position(key)?];
        let mut given = vec![None; entry.defaults.len()];
        for (name, shape) in shapes {
            let (position, shape) = (entry.input_position(name.as_ref())?, shape.into());
            entry.check_shape(&self.0.program, position, &shape)?;
            given[position] = Some(shape);
        }
        for position in (0..given.len()).filter(|&position| given[position].is_none()) {
            entry.default_input(position)?;
        }
        Ok(self.0.budget.scope(|| entry.outline.why_rows_mix(&given))?)
    }
}
