//! The option `attention_axes` of multi-head attention.

use super::*;

/// How inputs of any rank become sequences: the axes that attention runs over make the steps, and
/// the others, but for the features, make the batch.
pub(super) struct Layout {
    /// The axes of the batch, then those of the steps.
    order: Vec<usize>,
    batch_axes: usize,
}

impl Layout {
    pub fn of(layer: &Layer, query: Value) -> Result<Self> {
        let rank = layer.rank(query)?;
        let all = 0..rank.saturating_sub(1);
        let given: Option<Vec<i64>> = layer.config.get("attention_axes")?;
        // A saved axis counts from the end of the projection, which has one more for its heads.
        let resolved = |axes: Vec<i64>| axes.iter().map(|&it| resolve_axis(it, rank + 1)).collect();
        let axes: Vec<_> = given.map_or_else(|| Ok(all.clone().skip(1).collect()), resolved)?;
        let (steps, batch): (Vec<_>, Vec<_>) = all.partition(|axis| axes.contains(axis));
        if steps.is_empty() || steps.len() != axes.len() {
            return Err(unsupported!("option \"attention_axes\" must name axes before the last"));
        }
        Ok(Self { batch_axes: batch.len(), order: [batch, steps].concat() })
    }

    pub fn is_sequence(&self) -> bool {
        self.order == [0, 1] && self.batch_axes == 1
    }

    /// `x` with its first axes in the order, or else back from it.
    fn permuted(&self, layer: &Layer, x: Value, back: bool) -> Result<Value> {
        if self.order.is_sorted() {
            return Ok(x);
        }
        let mut order = Vec::from_iter(0..layer.rank(x)?.max(self.order.len()));
        for (place, &axis) in self.order.iter().enumerate() {
            if back { order[axis] = place } else { order[place] = axis }
        }
        layer.transpose(x, &order)
    }

    /// `x` as `[batch, step, feature]`.
    pub fn sequences(&self, layer: &Layer, x: Value) -> Result<Value> {
        let rank = self.order.len() + 1;
        ensure!(layer.rank(x)? == rank, "the query, key and value must all have {rank} axes");
        if self.is_sequence() {
            return Ok(x);
        }
        let x = self.permuted(layer, x, false)?;
        let mut batch = layer.apply(ShapeOf { start: 0, end: self.batch_axes as i64 }, &[x])?;
        if self.batch_axes != 1 {
            batch = layer.reduce(Reduction::Product, batch, &[0], true)?;
        }
        layer.reshape_to(
            x,
            layer.concat(&[batch, layer.ints(&[-1]), layer.size_of_axis(x, -1)?], 0)?,
        )
    }

    /// Gives `y` the axes of the `query`, with these `sizes` in the place of its features.
    pub fn restored(&self, layer: &Layer, y: Value, query: Value, sizes: &[i64]) -> Result<Value> {
        let own = self.order.iter().map(|&axis| layer.size_of_axis(query, axis as i64));
        let shape = own.chain([Ok(layer.ints(sizes))]).collect::<Result<Vec<_>>>()?;
        self.permuted(layer, layer.reshape_to(y, layer.concat(&shape, 0)?)?, true)
    }
}
